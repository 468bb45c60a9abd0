"""How much each kind of evidence counts. A preset brings a default, and each training adapts it to its index."""

import json
from functools import cache
from importlib.resources import files
from typing import Literal

import numpy as np
from pydantic import BaseModel

from geotag.arrays import Array
from geotag.models.spots import SPOT_SIGMA_M
from geotag.options import Method

Stage = Literal["first_glance", "glance", "verified", "witnessed", "proved"]
GLANCES: tuple[Stage, ...] = ("first_glance", "glance")
PlaceWeights = dict[Method, dict[str, float]]


class Calibration(BaseModel):
    places: PlaceWeights
    """For verified places."""
    stages: dict[Stage, dict[str, float]] = {}
    """The fused method's, for the stages before and after that."""
    spots: dict[str, float]
    spot_kernel_m: float = SPOT_SIGMA_M
    """Viewpoints this near each other pull the pin between them."""
    radius_factor: float
    """What a spot's spread is multiplied by to give the radius."""
    min_radius_factor: float = 1.0
    """An index's own photos lie nearer to each other than a query does, so its trials cannot go below this."""

    def weights(self, method: Method, stage: Stage) -> dict[str, float]:
        return self.stages.get(stage, self.places[method])


def read_default(name: str) -> Calibration:
    """`python -m tests.benchmarks.defaults` writes these files, and says what they were fitted on."""
    return Calibration.model_validate_json((files(__package__) / "defaults" / f"{name}.json").read_bytes())


@cache
def ordinary_photo() -> Array:
    """The mean of the second witness's vectors over ordinary uploads."""
    return np.array(json.loads((files(__package__) / "defaults" / "ordinary_photo.json").read_bytes()), np.float32)
