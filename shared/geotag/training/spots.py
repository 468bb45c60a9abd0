"""Fitting the spot's weights and the radius to trials whose true positions are known."""

from collections.abc import Sequence

import numpy as np

from geotag.arrays import Array
from geotag.models.calibration import Calibration
from geotag.models.logit import Example, fit
from geotag.models.spots import Viewpoints, closeness, find_spot

# The share of pins whose radius is to hold the truth.
_COVERAGE = 0.9
# With fewer, the quantile that gives the radius would rest on two trials.
_MIN_TRIALS = 30
# Even where every trial was exact, a query that is torn between spots must get a radius that reaches them.
_MIN_RADIUS_FACTOR = 1.0
# The defaults count as much as about this many trials.
_PRIOR_STRENGTH = 60.0


def fit_spots(trials: Sequence[tuple[Viewpoints, Array]], default: Calibration) -> tuple[dict[str, float], float]:
    """From viewpoints and the true points: their weights, and what a spread is multiplied by to give the radius."""
    if len(trials) < _MIN_TRIALS:
        return default.spots, default.radius_factor
    examples = [
        Example(viewpoints.evidence, closeness(viewpoints.points, truth) + 1e-9) for viewpoints, truth in trials
    ]
    weights = fit(examples, default.spots, _PRIOR_STRENGTH)
    spots = [(find_spot(viewpoints, weights), truth) for viewpoints, truth in trials]
    errors = [(np.linalg.norm(spot.point - truth), spot) for spot, truth in spots]
    # No radius is below its references' accuracy, so a smaller error is covered whatever the factor.
    ratios = [error / spot.spread_m if error > spot.accuracy_m else 0 for error, spot in errors]
    # A standard error above the target, since the quantile is itself an estimate.
    level = _COVERAGE + np.sqrt(_COVERAGE * (1 - _COVERAGE) / len(ratios))
    return weights, max(_MIN_RADIUS_FACTOR, float(np.quantile(ratios, level, method="higher")))
