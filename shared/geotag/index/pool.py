"""Segments that are searched as one, and which of their rows a query may see."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from geotag.arrays import Array
from geotag.index.lookup import Lookup
from geotag.index.nearest import ExactIndex, Search, SketchIndex
from geotag.index.resident import Resident
from geotag.index.search import Query
from geotag.index.segment import lifetimes
from geotag.index.standing import SHARED, standing_of
from geotag.index.state import NEVER, SegmentEntry

# The latest, a pinned one, and those of callers that lag behind.
_VERSIONS_KEPT = 4

Method = Literal["exact", "sketches", "words"]


class Part:
    """A resident segment, with its rows' lifetimes as one state has them."""

    def __init__(self, resident: Resident, entry: SegmentEntry) -> None:
        self.resident, self.entry = resident, entry
        self.since, self.until = lifetimes(resident.segment.rows, entry, resident.first_row)
        self.last_change = int(max(self.since.max(initial=0), self.until[self.until != NEVER].max(initial=0)))
        standing = standing_of(entry)[resident.first_row : resident.first_row + len(self.since)]
        self.is_public = resident.owners["is_public"] | (standing == SHARED)


Hidden = Callable[[Part], Array]


@dataclass(frozen=True)
class _Version:
    is_seen: Array
    public: list[Search]


class Pool:
    """Its rows are numbered through its parts, and given in ascending order. It takes what it can from `previous`."""

    def __init__(self, parts: Sequence[Part], method: Method, previous: "Pool | None") -> None:
        self.parts, self.method = parts, method
        self._is_public = np.concatenate([part.is_public for part in parts])
        self.size = len(self._is_public)
        residents = [part.resident for part in parts]
        same = previous if previous and residents == [part.resident for part in previous.parts] else None
        self._lookup: Lookup = same._lookup if same else Lookup(residents)
        self._index: ExactIndex | SketchIndex | None = None
        old = previous._index if previous else None
        if method == "exact":
            self._index = old if same and isinstance(old, ExactIndex) else ExactIndex(residents)
        elif method == "sketches":
            old = old if isinstance(old, SketchIndex) else None
            is_kept = same and old and old.suits(self._is_public)
            self._index = old if is_kept else SketchIndex(residents, self._is_public, old)
        self._last_change = max(part.last_change for part in parts)
        self._versions: dict[int, _Version] = {}
        self._version(self._last_change)  # now, so that no query waits for it

    def searches(self, query: Query, hidden: Hidden | None) -> list[Search]:
        """Between them, they cover each allowed row once."""
        assert self._index
        if query.area or hidden:
            rows, public = self.allowed(query, hidden), []
        else:
            rows, public = self.of_user(query.viewer, query.version), self._version(query.version).public
            rows = rows[~self._is_public[rows]]
        return public + self._index.among(rows) if len(rows) else public

    def allowed(self, query: Query, hidden: Hidden | None) -> Array:
        rows = self._lookup.within(query.area) if query.area else np.arange(self.size)
        rows = rows[self._are_open(rows, query.version, query.viewer)]
        return rows[~np.concatenate([hidden(part) for part in self.parts])[rows]] if hidden else rows

    def of_user(self, user: str | None, version: int) -> Array:
        rows = self._lookup.of_user(user)
        return np.asarray(rows[self._version(version).is_seen[rows]])

    def with_keys(self, keys: Array, version: int, viewer: str | None) -> tuple[Array, Array]:
        rows, which = self._lookup.with_keys(keys)
        are_open = self._are_open(rows, version, viewer)
        return rows[are_open], which[are_open]

    def _are_open(self, rows: Array, version: int, viewer: str | None) -> Array:
        """Who may see a reference: everyone where it is public, else only its own user."""
        are_open: Array = self._is_public[rows]
        if viewer and not are_open.all():
            are_open |= np.isin(rows, self._lookup.of_user(viewer))
        return np.asarray(are_open & self._version(version).is_seen[rows])

    def _version(self, number: int) -> _Version:
        number = min(number, self._last_change)
        if known := self._versions.get(number):
            return known
        is_seen = np.concatenate([(part.since <= number) & (number < part.until) for part in self.parts])
        version = _Version(is_seen, self._index.among(np.flatnonzero(is_seen & self._is_public)) if self._index else [])
        # Replaced whole, as other threads are reading it.
        self._versions = dict([*self._versions.items(), (number, version)][-_VERSIONS_KEPT:])
        return version
