"""One shard's share of the index, in memory and read-only. It answers for its version and for every earlier one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from geotag.arrays import Array
from geotag.geo import to_points
from geotag.index.inverted import InvertedFile, no_statistics
from geotag.index.manifest import Manifest, SegmentEntry
from geotag.index.nearest import NearestDescriptors, sketch
from geotag.index.search import Hits, Query, Words
from geotag.index.segment import Segment, elements_of, find_rows, lifetimes
from geotag.index.store import Store
from geotag.records import AnyElements, FeatureModel

# For each hit wanted: how many sketches one segment may put forward, and how many of all are compared exactly.
_SKETCHES_A_SEGMENT = 6
_SKETCHES_COMPARED = 32


class _Resident:
    """What is loaded of a segment. It is passed on from version to version."""

    def __init__(self, model: FeatureModel, segment: Segment, first_row: int) -> None:
        self.segment, self.first_row = segment, first_row
        self.keys = segment.rows["key"].copy()
        self.points = to_points(segment.rows["lat"], segment.rows["lon"])
        self.nearest: NearestDescriptors
        self.inverted: InvertedFile
        if model.kind == "rootsift":
            self.inverted = InvertedFile(segment.records)
        else:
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

    def nearest_hits(self, rows: Array, query: Query) -> Hits:
        descriptors = self.resident.nearest.descriptors(rows)
        # Unlike BLAS, einsum gives a row the same last digit wherever it stands, and so on whichever shard.
        return self._best(rows, np.einsum("nd,d->n", descriptors, query.descriptor), descriptors, query.limit)

    def word_hits(self, words: Words, allowed: Array | None, limit: int) -> Hits:
        scores = self.resident.inverted.scores(words, allowed)
        rows = np.flatnonzero(scores)
        return self._best(rows, scores[rows], np.zeros((len(rows), 0), np.float32), limit)

    def _best(self, rows: Array, similarities: Array, descriptors: Array, limit: int) -> Hits:
        resident, best = self.resident, np.argsort(-similarities, kind="stable")[:limit]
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
                resident = _Resident(
                    manifest.model, *self.store.read_segment(entry, manifest.model, self.number, self.count)
                )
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
        if query.words:
            hits = [part.word_hits(query.words, self._allowed(part, query), query.limit) for part in self.parts]
        else:
            hits = self._nearest(query)
        return Hits.best(hits or [Hits.none(self.model.dimension)], query.limit)

    def statistics(self, query: Query) -> Array:
        assert query.words
        parts = (part.resident.inverted.statistics(query.words, self._allowed(part, query)) for part in self.parts)
        return np.asarray(sum(parts, no_statistics(query.words)))

    def _nearest(self, query: Query) -> list[Hits]:
        exact = [part for part in self.parts if not part.resident.nearest.is_sketched]
        sketched = [part for part in self.parts if part.resident.nearest.is_sketched]
        chosen = [
            part.resident.nearest.by_similarity(query.descriptor, query.limit, self._allowed(part, query))
            for part in exact
        ]
        chosen += self._by_sketch(sketched, query) if sketched else []
        found = zip(exact + sketched, chosen, strict=True)
        return [part.nearest_hits(rows, query) for part, rows in found if len(rows)]

    def elements(self, keys: Array, version: int) -> list[AnyElements | None]:
        found: list[AnyElements | None] = [None] * len(keys)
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
