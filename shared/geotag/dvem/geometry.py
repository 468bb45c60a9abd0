"""Pairwise geometric matching (Li, Larson and Hanjalic, 2015): a match scores how many others agree with it."""

import math

import numpy as np

from geotag.arrays import Array, compiled

# One 30° bin, centred on no rotation: photos and elements are upright, so every match votes for it.
_TANGENT = math.tan(math.radians(15))
# In log10, as published.
_SIFT_SCALE_BIN = 0.2
# Patches lie so densely that they would agree by chance in bins as wide as SIFT's.
_PATCH_SCALE_BIN = 0.05
# With patches' bins, a zoom of up to four times.
_BINS_EACH_WAY = 12
_MIN_MATCHES = 3


@compiled
def agreement(query: Array, reference: Array) -> Array:
    """IniScore of each match between (m, 2) patches. Having no scale of their own, their pairs vote for it."""
    votes = _pair_votes(query, reference, _PATCH_SCALE_BIN)
    scores: Array = votes[votes.sum(axis=1).argmax()]
    return scores


def keypoint_agreement(query: Array, reference: Array) -> Array:
    """IniScore of each match between (m, 3) frames. The voters of the fullest scale bin are checked pair by pair."""
    most, zooms = _BINS_EACH_WAY // 2, np.log10(reference[:, 2] / query[:, 2]) / _SIFT_SCALE_BIN
    lower = np.floor(zooms).astype(np.int64).clip(-most, most - 1) + most
    # Each match votes for its two nearest bins, so neighbours all but tie. Their pairs decide between them.
    cells = np.argsort(-np.bincount(np.concatenate([lower, lower + 1]), minlength=2), kind="stable")[:2]
    scores = np.zeros((2, len(query)), np.int64)
    for row, cell in enumerate(cells):
        voters = (lower == cell) | (lower + 1 == cell)
        # A pair counts in the two half-width bins nearest to it, so one of those holds just the pairs inside the cell.
        scores[row, voters] = _pair_votes(query[voters], reference[voters], _SIFT_SCALE_BIN / 2)[2 * cell]
    best: Array = scores[scores.sum(axis=1).argmax()]
    return best


@compiled
def _pair_votes(query: Array, reference: Array, scale_bin: float) -> Array:
    """votes[b, i]: the unrotated pairs with match i whose change of scale has b as one of its two nearest bins."""
    count = len(query)
    votes = np.zeros((2 * _BINS_EACH_WAY + 1, count), np.int64)
    for i in range(count if count >= _MIN_MATCHES else 0):
        for j in range(i):
            qx, qy = query[i, 0] - query[j, 0], query[i, 1] - query[j, 1]
            rx, ry = reference[i, 0] - reference[j, 0], reference[i, 1] - reference[j, 1]
            if abs(qx * ry - qy * rx) >= _TANGENT * (qx * rx + qy * ry):  # also true of zero-length vectors
                continue
            position = math.log10((rx * rx + ry * ry) / (qx * qx + qy * qy)) / (2 * scale_bin)
            if abs(position) < _BINS_EACH_WAY:
                lower = math.floor(position) + _BINS_EACH_WAY
                for cell in range(lower, lower + 2):
                    votes[cell, i] += 1
                    votes[cell, j] += 1
    return votes
