"""Which way is up, for a photo that was stored on its side without saying so."""

import numpy as np

from geotag.locating.verification import LIKENESS, Verification

# Well below 1, since patches also tend to match those that lie where they do.
_SIDEWAYS_RATIO = 0.5


def turn_to_upright(verification: Verification) -> int:
    """Degrees anticlockwise that the query may need, or 0.

    Sky matches sky and ground matches ground even in the wrong place, so the verified hits show which way is down.
    """
    if not verification.matches:
        return 0
    query = verification.shortlist.features.elements
    ours, downwards = (query.points + 0.5) / query.size - 0.5, np.zeros(2)
    for row, matches in verification.matches.items():
        reference = verification.references[row].elements
        heights = (reference.points[matches.theirs, 1] + 0.5) / reference.size[1] - 0.5
        downwards += (LIKENESS[matches.distances] * heights) @ ours[matches.ours]
    right, down = downwards
    if abs(right) > _SIDEWAYS_RATIO * abs(down):
        return 270 if right > 0 else 90
    return 180 if down < 0 else 0
