"""How unlike each other a place's own photos are.

A look-alike of a much photographed front scores well, but less well than that front's photos do with each other. So
the same score proves less for a place whose photos are all alike than for one whose photos vary.
"""

import numpy as np

from geotag.arrays import Array
from geotag.locating.verification import Verification

# Photos this alike are a burst, which says nothing of how a place varies.
TWIN_SIMILARITY = 0.9
# A place's best references for the query are compared with this many of their nearest.
_FEW = 3
# Between photos of one place. It stands in for the photos that a place lacks.
_TYPICAL_SIMILARITY = 0.6
# Further from typical than this is a burst or a misfiled photo, and counts no more.
_SIMILARITY_RANGE = 0.2
# The same two, for patches.
_TYPICAL_LIKENESS = 0.15
_LIKENESS_RANGE = 0.15
# Variety says nothing of a query that does not resemble the place. It comes to count between these similarities.
_RESEMBLING = 0.3, 0.7


def variety(
    verification: Verification, members: list[Array], verified: list[Array], best_similarities: Array
) -> dict[str, Array]:
    descriptors = verification.shortlist.hits.descriptors
    similarities, likenesses = np.full(len(members), _TYPICAL_SIMILARITY), np.full(len(members), _TYPICAL_LIKENESS)
    for place, (rows, checked) in enumerate(zip(members, verified, strict=True)):
        between = descriptors[rows[:_FEW]] @ descriptors[rows].T
        is_other = between < TWIN_SIMILARITY
        nearest = np.sort(np.where(is_other, between, -np.inf))[:, -_FEW:]
        similarities[place] += np.where(np.isfinite(nearest), nearest - _TYPICAL_SIMILARITY, 0).sum() / (
            _FEW * len(nearest)
        )
        if len(others := checked[is_other[0, : len(checked)]]):
            likenesses[place] = np.mean([verification.likeness_between(rows[0], other) for other in others])
    resemblance = np.interp(best_similarities, _RESEMBLING, (0, 1))
    return {
        "variety": resemblance * (_TYPICAL_SIMILARITY - similarities).clip(-_SIMILARITY_RANGE, _SIMILARITY_RANGE),
        "likeness_variety": resemblance * (_TYPICAL_LIKENESS - likenesses).clip(-_LIKENESS_RANGE, _LIKENESS_RANGE),
    }
