"""Keeping each version's record of which uploads are public up to date with its photos."""

import numpy as np

from geotag.arrays import Array
from geotag.index.owners import NO_USER
from geotag.index.standing import COUNTED, SHARED, UNCOUNTED, pack_standing
from geotag.index.state import IndexState
from geotag.index.store import Store
from geotag.index.tables import Table, Tables
from geotag.models.scenes import Scenes
from geotag.options import PLACE_M


class SceneReview:
    """Given to a writer, it changes the record in the same version as the photos. For one thread at a time."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables

    def __call__(self, draft: IndexState) -> bool:
        """Says whether it changed the draft."""
        table, is_whole = self._tables.of(draft), draft.review != "done"
        counted = table.is_live & (table.users != NO_USER) & ~table.is_private
        changed = np.flatnonzero(counted != (table.standing != UNCOUNTED))
        if not (is_whole or len(changed)):
            return False
        scenes, is_due = Scenes(table, counted, draft.landmark_users), np.full(len(counted), is_whole)
        is_due[changed] = True
        for row in [] if is_whole else _by_place(table, changed):
            is_due[list(scenes.affected_by(row))] = True
        standing = np.where(counted, np.maximum(table.standing, COUNTED), UNCOUNTED)
        for row in _by_place(table, np.flatnonzero(is_due & counted & ~table.is_released)):
            standing[row] = SHARED if scenes.is_shared(row) else COUNTED
        # By key, since an update's new row takes the old one's place.
        keys, is_public = table.rows["key"], table.is_live & (table.is_released | (standing == SHARED))
        if len(no_longer := keys[(table.standing == SHARED) & ~is_public]):
            draft.withdraw(no_longer[~np.isin(no_longer, keys[is_public & is_due])].tolist())
        for entry, part in zip(draft.segments, np.split(standing, table.starts[1:]), strict=False):
            entry.standing = pack_standing(part)
        draft.review = "done"
        return True


def reviewed(store: Store, state: IndexState) -> IndexState:
    """An index from before the rule has no record. Until a writer stores one, each reader works it out."""
    if state.review == "none":
        SceneReview(Tables(store))(state := state.model_copy(deep=True))
    return state


def _by_place(table: Table, rows: Array) -> list[int]:
    """In an order in which each place's features are read once."""
    ordered: list[int] = rows[np.lexsort((table.points[rows] // PLACE_M).T)].tolist()
    return ordered
