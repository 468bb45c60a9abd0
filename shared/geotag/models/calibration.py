"""How much each kind of evidence counts. An index learns this from itself; until it can, a default stands."""

from pydantic import BaseModel

from geotag.options import Method

PlaceWeights = dict[Method, dict[str, float]]


class Calibration(BaseModel):
    places: PlaceWeights
    spots: dict[str, float]
    radius_factor: float
    """What a spot's spread is multiplied by to give the radius."""
