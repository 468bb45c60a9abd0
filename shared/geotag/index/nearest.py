"""Nearest descriptors within one segment: exactly when it is small, else through binary sketches.

The sketches need no training, so segments of any age and origin can be searched together.
"""

from collections.abc import Sequence
from functools import cache

import faiss
import numpy as np

from geotag.arrays import Array, random_directions
from geotag.index.search import Query, ScoredRows

MAX_ROWS_SEARCHED_EXACTLY = 8192
_SKETCH_BITS = 512
# For each hit wanted, how many sketches one segment may put forward.
_SKETCHES_A_SEGMENT = 6
# For each hit wanted, how many of all those are compared exactly.
_SKETCHES_COMPARED = 32


def sketch(descriptors: Array) -> Array:
    return np.packbits(descriptors @ _directions(descriptors.shape[-1]) > 0, axis=-1)


@cache
def _directions(dimension: int) -> Array:
    """Made orthogonal, which estimates angles better than independent directions do."""
    left, _, right = np.linalg.svd(random_directions(dimension, _SKETCH_BITS), full_matrices=False)
    directions: Array = left @ right
    return directions


class NearestDescriptors:
    def __init__(self, descriptors: Array) -> None:
        rows, dimension = descriptors.shape
        self._exact = faiss.IndexScalarQuantizer(dimension, faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_INNER_PRODUCT)
        self._exact.add_sa_codes(np.ascontiguousarray(descriptors).view(np.uint8))
        self.is_sketched = rows > MAX_ROWS_SEARCHED_EXACTLY
        self._sketches = faiss.IndexBinaryFlat(_SKETCH_BITS)
        if self.is_sketched:
            self._sketches.add(sketch(self._exact.reconstruct_n(0, rows)))

    def by_similarity(self, descriptor: Array, limit: int, allowed: Array | None) -> Array:
        return _search(self._exact, descriptor, limit, allowed)[1]

    def by_sketch(self, code: Array, limit: int, allowed: Array | None) -> tuple[Array, Array]:
        """Hamming distances, and their rows."""
        return _search(self._sketches, code, limit, allowed)

    def descriptors(self, rows: Array) -> Array:
        faiss.omp_set_num_threads(1)
        found: Array = self._exact.reconstruct_batch(rows)
        return found


def search_nearest(
    segments: Sequence[NearestDescriptors], allowed: Sequence[Array | None], query: Query
) -> list[ScoredRows]:
    sketched = [at for at, segment in enumerate(segments) if segment.is_sketched]
    chosen = {}
    if sketched:
        code, wanted = sketch(query.descriptor), _SKETCHES_A_SEGMENT * query.limit
        found = {at: segments[at].by_sketch(code, wanted, allowed[at]) for at in sketched}
        distances = np.sort(np.concatenate([distances for distances, _ in found.values()]))
        farthest = distances[: _SKETCHES_COMPARED * query.limit].max(initial=0)
        chosen = {at: rows[distances <= farthest] for at, (distances, rows) in found.items()}
    scored = []
    for at, segment in enumerate(segments):
        rows = chosen[at] if at in chosen else segment.by_similarity(query.descriptor, query.limit, allowed[at])
        descriptors = segment.descriptors(rows)
        # Unlike BLAS, einsum gives a row the same last digit wherever it stands, and so on whichever shard.
        scored.append(ScoredRows(rows, np.einsum("nd,d->n", descriptors, query.descriptor), descriptors))
    return scored


def _search(index: faiss.Index, query: Array, limit: int, allowed: Array | None) -> tuple[Array, Array]:
    faiss.omp_set_num_threads(1)  # a setting of each thread, so it cannot be made once at start
    if allowed is None:
        distances, rows = index.search(query[None], limit)
    else:
        bitmap = np.packbits(allowed, bitorder="little")
        selector = faiss.IDSelectorBitmap(bitmap)
        distances, rows = index.search(query[None], limit, params=faiss.SearchParameters(sel=selector))
    return distances[rows >= 0], rows[rows >= 0]
