"""One shard's share of the index, in memory and read-only. It answers for its version and for every earlier one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from geotag.arrays import Array
from geotag.geo import to_points
from geotag.index.manifest import Manifest, SegmentEntry
from geotag.index.nearest import NearestDescriptors, sketch
from geotag.index.search import Hits, Query
from geotag.index.segment import Segment, elements_of, find_rows, lifetimes
from geotag.index.store import Store
from geotag.records import Elements, FeatureModel

# For each hit wanted: how many sketches one segment may put forward, and how many of all are compared exactly.
_SKETCHES_A_SEGMENT = 4
_SKETCHES_COMPARED = 16


class _Resident:
    """What is loaded of a segment. It is passed on from version to version."""

    def __init__(self, segment: Segment, first_row: int) -> None:
        self.segment, self.first_row = segment, first_row
        self.keys = segment.rows["key"].copy()
        self.points = to_points(segment.rows["lat"], segment.rows["lon"])
        self.nearest = NearestDescriptors(segment.records["descriptor"])


class Part:
    """A resident segment, with its rows' lifetimes as one manifest has them."""

    def __init__(self, resident: _Resident, entry: SegmentEntry) -> None:
        self.resident, self.entry = resident, entry
        self.since, self.until = lifetimes(resident.segment.rows, entry, resident.first_row)
        self._all_seen = range(self.since.max(initial=0), self.until.min(initial=2**62))

    def seen_by(self, version: int) -> Array | None:
        """Which rows a version sees, or None for all of them."""
        return None if version in self._all_seen else (self.since <= version) & (version < self.until)

    def hits(self, rows: Array, descriptor: Array, limit: int) -> Hits:
        resident = self.resident
        descriptors = resident.nearest.descriptors(rows)
        # Unlike BLAS, einsum gives a row the same last digit wherever it stands, and so on whichever shard.
        similarities = np.einsum("nd,d->n", descriptors, descriptor)
        best = np.argsort(-similarities, kind="stable")[:limit]
        rows, segment = rows[best], resident.segment
        places = resident.points[rows], segment.rows["accuracy_m"][rows]
        return Hits(resident.keys[rows], similarities[best], descriptors[best], *places, segment.details[rows])


@dataclass
class ShardLoader:
    """Loads version after version, reading only the segments that are new."""

    store: Store
    number: int = 0
    count: int = 1
    _parts: dict[str, Part] = field(default_factory=dict)

    def load(self, manifest: Manifest) -> "Shard":
        for entry in manifest.segments:
            known = self._parts.get(entry.name)
            if known is None:
                resident = _Resident(*self.store.read_segment(entry, manifest.model, self.number, self.count))
                self._parts[entry.name] = Part(resident, entry)
            elif known.entry != entry:
                self._parts[entry.name] = Part(known.resident, entry)
        self._parts = {entry.name: self._parts[entry.name] for entry in manifest.segments}
        return Shard(manifest.model, manifest.version, [part for part in self._parts.values() if len(part.since)])


@dataclass(frozen=True)
class Shard:
    model: FeatureModel
    version: int
    parts: list[Part]
    hidden: Callable[[Part], Array] | None = None

    def without(self, hidden: Callable[[Part], Array]) -> Self:
        """The same shard with some rows masked, for holding references out."""
        return type(self)(self.model, self.version, self.parts, hidden)

    def search(self, query: Query) -> Hits:
        exact = [part for part in self.parts if not part.resident.nearest.is_sketched]
        sketched = [part for part in self.parts if part.resident.nearest.is_sketched]
        chosen = [
            part.resident.nearest.by_similarity(query.descriptor, query.limit, self._allowed(part, query))
            for part in exact
        ]
        chosen += self._by_sketch(sketched, query) if sketched else []
        found = zip(exact + sketched, chosen, strict=True)
        hits = [part.hits(rows, query.descriptor, query.limit) for part, rows in found if len(rows)]
        return Hits.best(hits or [Hits.none(self.model.dimension)], query.limit)

    def elements(self, keys: Array, version: int) -> list[Elements | None]:
        found: list[Elements | None] = [None] * len(keys)
        for part in self.parts:
            for row, which in zip(*find_rows(part.resident.keys, keys), strict=True):
                if part.since[row] <= version < part.until[row]:
                    found[which] = elements_of(part.resident.segment.records[row])
        return found

    def _by_sketch(self, parts: list[Part], query: Query) -> list[Array]:
        code, wanted = sketch(query.descriptor), _SKETCHES_A_SEGMENT * query.limit
        found = [part.resident.nearest.by_sketch(code, wanted, self._allowed(part, query)) for part in parts]
        distances = np.sort(np.concatenate([distances for distances, _ in found]))
        farthest = distances[: _SKETCHES_COMPARED * query.limit].max(initial=0)
        return [rows[distances <= farthest] for distances, rows in found]

    def _allowed(self, part: Part, query: Query) -> Array | None:
        masks = [
            part.seen_by(query.version),
            query.area.contains(part.resident.points) if query.area else None,
            ~self.hidden(part) if self.hidden else None,
        ]
        given = [mask for mask in masks if mask is not None]
        return np.logical_and.reduce(given) if given else None
