"""Fitting a calibration's parts to trials whose answers are known."""

from collections.abc import Sequence

import numpy as np

from geotag.arrays import Array
from geotag.models.calibration import Calibration
from geotag.models.logit import BIAS, Example, Weights, fit
from geotag.models.spots import Viewpoints, closeness, find_spot

# The share of pins whose radius is to hold the truth.
_COVERAGE = 0.9
# With fewer, the quantile that gives the radius would rest on two trials.
_MIN_TRIALS = 30
# The defaults count as much as about this many trials.
_PRIOR_STRENGTH = 60.0
# In log odds. At the largest, hardly any photo gets a pin.
_MAX_SHIFT = 10.0
_SHIFT_STEP = 0.05
# A log likelihood this far below the best lies two standard errors from it.
_BEYOND_DOUBT = 2.0


SpotExample = tuple[Viewpoints, Array]
"""Viewpoints, and the true point."""


def spot_examples(trials: Sequence[SpotExample]) -> list[Example]:
    return [
        Example(viewpoints.evidence, closeness(np.linalg.norm(viewpoints.points - truth, axis=1)) + 1e-9)
        for viewpoints, truth in trials
    ]


def fit_spots(trials: Sequence[SpotExample], prior: Weights) -> dict[str, float]:
    return fit(spot_examples(trials), prior, _PRIOR_STRENGTH) if len(trials) >= _MIN_TRIALS else dict(prior)


def fit_radius(trials: Sequence[SpotExample], calibration: Calibration) -> float:
    """What a spread must be multiplied by for the radius to hold the truth as often as it promises."""
    if len(trials) < _MIN_TRIALS:
        return calibration.radius_factor
    spots = [(find_spot(each, calibration.spots, calibration.spot_kernel_m), truth) for each, truth in trials]
    errors = [(np.linalg.norm(spot.point - truth), spot) for spot, truth in spots]
    # No radius is below its references' accuracy, so a smaller error is covered whatever the factor.
    ratios = [error / spot.spread_m if error > spot.accuracy_m else 0 for error, spot in errors]
    # A standard error above the target, since the quantile is itself an estimate.
    level = _COVERAGE + np.sqrt(_COVERAGE * (1 - _COVERAGE) / len(ratios))
    return max(calibration.min_radius_factor, float(np.quantile(ratios, level, method="higher")))


def excess_bias(weights: Weights, examples: Sequence[Example]) -> float:
    """By how much the examples show beyond doubt that the bias is too high."""
    shifts = np.arange(0, -_MAX_SHIFT, -_SHIFT_STEP)
    losses = np.zeros(len(shifts))
    for example in examples:
        losses += example.weight * example.loss_by_shift(weights, shifts)
    return -float(shifts[np.argmax(losses <= losses.min() + _BEYOND_DOUBT)])


def lowered(weights: Weights, excess: float) -> dict[str, float]:
    return {**weights, BIAS: weights[BIAS] - excess}
