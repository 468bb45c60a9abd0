"""References whose position contradicts their matches: located like an upload, they come out somewhere else."""

import numpy as np

from geotag.arrays import Array
from geotag.geo import metres
from geotag.locating.decision import place_chances
from geotag.locating.retrieval import Searcher, Shortlist, retrieve
from geotag.locating.verification import verify
from geotag.locating.witnessing import add_testimony
from geotag.options import PLACE_M
from geotag.records import Features

# A reference's position is doubted, or not, by where this many of its nearest photos were taken.
NEIGHBOURS = 8
# Below this, a neighbour shows something else, and has no vote.
_MIN_SIMILARITY = 0.3
# With fewer, it is one photo's word against another's.
_MIN_MAJORITY = 2
# Low, since a reference that is wrongly doubted costs a pin, and one that is wrongly trusted makes a wrong one.
_MIN_DOUBT = 0.2
# Hits further down can lower a confidence, but cannot win.
_HITS_CHECKED = 4


def without_misplaced(shortlist: Shortlist) -> Shortlist:
    """Leave out those of the best hits that would outvote their own place's other photos."""
    row = 0
    for _ in range(0 if shortlist.features.is_glance else min(_HITS_CHECKED, len(shortlist.hits))):
        hits, searcher = shortlist.hits, shortlist.searcher
        others = np.arange(len(hits)) != row
        if is_outvoted(hits.points[row], hits.points[others], hits.descriptors[others] @ hits.descriptors[row]):
            (features,) = searcher.shards.features(hits.keys[[row]], searcher.version)
            if features and shows_another_place(hits.keys[row], hits.points[row], features, searcher):
                shortlist = shortlist.take(others)
                continue
        row += 1
    return shortlist


def is_outvoted(point: Array, points: Array, similarities: Array) -> bool:
    """The cheap test: more of a reference's nearest photos were taken at one other place than at its own."""
    nearest = np.argsort(-similarities, kind="stable")[:NEIGHBOURS]
    voters = points[nearest[similarities[nearest] >= _MIN_SIMILARITY]]
    is_elsewhere = np.linalg.norm(voters - point, axis=-1) > PLACE_M
    elsewhere = voters[is_elsewhere]
    together = (np.linalg.norm(elsewhere[:, None] - elsewhere, axis=-1) <= PLACE_M).sum(axis=1)
    return bool(together.max(initial=0) >= (~is_elsewhere).sum() + _MIN_MAJORITY)


def shows_another_place(key: bytes, point: Array, features: Features, searcher: Searcher) -> bool:
    """The full test: locate the reference from its stored features, with itself hidden."""
    shortlist, preset = retrieve(features, searcher), searcher.preset
    shortlist = shortlist.take(shortlist.hits.keys != key)
    verification = verify(shortlist, preset.rows_to_verify(shortlist))
    if (places := preset.place_evidence(verification)) is None:
        return False
    if features.witness is not None:
        places = add_testimony(places, verification, features.witness)
    chances, is_elsewhere = place_chances(shortlist, places, "fused"), metres(places.points, point) > PLACE_M
    has_votes = np.array([(rows < NEIGHBOURS).sum() >= _MIN_MAJORITY for rows in places.members])
    return bool(chances[is_elsewhere & has_votes].max(initial=0) >= max(_MIN_DOUBT, 2 * chances[~is_elsewhere].sum()))
