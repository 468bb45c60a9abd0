"""Pictures that show no scene. They look like others of their kind from anywhere, so a match would mean nothing."""

import numpy as np
from PIL import Image

from geotag.arrays import Array

_SIDE = 160
_BLANK_CONTRAST, _BLANK_EDGE_SHARE = 10, 0.005
_SCREEN_COLOURS, _SCREEN_SHARE, _SAME_SHADE = 4, 0.6, 16
_PAPER_SHADES, _PAPER_SHARE, _DARKEST_PAPER = 16, 0.6, 130
_INK_CONTRAST, _MIN_LINES = 40, 5


def shows_a_scene(pixels: Image.Image) -> bool:
    # Sampled, since averaging would blur both flat colour and print.
    grey = np.asarray(pixels.resize((_SIDE, _SIDE), Image.Resampling.NEAREST).convert("L"))
    signed = grey.astype(np.int16)
    # A night sky is as flat as a screen, and fog as pale as paper. Neither comes with lines of text.
    is_paper = _is_paper(signed)
    is_text = (is_paper or _is_screen(grey)) and any(_has_lines(side, is_paper) for side in (signed, signed.T))
    return not (is_text or _is_blank(signed))


def _is_blank(grey: Array) -> bool:
    soft = grey.reshape(_SIDE // 4, 4, -1).sum(axis=1).reshape(_SIDE // 4, -1, 4).sum(axis=2) / 16  # less the noise
    edges = np.concatenate([np.abs(np.diff(soft, axis=axis)).ravel() for axis in (0, 1)])
    return bool((edges >= _BLANK_CONTRAST).mean() < _BLANK_EDGE_SHARE)


def _is_screen(grey: Array) -> bool:
    """Mostly a few exact shades. A sensor's noise spreads even a clear sky over many."""
    return bool(np.sort(np.bincount(grey.ravel()))[-_SCREEN_COLOURS:].sum() >= _SCREEN_SHARE * grey.size)


def _is_paper(grey: Array) -> bool:
    """Pale and even in every quarter, however the light falls across the page."""
    quarters = grey[::4, ::4].reshape(2, _SIDE // 8, 2, -1).transpose(0, 2, 1, 3).reshape(4, -1)
    paper = np.sort(quarters)[:, quarters.shape[1] // 2, None]  # the median, in a tenth of numpy's time
    is_even = (np.abs(quarters - paper) <= _PAPER_SHADES).mean(axis=1) >= _PAPER_SHARE
    return bool(paper.min() >= _DARKEST_PAPER and is_even.all())


def _has_lines(grey: Array, may_slant: bool) -> bool:
    """Rows full of strokes, parted again and again by rows with next to none."""
    strokes = (np.abs(np.diff(grey, axis=1)) > _INK_CONTRAST).sum(axis=1)
    is_gap = strokes <= max(2, strokes.max() // 8)
    if not may_slant:  # on a screen a gap repeats the row above; across a floodlit building, no row does
        is_gap[1:] &= (np.abs(np.diff(grey, axis=0)) > _SAME_SHADE).sum(axis=1) <= 1
    is_printed = strokes[(strokes >= 8) | is_gap] >= 8
    return bool((is_printed[1:] & ~is_printed[:-1]).sum() >= _MIN_LINES)
