"""Which landmark a reference belongs to, also one that arrived after the training."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from geotag.arrays import Array
from geotag.index.search import Hits
from geotag.mmlc.labelling import BANDWIDTH_M, PRECISE_M

# A position rougher than this cannot put a query within 1 km. Unless its tags place it, the photo is no evidence.
USABLE_M = 500.0
_REACH_M = 2 * BANDWIDTH_M
# Any move of a metre changes a point's product with this.
_MIXING = np.array([1.0, np.e, np.pi])


@dataclass(frozen=True)
class Landmarks:
    centres: Array
    labels: list[str | None]
    placed_keys: Array
    """Sorted: the photos whose tags or given name chose their landmark, where their position would not."""
    placed_at: Array
    misplaced: Array = field(default_factory=lambda: np.zeros(0, np.uint64))
    """The `position_marks` of the photos whose position contradicts their matches."""

    @classmethod
    def none(cls) -> "Landmarks":
        return cls(np.zeros((0, 3)), [], np.zeros(0, "S16"), np.zeros(0, np.int64))

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.centres)

    def of(self, keys: Array, points: Array, accuracies_m: Array) -> Array:
        """Each photo's landmark, or −1."""
        distances, nearest = self._tree.query(points, distance_upper_bound=_REACH_M)
        found = np.where(np.isfinite(distances) & (accuracies_m <= PRECISE_M), nearest, -1)
        if len(self.placed_keys):
            at = np.searchsorted(self.placed_keys, keys).clip(max=len(self.placed_keys) - 1)
            # An update may have moved the photo since.
            still_near = (
                np.linalg.norm(self.centres[self.placed_at[at]] - points, axis=1) <= 2 * accuracies_m + _REACH_M
            )
            found = np.where((self.placed_keys[at] == keys) & still_near, self.placed_at[at], found)
        return found

    def is_misplaced(self, keys: Array, points: Array) -> Array:
        if not len(self.misplaced):
            return np.zeros(len(keys), bool)
        return np.isin(position_marks(keys, points), self.misplaced)

    def positions(self, keys: Array, points: Array, accuracies_m: Array) -> tuple[Array, Array, Array, Array]:
        """Points and accuracies with coarse photos at their landmark's centre; which can place a query; landmarks."""
        landmarks, points, accuracies_m = self.of(keys, points, accuracies_m), points.copy(), accuracies_m.copy()
        coarse = (landmarks >= 0) & (accuracies_m > PRECISE_M)
        is_misplaced = self.is_misplaced(keys, points)
        points[coarse], accuracies_m[coarse] = self.centres[landmarks[coarse]], BANDWIDTH_M
        return points, accuracies_m, (accuracies_m <= USABLE_M) & ~is_misplaced, landmarks

    def usable_hits(self, hits: Hits) -> tuple[Hits, Array]:
        """The hits that can place a query, and their landmarks."""
        points, accuracies_m, usable, landmarks = self.positions(hits.keys, hits.points, hits.accuracies_m)
        return replace(hits, points=points, accuracies_m=accuracies_m).take(usable), landmarks[usable]


def position_marks(keys: Array, points: Array) -> Array:
    """A number for each photo at its position. It ceases to apply when an update moves the photo."""
    first_bytes = np.ascontiguousarray(keys).view("<u8")[::2]
    marks: Array = first_bytes ^ np.einsum("nd,d->n", points, _MIXING).astype(np.int64).astype(np.uint64)
    return marks
