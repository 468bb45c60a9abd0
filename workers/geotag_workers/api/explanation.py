"""What the page shows beside a result. References' pictures leave the index only in here, as a photo's evidence."""

import io

from PIL import Image
from pydantic import BaseModel, Field

from geotag.cities import nearest_city
from geotag.geo import Position, to_degrees
from geotag.index.catalogue import Catalogue
from geotag.locating.answering import agrees, distance_m
from geotag.locating.decision import Estimate
from geotag.locating.explaining import jpeg_base64, mark_matches
from geotag.locating.pipeline import Examination
from geotag.results import Candidate, NearestCity, Result

_PICTURE_PIXELS = 640
# Twice the size at which the page shows them, for dense screens.
_THUMBNAIL_PIXELS = 320
# They fill a grid of two by two beside the photo.
_REFERENCES_PICTURED = 4


class Standpoint(BaseModel):
    id: str
    lat: float
    lon: float


class Guess(BaseModel):
    rejected: bool = Field(description="It is below the threshold, or lies elsewhere than the answer.")
    place: NearestCity | None
    distance_m: float | None = Field(description="From the answer's position, where there is one.")
    pictures: list[str] = Field(description="JPEGs in base64 of its best references.")


class Explanation(BaseModel):
    result: Result
    threshold: float = Field(description="The confidence from which a guess becomes a pin.")
    preview: str | None = Field(None, description="A small JPEG of the photo in base64, whatever its own format.")
    picture: str | None = Field(None, description="A JPEG in base64: the photo, with its matched regions marked.")
    references: list[Standpoint] = Field([], description="Where the best guess's matching photos were taken.")
    guesses: list[Guess] = Field([], description="One for each of the result's candidates, in their order.")


def explanation_of(examination: Examination, catalogue: Catalogue, threshold: float) -> Explanation:
    result, attempt = examination.result, examination.attempt
    explanation = Explanation(result=result, threshold=threshold)
    if pixels := attempt.pixels if attempt else examination.pixels:
        explanation.preview = jpeg_base64(pixels, _THUMBNAIL_PIXELS)
    if attempt and result.candidates:
        explanation.picture = jpeg_base64(mark_matches(attempt), _PICTURE_PIXELS)
        explanation.references = _standpoints(attempt.estimate)
        explanation.guesses = [_guess(candidate, result, catalogue, threshold) for candidate in result.candidates]
    return explanation


def _standpoints(estimate: Estimate) -> list[Standpoint]:
    assert estimate.places
    hits, standpoints = estimate.verification.shortlist.hits, []
    for row in estimate.places.members[estimate.best]:
        lat, lon = to_degrees(hits.points[row])
        standpoints.append(Standpoint(id=hits.details(row).id, lat=lat, lon=lon))
    return standpoints


def _guess(candidate: Candidate, result: Result, catalogue: Catalogue, threshold: float) -> Guess:
    location, is_best = result.location, candidate is result.candidates[0]
    ids = candidate.references[: _REFERENCES_PICTURED if is_best else 1]
    renditions = filter(None, (catalogue.rendition(id, result.index_version) for id in ids))
    return Guess(
        rejected=not (is_best and location and candidate.confidence >= threshold and agrees(candidate, location)),
        place=nearest_city(Position(candidate.lat, candidate.lon)),
        distance_m=round(distance_m(candidate, location), 1) if location else None,
        pictures=[jpeg_base64(Image.open(io.BytesIO(rendition)), _THUMBNAIL_PIXELS) for rendition in renditions],
    )
