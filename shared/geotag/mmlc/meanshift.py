"""Peaks in the density of photos, by mean shift with a flat kernel."""

import numpy as np
import scipy

from geotag.arrays import Array

# Points are pooled in cells of this share of the bandwidth, which bounds the work however dense a place is.
_CELL = 0.25
_MAX_STEPS = 50
_SETTLED_M = 1.0
_SEEDS_AT_ONCE = 20_000


def mean_shift(points: Array, bandwidth_m: float) -> tuple[Array, Array]:
    """For (n, 3) points: the peak that each climbs to, and the (peaks, 3) centres, densest first."""
    if not len(points):
        return np.zeros(0, np.int64), np.zeros((0, 3))
    _, cell_of, masses = np.unique(points // (_CELL * bandwidth_m), axis=0, return_inverse=True, return_counts=True)
    cells = _sums(points, cell_of, len(masses)) / masses[:, None]
    tree = scipy.spatial.KDTree(cells)
    modes, densities = cells.copy(), masses.astype(float)
    for start in range(0, len(cells), _SEEDS_AT_ONCE):
        moving = np.arange(start, min(start + _SEEDS_AT_ONCE, len(cells)))
        for _ in range(_MAX_STEPS):
            near = scipy.spatial.KDTree(modes[moving]).sparse_distance_matrix(tree, bandwidth_m, output_type="ndarray")
            seed, weight = near["i"], masses[near["j"]]
            densities[moving] = np.bincount(seed, weight, len(moving))
            shifted = _sums(cells[near["j"]] * weight[:, None], seed, len(moving)) / densities[moving, None]
            moved = np.linalg.norm(shifted - modes[moving], axis=1) > _SETTLED_M
            modes[moving] = shifted
            if not len(moving := moving[moved]):
                break
    peak_of, peaks = _join_modes(modes, densities, bandwidth_m)
    return peak_of[cell_of], peaks


def _join_modes(modes: Array, densities: Array, bandwidth_m: float) -> tuple[Array, Array]:
    """Densest first, each mode that is still free takes the free ones within the bandwidth."""
    tree = scipy.spatial.KDTree(modes)
    alone = tree.query(modes, k=2, distance_upper_bound=bandwidth_m)[0][:, 1] == np.inf
    peak_of, peaks = np.full(len(modes), -1), list[int]()
    for mode in np.argsort(-densities, kind="stable").tolist():
        if peak_of[mode] < 0:
            near = np.array([mode] if alone[mode] else tree.query_ball_point(modes[mode], bandwidth_m))
            peak_of[near[peak_of[near] < 0]] = len(peaks)
            peaks.append(mode)
    return peak_of, modes[peaks]


def _sums(points: Array, labels: Array, count: int) -> Array:
    return np.stack([np.bincount(labels, axis, count) for axis in points.T], axis=1)
