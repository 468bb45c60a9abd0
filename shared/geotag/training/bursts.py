"""Thinning near-copies, so that what is learnt does not depend on how often one view was uploaded."""

import numpy as np

from geotag.arrays import Array, groups
from geotag.locating.presets.variety import TWIN_SIMILARITY
from geotag.options import PLACE_M

# Enough for a landmark that has only one view to count as one.
_MAX_OF_A_VIEW = 10
# Bounds the work at a place. More views than this are no burst, and are all kept.
_MAX_VIEWS = 500


def thinned(descriptors: Array, points: Array) -> Array:
    """A mask that keeps the first few photos of each view of each place."""
    kept = np.ones(len(points), bool)
    cells = np.unique(points // PLACE_M, axis=0, return_inverse=True)[1]
    for left in groups(cells) if descriptors.shape[1] else []:
        for _ in range(_MAX_VIEWS):
            if len(left) <= _MAX_OF_A_VIEW:
                break
            is_twin = descriptors[left] @ descriptors[left[0]] >= TWIN_SIMILARITY
            kept[left[is_twin][_MAX_OF_A_VIEW:]] = False
            left = left[1:][~is_twin[1:]]
    return kept
