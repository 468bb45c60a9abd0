"""How unlike each other a place's own photos are.

A look-alike of a much photographed front scores well, but less well than that front's photos do with each other. So
the same score proves less for a place whose photos are all alike than for one whose photos vary.
"""

import numpy as np

from geotag.arrays import Array
from geotag.locating.choice import Evidence
from geotag.locating.shortlist import Shortlist

# Photos this alike are a burst, which says nothing of how a place varies.
TWIN_SIMILARITY = 0.9
_FEW = 3
# What is typical, and stands in for the photos that a place lacks; and how far from that a place may count.
_SIMILARITY, _SIMILARITY_RANGE = 0.6, 0.2
_LIKENESS, _LIKENESS_RANGE = 0.15, 0.15
# Variety says nothing of a query that does not resemble the place. It comes to count between these similarities.
_RESEMBLING = 0.3, 0.7


def variety(shortlist: Shortlist, members: list[Array], verified: list[Array], best_similarities: Array) -> Evidence:
    similarities, likenesses = np.full(len(members), _SIMILARITY), np.full(len(members), _LIKENESS)
    for place, (rows, checked) in enumerate(zip(members, verified, strict=True)):
        between = shortlist.hits.descriptors[rows[:_FEW]] @ shortlist.hits.descriptors[rows].T
        is_other = between < TWIN_SIMILARITY
        nearest = np.sort(np.where(is_other, between, -np.inf))[:, -_FEW:]
        similarities[place] += np.where(np.isfinite(nearest), nearest - _SIMILARITY, 0).sum() / (_FEW * len(nearest))
        if len(others := checked[is_other[0, : len(checked)]]):
            likenesses[place] = np.mean([shortlist.likeness_between(rows[0], other) for other in others])
    resemblance = np.interp(best_similarities, _RESEMBLING, (0, 1))
    return {
        "variety": resemblance * (_SIMILARITY - similarities).clip(-_SIMILARITY_RANGE, _SIMILARITY_RANGE),
        "likeness_variety": resemblance * (_LIKENESS - likenesses).clip(-_LIKENESS_RANGE, _LIKENESS_RANGE),
    }
