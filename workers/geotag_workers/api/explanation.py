"""What the page shows beside a result."""

import base64
import io

import numpy as np
from pydantic import BaseModel, Field

from geotag.cities import city_positions
from geotag.geo import to_degrees
from geotag.index.catalogue import Catalogue
from geotag.locating.explaining import explain
from geotag.locating.pipeline import Examination
from geotag.results import Result


class Standpoint(BaseModel):
    id: str
    lat: float
    lon: float


class Explanation(BaseModel):
    result: Result
    picture: str | None = Field(None, description="A JPEG in base64: the matched regions beside the references.")
    references: list[Standpoint] = Field([], description="Where the best guess's matching photos were taken.")


def explanation_of(examination: Examination, catalogue: Catalogue) -> Explanation:
    explanation, estimate = Explanation(result=examination.result), examination.attempt and examination.attempt.estimate
    if estimate and estimate.places and (picture := explain(examination, catalogue)):
        picture.save(file := io.BytesIO(), "JPEG", quality=88)
        explanation.picture, hits = base64.b64encode(file.getvalue()).decode(), estimate.verification.shortlist.hits
        for row in estimate.places.members[estimate.best]:
            lat, lon = to_degrees(hits.points[row])
            explanation.references.append(Standpoint(id=hits.details(row).id, lat=lat, lon=lon))
    return explanation


def world_map() -> bytes:
    """The world's cities as dots, in degrees."""
    dots = "".join(f"M{lon:g} {-lat:g}h0" for lat, lon in np.unique(city_positions().round(), axis=0))
    path = f'<path d="{dots}" stroke="#9aa7b4" stroke-width=".9" stroke-linecap="round"/>'
    return f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="-180 -90 360 180">{path}</svg>'.encode()
