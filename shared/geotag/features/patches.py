"""A picture as the models see it. The backbone's is whole, undistorted, and cut into a fixed budget of patches."""

import math

import numpy as np
from PIL import Image

from geotag.arrays import Array

PATCH_PIXELS = 14
_MIN_ACROSS = 4
# A patch at the middle of an edge needs twice the contrast of one at the centre.
_CENTRE_BIAS = 0.8
_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255


def grid_for(width: int, height: int, budget: int) -> tuple[int, int]:
    """Rows and columns, at most `budget` cells, as near the picture's shape as they can be."""
    short = max(_MIN_ACROSS, round(math.sqrt(budget * min(width, height) / max(width, height))))
    short = min(short, math.isqrt(budget))
    return (short, budget // short) if width >= height else (budget // short, short)


def prepare(pixels: Image.Image, budget: int) -> Array:
    """(rows × 14, columns × 14, 3), normalised as DINOv2 was trained."""
    rows, columns = grid_for(pixels.width, pixels.height, budget)
    resized = pixels.resize((columns * PATCH_PIXELS, rows * PATCH_PIXELS), Image.Resampling.BICUBIC, reducing_gap=1.5)
    # Row by row rather than pixel by pixel: numpy is slow over an axis of three.
    lines: Array = np.asarray(resized, np.float32).reshape(resized.height, -1)
    lines = (lines - np.tile(_MEAN, resized.width)) / np.tile(_DEVIATION, resized.width)
    return np.reshape(lines, (resized.height, resized.width, 3))


def squash(pixels: Image.Image, side: int) -> Array:
    """(side, side, 3), stretched to a square and normalised as SigLIP was trained."""
    return np.asarray(pixels.resize((side, side), Image.Resampling.BILINEAR), np.float32) / 127.5 - 1


def cut(picture: Array, side: int = PATCH_PIXELS) -> Array:
    """(patches, side × side × 3), row by row."""
    rows, columns = picture.shape[0] // side, picture.shape[1] // side
    return picture.reshape(rows, side, columns, -1).transpose(0, 2, 1, 3).reshape(rows * columns, -1)


def salient(picture: Array, count: int) -> Array:
    """A mask of the `count` patches with the most contrast, favouring the middle, where the subject tends to be."""
    rows, columns = picture.shape[0] // PATCH_PIXELS, picture.shape[1] // PATCH_PIXELS
    channels = cut(picture).reshape(rows * columns, -1, 3).transpose(0, 2, 1).copy()
    down, across = (np.square(np.linspace(-1, 1, 2 * cells + 1)[1::2]) for cells in (rows, columns))
    scores = channels.std(axis=2).sum(axis=1) * np.exp(-_CENTRE_BIAS * (down[:, None] + across)).ravel()
    kept = np.zeros(rows * columns, bool)
    kept[np.argsort(-scores, kind="stable")[:count]] = True
    return kept


def resample_positions(table: Array, rows: int, columns: int) -> Array:
    """The (side², width) position embeddings, stretched to (rows × columns, width) as torch's bicubic does."""
    side = math.isqrt(len(table))
    # In float64, so that the order of summing cannot change a digit, which int8 rounding would then enlarge.
    by_row = (_cubic_weights(side, rows) @ table.reshape(side, -1)).reshape(rows, side, -1)
    stretched: Array = (_cubic_weights(side, columns) @ by_row).reshape(rows * columns, -1)
    return stretched.astype(np.float32)


def _cubic_weights(source: int, target: int) -> Array:
    """(target, source): Keys' kernel with a = −0.75, repeating the edge."""
    centres = (np.arange(target) + 0.5) * source / target - 0.5
    taps = np.floor(centres).astype(int)[:, None] + np.arange(-1, 3)
    x = np.abs(taps - centres[:, None])
    kernel = np.where(x <= 1, (1.25 * x - 2.25) * x * x + 1, -0.75 * (((x - 5) * x + 8) * x - 4))
    weights = np.zeros((target, source))
    np.add.at(weights, (np.arange(target)[:, None], taps.clip(0, source - 1)), kernel)
    return weights
