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
_PLACE_PRIOR_STRENGTH = 60.0
_SPOT_PRIOR_STRENGTH = 60.0
# These rest on transforms fitted to an index, so no default can weigh them. They start with half the say.
_FITTED = ("whitened", "whitened_few", "whitened_share", "mmlc")
_FITTED_PRIOR = 1.5
_UNCALIBRATED_MMLC = 0.5


class Calibration(BaseModel):
    places: dict[Method, dict[str, float]]
    spots: dict[str, float]
    radius_factor: float


# From `python -m tests.benchmarks.defaults`, which says what they were fitted on.
DEFAULT = Calibration(
    places={
        "fused": {
            BIAS: -7.63,
            "similarity": 4.6,
            "similarity_lead": 4.07,
            "similarity_few": 0.71,
            "similarity_few_lead": 0.91,
            "similarity_uncontested": 7.6,
            "share": 2.78,
            "share_lead": 2.38,
            "likeness": 0.0,
            "likeness_lead": 0.0,
            "likeness_few": 12.3,
            "likeness_few_lead": 0.0,
            "dvem": 0.0,
            "dvem_lead": 2.38,
        },
        "dvem": {BIAS: -4.53, "dvem": 11.82, "dvem_lead": 7.81},
        "gvr": {BIAS: -4.74, "gvr": 10.09, "gvr_lead": 29.89},
        "visnn": {BIAS: -6.77, "similarity": 9.12, "similarity_lead": 7.08},
    },
    spots={"whitened": 5.0, "whitened_share": 10.0, "likeness": 20.0, "dvem": 10.0, "mmlc": 2.0},
    radius_factor=4.0,
)


_PAPER_DVEM = {BIAS: -9.0, "dvem": 0.5, "dvem_lead": 1.0, "winners_strength": 0.7}
PAPER_DEFAULT = Calibration(
    places={
        "fused": _PAPER_DVEM,
        "dvem": _PAPER_DVEM,
        "gvr": {BIAS: -8.0, "gvr": 1.0, "gvr_lead": 1.0},
        "visnn": {BIAS: -8.0, "nearest": 1.0, "nearest_lead": 1.0},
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
    return {method: fit(examples, prior, _PLACE_PRIOR_STRENGTH, spreads) for method, prior in priors.items()}


def fit_spots(trials: Sequence[tuple[Viewpoints, Array]], default: Calibration) -> tuple[dict[str, float], float]:
    """From viewpoints and the true points: their weights, and what a spread is multiplied by to give the radius."""
    if len(trials) < _FEWEST_SPOTS:
        return default.spots, default.radius_factor
    examples = [
        Example(viewpoints.evidence, closeness(viewpoints.points, truth) + 1e-9) for viewpoints, truth in trials
    ]
    weights = fit(examples, default.spots, _SPOT_PRIOR_STRENGTH)
    spots = [(find_spot(viewpoints, weights), truth) for viewpoints, truth in trials]
    ratios = [np.linalg.norm(spot.point - truth) / spot.spread_m for spot, truth in spots]
    # A standard error above the target, since the quantile is itself an estimate.
    level = _COVERAGE + np.sqrt(_COVERAGE * (1 - _COVERAGE) / len(ratios))
    return weights, float(np.quantile(ratios, level, method="higher"))
