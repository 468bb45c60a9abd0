"""Leaving out uploads that are near copies of their user's other photos."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from geotag.arrays import Array
from geotag.index.owners import user_hash
from geotag.index.segment import keys_of
from geotag.index.tables import Table
from geotag.index.writer import Change, Unlearn
from geotag.locating.presets.variety import TWIN_SIMILARITY
from geotag.records import Features, Reference

# GPS wanders this far while the photographer stands still.
_SAME_STANDPOINT_M = 50.0
# Of a user's photos at one standpoint. It bounds the features that are read for one upload.
_MAX_COMPARED = 256


def without_bursts(changes: Mapping[str, Change], table: Table) -> dict[str, Change]:
    """The first shot of a burst stays, whether the index or these changes hold it. Labeled photos all stay."""
    learnt = {id: new for id, new in changes.items() if isinstance(new, Reference) and new.details.is_learnt}
    users = np.array([user_hash(new.details.user) for new in learnt.values()], np.uint64)
    held = np.flatnonzero(table.is_live & np.isin(table.users, users))
    held = held[~np.isin(table.rows["key"][held], keys_of(list(changes)))]
    thinned, kept = dict(changes), defaultdict[int, list[Reference]](list)
    for (id, new), user in zip(learnt.items(), users, strict=True):
        theirs = held[table.users[held] == user]
        near = theirs[_is_near(table.points[theirs], new)][-_MAX_COMPARED:]
        earlier = [other.features for other in kept[user] if _is_near(other.position.point, new)]
        if any(_is_twin(other, new) for other in earlier) or any(_is_twin(table.features(row), new) for row in near):
            thinned[id] = Unlearn(new.details.user)
        else:
            kept[user].append(new)
    return thinned


def _is_near(points: Array, new: Reference) -> Array:
    return np.asarray(np.linalg.norm(points - new.position.point, axis=-1) <= _SAME_STANDPOINT_M)


def _is_twin(other: Features, new: Reference) -> bool:
    """The paper preset has no descriptors, and so knows only exact copies."""
    if len(other.descriptor):
        return bool(other.descriptor @ new.features.descriptor >= TWIN_SIMILARITY)
    return np.array_equal(other.elements.codes, new.features.elements.codes[: len(new.features.elements.points)])
