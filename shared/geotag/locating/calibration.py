"""How much each kind of evidence counts. An index learns this from itself; until it can, the defaults stand."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import BaseModel

from geotag.arrays import Array
from geotag.locating.choice import BIAS, Example, fit
from geotag.locating.spots import Viewpoints, closeness, find_spot

Method = Literal["fused", "dvem", "gvr", "visnn"]
_COVERAGE = 0.9
_FEWEST_SPOTS = 30
_PLACE_PRIOR_STRENGTH = 3.0
_SPOT_PRIOR_STRENGTH = 4.0
# These rest on transforms fitted to an index, so no default can weigh them.
_FITTED = ("whitened", "whitened_few", "whitened_share", "mmlc")


class Calibration(BaseModel):
    places: dict[Method, dict[str, float]]
    spots: dict[str, float]
    radius_factor: float


# From `python -m tests.benchmarks.defaults`, which says what they were fitted on.
DEFAULT = Calibration(
    places={
        "fused": {BIAS: -10.0} | {n + s: 2.0 for n in "similarity similarity_few share likeness likeness_few dvem".split() for s in ("", "_lead")},
        "dvem": {BIAS: -5.0, "dvem": 5.0, "dvem_lead": 5.0},
        "gvr": {BIAS: -5.0, "gvr": 5.0, "gvr_lead": 5.0},
        "visnn": {BIAS: -10.0, "similarity": 10.0, "similarity_lead": 10.0},
    },
    spots={"whitened": 5.0, "whitened_share": 10.0, "likeness": 20.0, "dvem": 10.0, "mmlc": 2.0},
    radius_factor=4.0,
)


def fit_places(examples: Sequence[Example]) -> dict[Method, dict[str, float]]:
    fitted = {name + suffix: 0.0 for name in _FITTED for suffix in ("", "_lead")} | {"has_class": 0.0}
    priors = DEFAULT.places | {"fused": DEFAULT.places["fused"] | fitted}
    return {method: fit(examples, prior, _PLACE_PRIOR_STRENGTH, ["has_class"]) for method, prior in priors.items()}


def fit_spots(trials: Sequence[tuple[Viewpoints, Array]]) -> tuple[dict[str, float], float]:
    """From viewpoints and the true points: their weights, and what a spread is multiplied by to give the radius."""
    if len(trials) < _FEWEST_SPOTS:
        return DEFAULT.spots, DEFAULT.radius_factor
    examples = [Example(viewpoints.evidence, closeness(viewpoints.points, truth) + 1e-9) for viewpoints, truth in trials]
    weights = fit(examples, DEFAULT.spots, _SPOT_PRIOR_STRENGTH)
    spots = [(find_spot(viewpoints, weights), truth) for viewpoints, truth in trials]
    ratios = [np.linalg.norm(spot.point - truth) / spot.spread_m for spot, truth in spots]
    # A standard error above the target, since the quantile is itself an estimate.
    level = _COVERAGE + np.sqrt(_COVERAGE * (1 - _COVERAGE) / len(ratios))
    return weights, float(np.quantile(ratios, level, method="higher"))
