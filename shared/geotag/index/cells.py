"""The cells of a shard's inverted index, which all its large segments share.

Comparing every row with every centroid would take most of a minute for a million. So a segment's writer clusters its
rows, and a shard compares each row only with the centroids that lie near its cluster. No centroid is ever stored, so
none outlives an erased photo in the store, or grows stale there.
"""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Protocol

import faiss
import numpy as np

from geotag.arrays import Array, groups, unit
from geotag.index.columns import from_half

_MAX_CLUSTERS = 1024
_MIN_ROWS_A_CLUSTER = 16
_TRAINING_CLUSTERS_A_CELL = 4
_MIN_CELLS_TRIED = 16
_SHARE_OF_CELLS_TRIED = 1 / 128
# Enough for quick matrix products, and few enough to stay in the processor's cache.
_CLUSTERS_AT_ONCE = 128


class Clustered(Protocol):
    descriptors: Array
    clusters: Array


def cluster(descriptors: Array) -> Array:
    """The number of each row's cluster."""
    count = min(_MAX_CLUSTERS, math.ceil(len(descriptors) / _MIN_ROWS_A_CLUSTER))
    kmeans = _kmeans(descriptors, count, iterations=4)
    return np.asarray(kmeans.assign(descriptors)[1])


def train_centroids(segments: Sequence[Clustered]) -> Array:
    count = round(2 * math.sqrt(sum(len(segment.clusters) for segment in segments)))
    clusters = [(segment, rows) for segment in segments for rows in _members(segment)]
    step = max(1, len(clusters) // (count * _TRAINING_CLUSTERS_A_CELL))
    means = unit(np.array([_sum(from_half(segment.descriptors[rows])) for segment, rows in clusters[::step]]))
    return np.asarray(_kmeans(means, min(count, len(means)), iterations=1).centroids)


def assign_cells(segment: Clustered, centroids: Array) -> Array:
    cells, clusters = np.zeros(len(segment.clusters), np.int16), _members(segment)
    tried = min(max(_MIN_CELLS_TRIED, round(_SHARE_OF_CELLS_TRIED * len(centroids))), len(centroids))
    for first in range(0, len(clusters), _CLUSTERS_AT_ONCE):
        batch = clusters[first : first + _CLUSTERS_AT_ONCE]
        joined = from_half(segment.descriptors[np.concatenate(batch)])
        blocks = [joined[start:end] for start, end in pairwise(accumulate(map(len, batch), initial=0))]
        similarities = np.array([_sum(block) for block in blocks]) @ centroids.T
        for rows, block, near in zip(batch, blocks, np.argpartition(similarities, -tried)[:, -tried:], strict=True):
            cells[rows] = near[(block @ centroids[near].T).argmax(axis=1)]
    return cells


def _members(segment: Clustered) -> list[Array]:
    return [rows for rows in groups(segment.clusters.copy()) if len(rows)]


def _sum(block: Array) -> Array:
    """BLAS is several times as quick as `sum`."""
    return np.ones(len(block), np.float32) @ block


def _kmeans(points: Array, count: int, iterations: int) -> faiss.Kmeans:
    faiss.omp_set_num_threads(1)
    sampling = {"min_points_per_centroid": 1, "max_points_per_centroid": len(points)}
    kmeans = faiss.Kmeans(points.shape[1], count, niter=iterations, spherical=True, **sampling)
    kmeans.train(points)
    return kmeans
