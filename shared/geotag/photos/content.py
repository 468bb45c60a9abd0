"""Pictures that show no scene. They look like others of their kind from anywhere, so a match would mean nothing."""

import numpy as np
from PIL import Image

from geotag.arrays import Array

_SIDE = 96
_BLANK_CONTRAST = 10
_SCREEN_SHARE = 0.75
_PAPER_SHARE, _PAPER_SHADES, _DARKEST_PAPER, _MOST_PAPER_TINT = 0.6, 16, 130, 30
_INK_CONTRAST, _FEWEST_LINES_WITH_INK = 40, 0.25


def shows_a_scene(pixels: Image.Image) -> bool:
    # Sampled, since averaging would blur both flat colour and print.
    colours = np.asarray(pixels.resize((_SIDE, _SIDE), Image.Resampling.NEAREST), np.int16)
    grey = colours[..., 1]
    soft = np.asarray(pixels.resize((_SIDE // 2, _SIDE // 2), Image.Resampling.BOX), np.int16)[..., 1]
    edges = np.concatenate([np.abs(np.diff(soft, axis=axis)).ravel() for axis in (0, 1)])
    is_blank = (edges >= _BLANK_CONTRAST).mean() < 0.005
    # A screen is mostly a few exact colours. A sensor's noise spreads even a clear sky over many.
    is_screen = np.sort(np.bincount(grey.ravel()))[-4:].sum() >= _SCREEN_SHARE * grey.size
    return not (is_blank or is_screen or _is_document(colours))


def _is_document(colours: Array) -> bool:
    """Pale, colourless paper in every quarter, with thin dark strokes on it."""
    grey, half = colours[..., 1], _SIDE // 2
    quarters = grey.reshape(2, half, 2, half).transpose(0, 2, 1, 3).reshape(4, -1)
    paper = np.median(quarters, axis=1, keepdims=True)
    if paper.min() < _DARKEST_PAPER or (np.abs(quarters - paper) <= _PAPER_SHADES).mean(axis=1).min() < _PAPER_SHARE:
        return False
    strokes = np.minimum(grey[:, :-2], grey[:, 2:]) - grey[:, 1:-1] > _INK_CONTRAST
    is_printed = (strokes.sum(axis=1) >= 3).mean() >= _FEWEST_LINES_WITH_INK
    return bool(is_printed and np.ptp(np.median(colours, axis=(0, 1))) <= _MOST_PAPER_TINT)
