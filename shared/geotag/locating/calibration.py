"""How much each kind of evidence counts. An index learns this from itself; until it can, the defaults stand."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import BaseModel

from geotag.arrays import Array
from geotag.locating.choice import BIAS, Example, fit
from geotag.locating.places import UNCONTESTED
from geotag.locating.spots import Viewpoints, closeness, find_spot
from geotag.records import FeatureModel

Method = Literal["fused", "dvem", "gvr", "visnn"]
_COVERAGE = 0.9
_FEWEST_SPOTS = 30
# Even where every trial was exact, a query that is torn between spots must get a radius that reaches them.
_LEAST_RADIUS_FACTOR = 1.0
_PLACE_PRIOR_STRENGTH = 60.0
# The paper preset has few weights to learn, and few trials to outweigh its defaults with.
_PAPER_PRIOR_STRENGTH = 10.0
_SPOT_PRIOR_STRENGTH = 60.0
# These rest on transforms fitted to an index, so no default can weigh them. They start with half the say.
_FITTED = ("whitened", "whitened_few", "whitened_share", "mmlc")
_FITTED_PRIOR = 1.5
_UNCALIBRATED_MMLC = 0.5


class Calibration(BaseModel):
    places: dict[Method, dict[str, float]]
    spots: dict[str, float]
    radius_factor: float


# The places' weights are from `python -m tests.benchmarks.defaults`, which says what they were fitted on.
DEFAULT = Calibration(
    places={
        "fused": {
            BIAS: -7.96,
            "similarity": 3.44,
            "similarity_lead": 2.73,
            "similarity_few": 2.15,
            "similarity_few_lead": 2.1,
            "similarity_uncontested": 6.39,
            "share": 3.25,
            "share_lead": 2.21,
            "likeness_few": 12.63,
            "likeness_few_lead": 2.65,
            "advantage": 6.96,
            "advantage_lead": 1.89,
            "variety": 12.25,
            "likeness_variety": 14.66,
            "dvem": 0.0,
            "dvem_lead": 1.48,
        },
        "dvem": {BIAS: -4.54, "dvem": 12.02, "dvem_lead": 7.87},
        "gvr": {BIAS: -4.67, "gvr": 9.79, "gvr_lead": 31.46},
        "visnn": {BIAS: -6.73, "similarity": 9.1, "similarity_lead": 6.92},
    },
    spots={
        "whitened": 5.0,
        "whitened_share": 10.0,
        "likeness": 20.0,
        "dvem": 10.0,
        "mmlc": 2.0,
        "claim": 10.0,
        "rarity": 5.0,
        "solitude": 0.3,
    },
    radius_factor=4.0,
)


# Likewise, with each bias lowered by 2: as fitted, one pin in ten was wrong.
_PAPER_DVEM = {BIAS: -7.37, "dvem": 0.18, "dvem_lead": 0.25, "winners_strength": 0.71, "winners_lead": 0.83}
PAPER_DEFAULT = Calibration(
    places={
        "fused": _PAPER_DVEM,
        "dvem": _PAPER_DVEM,
        "gvr": {BIAS: -8.03, "gvr": 1.14, "gvr_lead": 0.44},
        "visnn": {BIAS: -7.89, "nearest": 1.25, "nearest_lead": 0.47},
    },
    spots={"strength": 1.0},
    radius_factor=4.0,
)


def default_for(model: FeatureModel) -> Calibration:
    return PAPER_DEFAULT if model.kind == "rootsift" else DEFAULT


def fit_places(examples: Sequence[Example], default: Calibration) -> dict[Method, dict[str, float]]:
    priors = dict(default.places)
    if default is DEFAULT and examples:
        halved = {
            name: weight if name in (BIAS, UNCONTESTED) else weight / 2 for name, weight in priors["fused"].items()
        }
        priors["fused"] = halved | {name + suffix: _FITTED_PRIOR for name in _FITTED for suffix in ("", "_lead")}
    elif default is DEFAULT:  # with no trials to weigh it by, MMLC gets a small say between rivals
        priors["fused"] = priors["fused"] | {"mmlc_lead": _UNCALIBRATED_MMLC}
    if not examples:
        return priors
    # Most indexes have rivals in every trial. What little this evidence varies there must not decide its weight.
    spreads = {UNCONTESTED: 0.3}
    strength = _PLACE_PRIOR_STRENGTH if default is DEFAULT else _PAPER_PRIOR_STRENGTH
    return {method: fit(examples, prior, strength, spreads) for method, prior in priors.items()}


def fit_spots(trials: Sequence[tuple[Viewpoints, Array]], default: Calibration) -> tuple[dict[str, float], float]:
    """From viewpoints and the true points: their weights, and what a spread is multiplied by to give the radius."""
    if len(trials) < _FEWEST_SPOTS:
        return default.spots, default.radius_factor
    examples = [
        Example(viewpoints.evidence, closeness(viewpoints.points, truth) + 1e-9) for viewpoints, truth in trials
    ]
    weights = fit(examples, default.spots, _SPOT_PRIOR_STRENGTH)
    spots = [(find_spot(viewpoints, weights), truth) for viewpoints, truth in trials]
    errors = [(np.linalg.norm(spot.point - truth), spot) for spot, truth in spots]
    # No radius is below its references' accuracy, so a smaller error is covered whatever the factor.
    ratios = [error / spot.spread_m if error > spot.accuracy_m else 0 for error, spot in errors]
    # A standard error above the target, since the quantile is itself an estimate.
    level = _COVERAGE + np.sqrt(_COVERAGE * (1 - _COVERAGE) / len(ratios))
    return weights, max(_LEAST_RADIUS_FACTOR, float(np.quantile(ratios, level, method="higher")))
