"""How unlike each other a place's own photos are.

A look-alike of a much photographed front scores well, but less well than that front's photos do with each other. So
the same score proves less for a place whose photos are all alike than for one whose photos vary.
"""

import numpy as np

from geotag.arrays import Array
from geotag.locating.places import spread

# Photos this alike are a burst, which says nothing of how a place varies.
TWIN_SIMILARITY = 0.9
# Further from typical than this is a burst or a misfiled photo, and counts no more.
_SIMILARITY_RANGE = 0.2
# Variety says nothing of a query that does not resemble the place. It comes to count between these similarities.
_RESEMBLING = 0.3, 0.7


def variety(descriptors: Array, members: list[Array], best_similarities: Array) -> Array:
    """For each place, given as rows of the descriptors with its best for the query first."""
    spreads = np.array([spread(descriptors[rows] @ descriptors[rows].T, TWIN_SIMILARITY) for rows in members])
    return np.asarray(
        np.interp(best_similarities, _RESEMBLING, (0, 1)) * spreads.clip(-_SIMILARITY_RANGE, _SIMILARITY_RANGE)
    )
