"""One shard's share of the index, in memory and read-only. It answers for its version and for every earlier one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from geotag.arrays import Array
from geotag.geo import to_points
from geotag.index.inverted import no_statistics
from geotag.index.layouts import RecordLayout, layout_of
from geotag.index.owners import Owners
from geotag.index.search import MAX_SHOTS, RENDITION, Hits, Query, ScoredRows, ShotsQuery
from geotag.index.segment import Segment, find_rows, lifetimes
from geotag.index.standing import SHARED, standing_of
from geotag.index.state import IndexState, SegmentEntry
from geotag.index.store import Store
from geotag.records import Features


class _Resident:
    """What is loaded of a segment. It is passed on from version to version."""

    def __init__(self, layout: RecordLayout, segment: Segment, first_row: int) -> None:
        self.segment, self.first_row = segment, first_row
        self.keys = segment.rows["key"].copy()
        self.points = to_points(segment.rows["lat"], segment.rows["lon"])
        self.owners = Owners(segment.details)
        self.search = layout.build_search(segment.records)


class Part:
    """A resident segment, with its rows' lifetimes as one state has them."""

    def __init__(self, resident: _Resident, entry: SegmentEntry) -> None:
        self.resident, self.entry = resident, entry
        self.since, self.until = lifetimes(resident.segment.rows, entry, resident.first_row)
        self._all_seen = range(self.since.max(initial=0), self.until.min(initial=2**62))
        standing = standing_of(entry)[resident.first_row : resident.first_row + len(self.since)]
        self.is_public = resident.owners.is_public | (standing == SHARED)
        self._is_all_public = bool(self.is_public.all())

    def open_to(self, viewer: str | None) -> Array | None:
        """Who may see a reference: everyone where it is public, else only its own user. None for all rows."""
        if self._is_all_public:
            return None
        mask: Array = self.is_public.copy()
        mask[self.resident.owners.rows_of(viewer)] = True
        return mask

    def seen_by(self, version: int) -> Array | None:
        """Which rows a version sees, or None for all of them."""
        return None if version in self._all_seen else (self.since <= version) & (version < self.until)

    def best_hits(self, scored: ScoredRows, limit: int) -> Hits:
        resident, best = self.resident, np.argsort(-scored.similarities, kind="stable")[:limit]
        rows, segment = scored.rows[best], resident.segment
        found = scored.similarities[best], scored.descriptors[best]
        places = resident.points[rows], segment.rows["accuracy_m"][rows]
        renditions = segment.rows[rows][["rendition", "rendition_crc"]].astype(RENDITION)
        return Hits(resident.keys[rows], *found, *places, segment.details[rows], renditions)


@dataclass
class ShardLoader:
    """Loads version after version, reading only the segments that are new."""

    store: Store
    number: int = 0
    count: int = 1
    _parts: dict[str, Part] = field(default_factory=dict)

    def load(self, state: IndexState) -> "Shard":
        layout = layout_of(state.model)
        for entry in state.segments:
            known = self._parts.get(entry.name)
            if known is None:
                resident = _Resident(layout, *self.store.read_segment(entry, state.model, self.number, self.count))
                self._parts[entry.name] = Part(resident, entry)
            elif known.entry != entry:
                self._parts[entry.name] = Part(known.resident, entry)
        self._parts = {entry.name: self._parts[entry.name] for entry in state.segments}
        return Shard(layout, state.version, [part for part in self._parts.values() if len(part.since)])


@dataclass(frozen=True)
class Shard:
    layout: RecordLayout
    version: int
    parts: list[Part]
    hidden: Callable[[Part], Array] | None = None

    def without(self, hidden: Callable[[Part], Array]) -> Self:
        """The same shard with some rows masked, for holding references out."""
        return type(self)(self.layout, self.version, self.parts, hidden)

    def search(self, query: Query) -> Hits:
        allowed = [self._allowed(part, query) for part in self.parts]
        scored = self.layout.search([part.resident.search for part in self.parts], allowed, query)
        hits = [part.best_hits(rows, query.limit) for part, rows in zip(self.parts, scored, strict=True)]
        return Hits.best(hits or [Hits.none(self.layout.model.dimension)], query.limit)

    def statistics(self, query: Query) -> Array:
        assert query.words
        parts = (part.resident.search.statistics(query.words, self._allowed(part, query)) for part in self.parts)
        return np.asarray(sum(parts, no_statistics(query.words)))

    def shots(self, query: ShotsQuery) -> Hits:
        found = [Hits.none(self.layout.model.dimension)]
        for part in self.parts:
            rows = part.resident.owners.rows_of(query.user)
            taken = part.resident.owners.taken[rows]
            is_seen = (part.since[rows] <= query.version) & (query.version < part.until[rows])
            is_wanted = is_seen & (query.start_s <= taken) & (taken <= query.end_s)
            nearness = -np.abs(taken[is_wanted] - (query.start_s + query.end_s) / 2).astype(np.float32)
            nearest = np.argsort(-nearness, kind="stable")[:MAX_SHOTS]
            rows = rows[is_wanted][nearest]
            descriptors = self.layout.descriptors(part.resident.segment.records[rows])
            found.append(part.best_hits(ScoredRows(rows, nearness[nearest], descriptors), MAX_SHOTS))
        return Hits.best(found, MAX_SHOTS)

    def features(self, keys: Array, version: int, viewer: str | None = None) -> list[Features | None]:
        found: list[Features | None] = [None] * len(keys)
        for part in self.parts:
            is_open = part.open_to(viewer)
            for row, which in zip(*find_rows(part.resident.keys, keys), strict=True):
                if part.since[row] <= version < part.until[row] and (is_open is None or is_open[row]):
                    found[which] = self.layout.unpack(part.resident.segment.records[row])
        return found

    def _allowed(self, part: Part, query: Query) -> Array | None:
        masks = [
            part.seen_by(query.version),
            part.open_to(query.viewer),
            query.area.contains(part.resident.points) if query.area else None,
            ~self.hidden(part) if self.hidden else None,
        ]
        given = [mask for mask in masks if mask is not None]
        return np.logical_and.reduce(given) if given else None
