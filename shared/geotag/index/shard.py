"""One shard's share of the index, read-only. It answers for its version and for every earlier one."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from geotag.arrays import Array
from geotag.geo import to_points
from geotag.index import nearest
from geotag.index.columns import Column, Numbering, from_half
from geotag.index.inverted import InvertedFile, no_statistics
from geotag.index.layouts import RecordLayout, layout_of
from geotag.index.pool import Hidden, Method, Part, Pool
from geotag.index.resident import Resident
from geotag.index.search import MAX_SHOTS, RENDITION, Hits, Query, ShotsQuery
from geotag.index.state import IndexState
from geotag.index.store import Store
from geotag.records import FeatureModel, Features


@dataclass
class ShardLoader:
    """Loads version after version, reading only the segments that are new."""

    store: Store
    number: int = 0
    count: int = 1
    _model: FeatureModel | None = None
    _parts: dict[str, Part] = field(default_factory=dict)
    _pools: dict[bool, Pool] = field(default_factory=dict)

    def load(self, state: IndexState) -> "Shard":
        layout = layout_of(state.model)
        if state.model != self._model:  # centroids fit one model's descriptors
            self._model, self._pools = state.model, {}
        for entry in state.segments:
            known = self._parts.get(entry.name)
            if known is None:
                self._parts[entry.name] = Part(Resident(self.store, entry, layout, self.number, self.count), entry)
            elif known.entry != entry:
                self._parts[entry.name] = Part(known.resident, entry)
        self._parts = {entry.name: self._parts[entry.name] for entry in state.segments}
        parts = [part for part in self._parts.values() if len(part.since)]
        is_small = sum(len(part.since) for part in parts) <= nearest.MAX_ROWS_SEARCHED_EXACTLY
        method: Method = "words" if state.model.kind == "rootsift" else "exact" if is_small else "sketches"
        # Small segments change with each version, and the large ones' pool is costly to make. So they are kept apart.
        pools = {}
        for is_large in (True, False):
            if members := [part for part in parts if part.resident.is_large == is_large]:
                old = self._pools.get(is_large)
                is_same = old and old.parts == members and old.method == method
                pools[is_large] = old if old and is_same else Pool(members, method, old)
        self._pools = pools
        return Shard(layout, state.version, list(pools.values()))


class Shard:
    """Its rows are numbered through its parts."""

    def __init__(self, layout: RecordLayout, version: int, pools: list[Pool]) -> None:
        self.layout, self.version = layout, version
        self.parts = [part for pool in pools for part in pool.parts]
        self._pools = list(zip(Numbering([pool.size for pool in pools]).starts, pools, strict=False))
        self._hidden: Hidden | None = None
        residents = [part.resident for part in self.parts]
        self._segments = [resident.segment for resident in residents]
        self._numbering = Numbering([len(segment.rows) for segment in self._segments])
        if residents:
            self._rows = Column([segment.rows for segment in self._segments])
            self._descriptors = Column([resident.descriptors for resident in residents])
            self._owners = Column([resident.owners for resident in residents])

    def without(self, hidden: Hidden) -> Self:
        """The same shard with some rows masked, for holding references out."""
        masked = copy(self)
        masked._hidden = hidden
        return masked

    def search(self, query: Query) -> Hits:
        return self._search_words(query) if query.words else self._search_descriptors(query)

    def statistics(self, query: Query) -> Array:
        assert query.words
        parts = (words.statistics(query.words, allowed) for words, allowed in self._inverted_files(query))
        return np.asarray(sum(parts, no_statistics(query.words)))

    def shots(self, query: ShotsQuery) -> Hits:
        rows = _joined([start + pool.of_user(query.user, query.version) for start, pool in self._pools])
        if not len(rows):
            return Hits.none(self.layout.model.dimension)
        taken = self._owners.take(rows)["taken"]
        is_wanted = (query.start_s <= taken) & (taken <= query.end_s)
        nearness = -np.abs(taken[is_wanted] - (query.start_s + query.end_s) / 2).astype(np.float32)
        return self._best(rows[is_wanted], nearness, MAX_SHOTS)

    def features(self, keys: Array, version: int, viewer: str | None = None) -> list[Features | None]:
        found: list[Features | None] = [None] * len(keys)
        for start, pool in self._pools:
            rows, asked = pool.with_keys(keys, version, viewer)
            for which, (segment, row) in zip(asked, self._numbering.locate(start + rows), strict=True):
                found[which] = self.layout.unpack(self._segments[segment].records[row])
        return found

    def _search_descriptors(self, query: Query) -> Hits:
        probe = nearest.Probe(query.descriptor, query.limit)
        searches = [(start, search) for start, pool in self._pools for search in pool.searches(query, self._hidden)]
        if not searches:
            return Hits.none(self.layout.model.dimension)
        found = [(start, *search(probe)) for start, search in searches]
        estimates = np.concatenate([estimates for _, estimates, _ in found])
        rows = np.concatenate([start + rows for start, _, rows in found])
        rows = np.sort(rows[np.argsort(-estimates)[: probe.count + np.isinf(estimates).sum()]])
        descriptors = from_half(self._descriptors.take(rows))
        # Unlike BLAS, einsum gives a row the same last digit wherever it stands, and so on whichever shard.
        return self._best(rows, np.einsum("nd,d->n", descriptors, query.descriptor), query.limit, descriptors)

    def _search_words(self, query: Query) -> Hits:
        assert query.words
        scores = _joined([words.scores(query.words, allowed) for words, allowed in self._inverted_files(query)])
        return self._best(rows := np.flatnonzero(scores), scores[rows], query.limit)

    def _inverted_files(self, query: Query) -> Iterator[tuple[InvertedFile, Array]]:
        """Each part's, with the mask of the rows that the query may see."""
        allowed = np.zeros(self._numbering.starts[-1], bool)
        for start, pool in self._pools:
            allowed[start + pool.allowed(query, self._hidden)] = True
        for part, mask in zip(self.parts, np.split(allowed, self._numbering.starts[1:]), strict=False):
            if part.resident.words is None:
                raise ValueError("this index holds no visual words")
            yield part.resident.words, mask

    def _best(self, rows: Array, similarities: Array, limit: int, descriptors: Array | None = None) -> Hits:
        """Of rows in ascending order. Keys break ties, as they do between shards."""
        if not len(rows):
            return Hits.none(self.layout.model.dimension)
        near = np.flatnonzero(~(similarities < np.sort(similarities)[-limit:][0]))
        table = self._rows.take(rows[near])
        order = np.lexsort((table["key"], -similarities[near]))[:limit]
        best, table = near[order], table[order]
        return Hits(
            table["key"].copy(),
            similarities[best],
            from_half(self._descriptors.take(rows[near])[order]) if descriptors is None else descriptors[best],
            to_points(table["lat"], table["lon"]),
            table["accuracy_m"].copy(),
            np.array([self._segments[at].details.line(row) for at, row in self._numbering.locate(rows[best])], object),
            table[["rendition", "rendition_crc"]].astype(RENDITION),
        )


def _joined(pieces: list[Array]) -> Array:
    return np.concatenate(pieces) if pieces else np.zeros(0, int)
