"""Descriptors at two bits a dimension, and FAISS's inverted lists of them, which estimate cosines to about 0.02.

Sketches need no training, so those of segments of any age and origin can share the lists.
"""

from functools import cache

import faiss
import numpy as np

from geotag.arrays import Array, groups, random_directions

# The best four levels for a normal distribution, in standard deviations (Max, 1960).
_LEVELS = np.array([-1.510, -0.4528, 0.4528, 1.510], np.float32)


def sketch(descriptors: Array) -> Array:
    rotated = rotate(descriptors) * descriptors.shape[1] ** 0.5
    levels = np.zeros(rotated.shape, np.uint8)
    for threshold in (_LEVELS[1:] + _LEVELS[:-1]) / 2:
        levels += rotated > threshold
    packed: Array = levels[:, 0::4] | levels[:, 1::4] << 2 | levels[:, 2::4] << 4 | levels[:, 3::4] << 6
    return packed


def rotate(descriptors: Array) -> Array:
    """At random, which spreads a descriptor evenly over its dimensions."""
    return np.asarray(descriptors @ _rotation(descriptors.shape[-1]), np.float32)


@cache
def _rotation(dimension: int) -> Array:
    left, _, right = np.linalg.svd(random_directions(dimension, dimension).astype(float))
    return np.asarray(left @ right, np.float32)


class SketchLists:
    """One list for each centroid, or a single one without them."""

    def __init__(
        self, sketches: Array, rows: Array, cells: Array | None = None, centroids: Array | None = None
    ) -> None:
        faiss.omp_set_num_threads(1)  # a setting of each thread, so it cannot be made once at start
        dimension, self.size = 4 * sketches.shape[1], len(rows)
        self._quantizer = faiss.IndexScalarQuantizer(
            dimension, faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_INNER_PRODUCT
        )
        self._quantizer.add(np.zeros((1, dimension), np.float32) if centroids is None else rotate(centroids))
        # To FAISS, half a byte is a product quantizer's code for two dimensions, which it can scan in registers.
        plain = faiss.IndexIVFPQ(
            self._quantizer, dimension, self._quantizer.ntotal, dimension // 2, 4, faiss.METRIC_INNER_PRODUCT
        )
        plain.by_residual, plain.is_trained, plain.ntotal = False, True, len(rows)
        pairs = np.stack([np.tile(_LEVELS, 4), np.repeat(_LEVELS, 4)], 1) / np.float32(dimension**0.5)
        faiss.copy_array_to_vector(np.tile(pairs.ravel(), dimension // 2), plain.pq.centroids)
        for cell, members in enumerate([np.arange(len(rows))] if cells is None else groups(cells)):
            ids, codes = rows[members].astype(np.int64), sketches[members]
            plain.invlists.add_entries(cell, len(ids), faiss.swig_ptr(ids), faiss.swig_ptr(codes))
        self._index = faiss.IndexIVFPQFastScan(plain)
        # It has its own copy of the lists, and would keep the first alive only for a debugging mode.
        self._index.orig_invlists, self._index.referenced_objects = None, []

    def search(self, rotated: Array, count: int, share: float = 1, bitmap: Array | None = None) -> tuple[Array, Array]:
        """Estimated cosines and their rows, from the nearest `share` of the lists, or more if those hold too few."""
        faiss.omp_set_num_threads(1)
        selector = None if bitmap is None else faiss.IDSelectorBitmap(bitmap)
        probes = max(1, round(share * self._index.nlist))
        while True:
            parameters = faiss.SearchParametersIVF(nprobe=probes, sel=selector)
            estimates, rows = self._index.search(rotated[None], count, params=parameters)
            if (rows >= 0).all() or probes >= self._index.nlist:
                return estimates[rows >= 0], rows[rows >= 0]
            probes *= 2
