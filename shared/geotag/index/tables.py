"""All of an index's rows with their owners, as one table, without their features."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from geotag.arrays import Array
from geotag.geo import to_points
from geotag.index.layouts import layout_of
from geotag.index.owners import Owners
from geotag.index.segment import ROW, lifetimes
from geotag.index.standing import SHARED, standing_of
from geotag.index.state import NEVER, IndexState, SegmentEntry
from geotag.index.store import Store
from geotag.records import Details, Features

# 130 MB of the default preset's features.
_FEATURES_KEPT = 16_384


@dataclass(frozen=True)
class _Stored:
    rows: Array
    points: Array
    owners: Owners


class Tables:
    """Makes version after version's table, reading each segment once."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._stored: dict[str, _Stored] = {}
        self._state: IndexState
        self._features = lru_cache(_FEATURES_KEPT)(self._read_features)

    def of(self, state: IndexState) -> "Table":
        self._stored = {entry.name: self._stored.get(entry.name) or self._read(entry) for entry in state.segments}
        self._state = state
        return Table(self, state, list(self._stored.values()))

    def features(self, entry: SegmentEntry, row: int) -> Features:
        """Of a segment of the table that was made last."""
        return self._features(entry.name, row)

    def _read(self, entry: SegmentEntry) -> _Stored:
        rows = self.store.read_rows(entry)
        return _Stored(rows, to_points(rows["lat"], rows["lon"]), Owners(self.store.read_details(entry)))

    def _read_features(self, name: str, row: int) -> Features:
        entry, model = next(entry for entry in self._state.segments if entry.name == name), self._state.model
        return layout_of(model).unpack(self.store.read_record(entry, model, row, self._stored[name].rows[row]))


class Table:
    """Its columns run through the segments in their order. Rows that have ended are among them."""

    def __init__(self, tables: Tables, state: IndexState, stored: list[_Stored]) -> None:
        def column(pieces: Iterator[Array], dtype: Any, *shape: int) -> Array:
            return np.concatenate([np.zeros((0, *shape), dtype), *pieces])

        self._tables, self.state = tables, state
        self.starts = np.cumsum([0, *(entry.rows for entry in state.segments)])
        self.rows = column((part.rows for part in stored), ROW)
        self.points = column((part.points for part in stored), float, 3)
        self.users = column((part.owners.users for part in stored), np.uint64)
        self.is_private = column((part.owners.is_private for part in stored), bool)
        self.is_released = column((part.owners.is_public for part in stored), bool)
        """Public whatever other photos there are."""
        self.standing = column(map(standing_of, state.segments), np.uint8)
        ends = (lifetimes(part.rows, entry)[1] for part, entry in zip(stored, state.segments, strict=True))
        self.is_live = column(ends, np.int64) == NEVER

    @property
    def is_public(self) -> Array:
        return np.asarray(self.is_released | (self.standing == SHARED))

    def features(self, row: int) -> Features:
        segment = int(np.searchsorted(self.starts, row, "right")) - 1
        return self._tables.features(self.state.segments[segment], int(row - self.starts[segment]))

    def details(self, rows: Array) -> Iterator[Details]:
        """The rows must be in ascending order."""
        parts = np.split(rows, np.searchsorted(rows, self.starts[1:]))
        for entry, start, part in zip(self.state.segments, self.starts, parts, strict=False):
            lines = self._tables.store.read_details(entry) if len(part) else []
            yield from (Details.model_validate_json(lines[row]) for row in part - start)
