"""The rows that may be nearest to a descriptor: by comparing all, or through an inverted index of sketches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import faiss
import numpy as np

from geotag.arrays import Array
from geotag.index.cells import assign_cells, train_centroids
from geotag.index.columns import Column
from geotag.index.resident import Resident
from geotag.index.sketches import SketchLists, rotate

MAX_ROWS_SEARCHED_EXACTLY = 8192
# Of up to a million rows. Beyond, it grows slowly: more rows make finer cells, of which fewer hold the nearest.
ROWS_SCANNED = 40_000
_SCAN_GROWTH = 0.4
# An estimate may rank a row too low, and the more so the denser the index.
_SPARE_CANDIDATES = 200
# Putting a sketch into a list of its own costs as much as scanning this many.
_LISTING_COST = 16
# So few rows are compared exactly, without an estimate.
_FEW_ROWS = 256
# Rows that turned public after the lists were made are scanned apart, up to this many.
_MAX_UNLISTED = 8192


@dataclass
class Probe:
    descriptor: Array
    limit: int

    @property
    def count(self) -> int:
        """Of the rows to compare exactly, where their cosines are only estimated."""
        return self.limit + max(self.limit // 2, _SPARE_CANDIDATES)

    @cached_property
    def rotated(self) -> Array:
        return rotate(self.descriptor)


Search = Callable[[Probe], tuple[Array, Array]]
"""Gives estimated cosines and their rows. An infinite estimate says: compare it anyway."""


class ExactIndex:
    def __init__(self, residents: Sequence[Resident]) -> None:
        descriptors = np.concatenate([resident.descriptors for resident in residents])
        self._index = faiss.IndexScalarQuantizer(
            descriptors.shape[1], faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_INNER_PRODUCT
        )
        self._index.add_sa_codes(descriptors.view(np.uint8))

    def among(self, rows: Array) -> list[Search]:
        if len(rows) <= _FEW_ROWS:
            return [partial(_all_of, rows)]
        return [partial(self._search, _bitmap(rows, self._index.ntotal))]

    def _search(self, bitmap: Array, probe: Probe) -> tuple[Array, Array]:
        faiss.omp_set_num_threads(1)  # a setting of each thread, so it cannot be made once at start
        selector = faiss.IDSelectorBitmap(bitmap)
        cosines, rows = self._index.search(
            probe.descriptor[None], probe.limit, params=faiss.SearchParameters(sel=selector)
        )
        return cosines[rows >= 0], rows[rows >= 0]


class SketchIndex:
    """Lists only the public rows, so that no search wades through other people's."""

    def __init__(self, residents: Sequence[Resident], is_public: Array, previous: "SketchIndex | None") -> None:
        self._sketches, self._is_listed = Column([resident.sketches for resident in residents]), is_public
        self._centroids: Array | None = None
        self._cells: dict[Resident, Array] = {}
        self._trained_on, rows, cells = 0, np.flatnonzero(is_public), None
        if _share_scanned(len(rows)) < 1 and all(resident.is_large for resident in residents):
            cells = self._place(residents, previous)[rows]
        self._lists = SketchLists(self._sketches.take(rows), rows, cells, self._centroids)

    def suits(self, is_public: Array) -> bool:
        return int(np.count_nonzero(is_public & ~self._is_listed)) <= _MAX_UNLISTED

    def among(self, rows: Array) -> list[Search]:
        """The rows must be in ascending order."""
        is_listed = self._is_listed[rows]
        listed = int(np.count_nonzero(is_listed))
        share = _share_scanned(listed)
        if listed * _LISTING_COST <= share * self._lists.size:
            return [self._scan(rows)]
        bitmap = None if listed == self._lists.size else _bitmap(rows, len(self._is_listed))
        return [partial(_search_lists, self._lists, share, bitmap), self._scan(rows[~is_listed])]

    def _scan(self, rows: Array) -> Search:
        if len(rows) <= _FEW_ROWS:
            return partial(_all_of, rows)
        return partial(_search_lists, SketchLists(self._sketches.take(rows), rows), 1, None)

    def _place(self, residents: Sequence[Resident], previous: "SketchIndex | None") -> Array:
        """Each row's cell. The centroids are kept until the rows have doubled, and known segments keep their cells."""
        known: dict[Resident, Array] = {}
        if previous and previous._centroids is not None and len(self._is_listed) <= 2 * previous._trained_on:
            self._centroids, self._trained_on, known = previous._centroids, previous._trained_on, previous._cells
        else:
            self._centroids, self._trained_on = train_centroids(residents), len(self._is_listed)
        self._cells = {
            each: known[each] if each in known else assign_cells(each, self._centroids) for each in residents
        }
        return np.concatenate(list(self._cells.values()))


def _share_scanned(rows: int) -> float:
    return min(1, float(ROWS_SCANNED * max(1, rows / 1e6) ** _SCAN_GROWTH / rows)) if rows else 1


def _search_lists(lists: SketchLists, share: float, bitmap: Array | None, probe: Probe) -> tuple[Array, Array]:
    return lists.search(probe.rotated, probe.count, share, bitmap)


def _all_of(rows: Array, _probe: Probe) -> tuple[Array, Array]:
    return np.full(len(rows), np.inf, np.float32), rows


def _bitmap(rows: Array, size: int) -> Array:
    mask = np.zeros(size, bool)
    mask[rows] = True
    return np.packbits(mask, bitorder="little")
