"""The finest answer that we are sure of: the known position, else a pin from pixels or time."""

from typing import TYPE_CHECKING, Literal

from geotag.cities import nearest_city
from geotag.geo import Position, metres, to_points
from geotag.locating.decision import Estimate
from geotag.options import PLACE_M
from geotag.results import Candidate, Location, Result

if TYPE_CHECKING:
    from geotag.timeline.path import Fix


def answer(id: str, known: Position | None, estimate: Estimate | None, fix: "Fix | None", threshold: float) -> Result:
    result = Result(id=id, status="unlocated")
    if estimate:
        result.confidence, result.candidates = estimate.confidence, estimate.candidates
    if estimate and estimate.candidates and estimate.confidence >= threshold:
        best = estimate.candidates[0]
        result.status, result.source, result.landmark = "located", "visual", estimate.landmark
        result.location = Location(lat=best.lat, lon=best.lon, radius_m=estimate.radius_m)
    if known:
        _replace_pin(result, known, "exif", 1.0)
    elif fix and fix.confidence >= threshold and not _outdoes(result, fix):
        _replace_pin(result, fix.position, "time", round(fix.confidence, 5))
    if result.location:
        result.place = nearest_city(Position(result.location.lat, result.location.lon))
    return result


def distance_m(guess: Candidate, position: Location | Position) -> float:
    return float(metres(to_points(guess.lat, guess.lon), to_points(position.lat, position.lon)))


def agrees(guess: Candidate, position: Location | Position) -> bool:
    """Whether the two can be one place."""
    return distance_m(guess, position) <= PLACE_M + position.radius_m


def _outdoes(visual: Result, fix: "Fix") -> bool:
    """Where both agree on the place, a visual pin must be sharper, and fit what time says of the spot."""
    if visual.location is None:
        return False
    guess, radius_m, timed = visual.candidates[0], visual.location.radius_m, fix.position
    if not agrees(guess, timed):
        return visual.confidence >= fix.confidence
    return radius_m < timed.radius_m and distance_m(guess, timed) <= radius_m + timed.radius_m


def _replace_pin(result: Result, position: Position, source: Literal["exif", "time"], confidence: float) -> None:
    """A visual pin's landmark stays where it lies at this position."""
    if result.location and not agrees(result.candidates[0], position):
        result.landmark = None
    result.status, result.source, result.confidence = "located", source, confidence
    result.location = Location(lat=round(position.lat, 7), lon=round(position.lon, 7), radius_m=position.radius_m)
