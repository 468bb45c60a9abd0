"""What a photo knows besides its pixels, and how that weighs a visual guess."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from geotag.arrays import Array
from geotag.locating.decision import Estimate, decide
from geotag.locating.places import Places
from geotag.locating.retrieval import Shortlist
from geotag.locating.verification import Verification
from geotag.options import Method
from geotag.timeline.path import Fix
from geotag.words.reading import Reading

# Mild, so that a match that is sure by itself still comes through the glance and can veto a wrong time.
_ODDS_OUT_OF_REACH = 0.1


@dataclass(frozen=True)
class Context:
    words: Reading | None = None
    fix: Fix | None = None

    def odds(self, shortlist: Shortlist, places: Places | None) -> Array | float:
        """For each place. Time only ever lowers them: look-alikes are as likely nearby as the truth is."""
        odds: Array | float = 1.0
        if places and self.words:
            landmarks = shortlist.landmarks[[rows[0] for rows in places.members]]
            odds = self.words.odds(places.points, landmarks, shortlist.searcher.models.transforms.text_classifier)
        if places and self.fix:
            odds = odds * np.where(self.fix.reach.contains(places.points), 1, _ODDS_OUT_OF_REACH)
        return odds


class Guess(NamedTuple):
    """A check is made where either needs it, so that words and time never spare a guess one."""

    alone: Estimate
    in_context: Estimate


def weigh(verification: Verification, places: Places | None, method: Method, odds: Array | float) -> Guess:
    alone = decide(verification, places, method)
    return Guess(alone, alone if np.all(odds == 1) else decide(verification, places, method, odds))
