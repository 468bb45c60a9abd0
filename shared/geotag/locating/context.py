"""What a photo knows besides its pixels, and how that weighs a visual guess.

Time and words are imported where they are used, so that a photo without them starts no slower.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from geotag.arrays import Array
from geotag.locating.decision import Estimate, decide
from geotag.locating.places import Places
from geotag.locating.retrieval import Shortlist
from geotag.locating.snapshots import Snapshot
from geotag.locating.verification import Verification
from geotag.options import Method
from geotag.photos.metadata import Metadata

if TYPE_CHECKING:
    from geotag.timeline.path import Fix
    from geotag.timeline.timeline import Timeline
    from geotag.words.reading import Reading

# Mild, so that a match that is sure by itself still comes through the glance and can veto a wrong time.
_ODDS_OUT_OF_REACH = 0.1


def fix_from_time(
    id: str, user: str | None, photo: Metadata, sources: "Callable[[], Timeline] | None", index: Snapshot | None
) -> "Fix | None":
    from geotag.locating.neighbours import shots_of_user
    from geotag.timeline.shots import Clock, Shot
    from geotag.timeline.timeline import Timeline, agreed

    assert photo.taken
    shot, timelines = Shot(id, Clock(user or None, photo.camera), photo.taken), [sources()] if sources else []
    if index:
        timelines.append(Timeline(shots_of_user(index, shot)))
    return agreed([fix for timeline in timelines for fix in timeline.fixes(shot.clock, shot.taken)])


def read_words(photo: Metadata, index: Snapshot | None) -> "Reading":
    from geotag.models.tag_places import TagPlaces
    from geotag.words.reading import Reading

    return Reading(photo.tags, photo.title, index.models.tag_places if index else TagPlaces.none())


@dataclass(frozen=True)
class Context:
    words: "Reading | None" = None
    fix: "Fix | None" = None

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
