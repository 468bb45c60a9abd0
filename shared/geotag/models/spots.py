"""The fine scale: where inside a place the photo was taken, and how far off that may be."""

from dataclasses import dataclass

import numpy as np

from geotag.arrays import Array
from geotag.geo import DEFAULT_ACCURACY_M
from geotag.models.logit import Evidence, Weights, probabilities

# A kernel this wide takes in the references within about 25 m.
SPOT_SIGMA_M = 15.0
# Steps of mean shift. By then the point moves less than a metre.
_CLIMBS = 3
# A mean distance would let one unlikely, far viewpoint widen every radius.
_SPREAD_QUANTILE = 0.8
# In the spread, one viewpoint counts no more than this many times all the others.
_MAX_ODDS_OF_ONE = 2


@dataclass(frozen=True)
class Viewpoints:
    """References that may have been taken where the query was, as rows of the shortlist, the nearest first."""

    rows: Array
    points: Array
    accuracies_m: Array
    evidence: Evidence

    def among(self, rows: Array) -> "Viewpoints":
        kept = np.isin(self.rows, rows)
        evidence = {name: values[kept] for name, values in self.evidence.items()}
        return Viewpoints(self.rows[kept], self.points[kept], self.accuracies_m[kept], evidence)


@dataclass(frozen=True)
class Spot:
    point: Array
    chances: Array
    """For each viewpoint, that it is the right one."""
    spread_m: float
    """The error to expect, before calibration."""
    accuracy_m: float
    """Of the references that it rests on. No radius is smaller."""


def find_spot(viewpoints: Viewpoints, weights: Weights, kernel_m: float) -> Spot:
    """The densest part of the viewpoints. Their mean could lie between two spots, where nothing matches."""
    points = viewpoints.points
    if len(points) == 1:  # as after a glance, which is how most photos end
        accuracy = float(viewpoints.accuracies_m[0])
        return Spot(points[0], np.ones(1), _least_spread_m(accuracy), accuracy)
    chances = probabilities(viewpoints.evidence, weights)
    # A rough position spreads its weight over a wider area, and so has little of it at any one spot.
    masses = chances * np.square(DEFAULT_ACCURACY_M / np.maximum(viewpoints.accuracies_m, DEFAULT_ACCURACY_M))
    masses /= masses.sum()
    point = points[(closeness(np.linalg.norm(points[:, None] - points, axis=-1), kernel_m) @ masses).argmax()]
    for _ in range(_CLIMBS):
        pull = masses * closeness(np.linalg.norm(points - point, axis=-1), kernel_m)
        point = pull @ points / pull.sum()
    accuracy = float(masses @ viewpoints.accuracies_m)
    distances = np.linalg.norm(points - point, axis=1)
    reach = float(np.quantile(distances, _SPREAD_QUANTILE, weights=_with_second_opinion(masses), method="inverted_cdf"))
    return Spot(point, chances, _least_spread_m(accuracy) + reach, accuracy)


def _least_spread_m(accuracy_m: float) -> float:
    return max(SPOT_SIGMA_M, accuracy_m / 2)


def _with_second_opinion(masses: Array) -> Array:
    """However well one reference matches, its position may be off. So the spread always reaches others too."""
    others = masses[np.arange(len(masses)) != masses.argmax()].sum()
    return np.minimum(masses, _MAX_ODDS_OF_ONE * others) if others else masses


def closeness(distances_m: Array, sigma_m: float = SPOT_SIGMA_M) -> Array:
    return np.exp(-0.5 * np.square(distances_m / sigma_m))
