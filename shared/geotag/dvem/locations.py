"""Location extraction: going down the ranked photos, each joins the nearest location within reach or starts one."""

import numpy as np

from geotag.arrays import Array, compiled


@compiled
def candidate_locations(points: Array, reach_m: float) -> tuple[Array, Array]:
    """For (n, 3) points in rank order: each one's location, and the (locations, 3) centroids."""
    labels = np.empty(len(points), np.int64)
    centroids, sizes, count = np.zeros_like(points), np.zeros(len(points)), 0
    for i in range(len(points)):
        label, least = count, reach_m**2
        for location in range(count):
            squared = 0.0
            for axis in range(3):
                squared += (centroids[location, axis] - points[i, axis]) ** 2
            if squared < least:
                label, least = location, squared
        count += label == count
        labels[i] = label
        sizes[label] += 1
        centroids[label] += (points[i] - centroids[label]) / sizes[label]
    return labels, centroids[:count]
