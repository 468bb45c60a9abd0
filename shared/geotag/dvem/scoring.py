"""Element clouds, geo-distinctiveness and matching per region: Eq. 1 to 4."""

from dataclasses import dataclass

import numpy as np

from geotag.arrays import Array, compiled


@dataclass(frozen=True)
class Parameters:
    """The defaults are the paper's for the whole globe, but for b and the smoothing."""

    a: int = 0
    """Regions along the shorter side that share a geo-distinctiveness. With 0, each element is its own."""
    b: int = 12
    """Regions along the shorter side that each count once. The paper's 30 is finer than our patches."""
    delta: float = 5.0
    theta: int = 6
    min_score: int = 4
    smoothed: bool = True
    """As printed, Eq. 3 scores a lone location 0. Smoothed, it is log(1 + |G|/n) / log(1 + |G|)."""


PAPER = Parameters(b=30, min_score=1, smoothed=False)


def element_clouds(scores: Array, locations: Array, count: int, parameters: Parameters) -> Array:
    """Eq. 1 and 2, keeping of each cloud what Eq. 4 uses: an element's strongest weight at each location.

    `scores` is (photos, elements), the IniScore of each query element in each photo. Gives (count, elements).
    """
    weights = np.where(scores >= parameters.min_score, -np.expm1(-np.square(scores / parameters.delta)), 0)
    return _strongest(weights, locations, count)


def geo_distinctiveness(clouds: Array, regions: Array, parameters: Parameters) -> Array:
    """Eq. 3 for each element, from the number of locations that match anything in its region."""
    matching = (_strongest(clouds.T, regions, regions.max() + 1) > 0).sum(axis=1)[regions]
    ratio = len(clouds) / np.maximum(matching, 1)
    weights = np.log1p(ratio) / np.log1p(len(clouds)) if parameters.smoothed else np.log(ratio)
    return np.where(matching < parameters.theta, weights, 0)


def location_scores(clouds: Array, points: Array, size: tuple[float, float], parameters: Parameters) -> Array:
    """Eq. 4: in each region only a location's strongest element counts, by the square of its distinctiveness."""
    distinctiveness = geo_distinctiveness(clouds, regions_of(points, size, parameters.a), parameters)
    regions = regions_of(points, size, parameters.b)
    count = regions.max() + 1
    is_strongest = _strongest(clouds.T, regions, count)[regions] == clouds.T
    contributions = np.where(is_strongest, clouds.T * np.square(distinctiveness)[:, None], 0)
    scores: Array = _strongest(contributions, regions, count).sum(axis=0)
    return scores


def regions_of(points: Array, size: tuple[float, float], divisions: int) -> Array:
    """The square region of each of (n, 2) points in a picture of this width and height."""
    if divisions == 0:
        return np.arange(len(points))
    side = min(size) / divisions
    cells = (points // side).astype(np.int64)
    regions: Array = cells[:, 1] * (int(size[0] // side) + 1) + cells[:, 0]
    return regions


@compiled
def _strongest(values: Array, labels: Array, count: int) -> Array:
    """Column by column, the largest of the rows that share a label."""
    strongest = np.zeros((count, values.shape[1]))
    for row in range(len(values)):
        for column in range(values.shape[1]):
            strongest[labels[row], column] = max(strongest[labels[row], column], values[row, column])
    return strongest
