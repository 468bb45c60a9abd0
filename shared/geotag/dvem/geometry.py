"""Pairwise geometric matching (Li, Larson and Hanjalic, 2015), for elements with no scale or angle of their own."""

import math

import numpy as np

from geotag.arrays import Array, compiled

# One 30° bin, centred on no rotation: both photos are upright.
_TANGENT = math.tan(math.radians(15))
# In log10. Narrower than the 0.2 used with SIFT, since patches lie so densely that wide bins agree by chance.
_SCALE_BIN = 0.05
_BINS_EACH_WAY = 12
_FEWEST_MATCHES = 3


@compiled
def agreement(query: Array, reference: Array) -> Array:
    """IniScore of each match between (m, 2) points: how many others agree with it on the winning scale."""
    count = len(query)
    scores = np.zeros(count, np.int64)
    if count < _FEWEST_MATCHES:
        return scores
    # votes[b, i]: the pairs with match i that voted for bin b. A pair votes for its two nearest bins.
    votes = np.zeros((2 * _BINS_EACH_WAY + 2, count), np.int64)
    for i in range(count):
        for j in range(i):
            qx, qy = query[i, 0] - query[j, 0], query[i, 1] - query[j, 1]
            rx, ry = reference[i, 0] - reference[j, 0], reference[i, 1] - reference[j, 1]
            if abs(qx * ry - qy * rx) >= _TANGENT * (qx * rx + qy * ry):  # also true of zero-length vectors
                continue
            position = math.log10((rx * rx + ry * ry) / (qx * qx + qy * qy)) / (2 * _SCALE_BIN)
            if abs(position) < _BINS_EACH_WAY:
                lower = math.floor(position) + _BINS_EACH_WAY
                for cell in range(lower, lower + 2):
                    votes[cell, i] += 1
                    votes[cell, j] += 1
    scores[:] = votes[votes.sum(axis=1).argmax()]
    return scores
