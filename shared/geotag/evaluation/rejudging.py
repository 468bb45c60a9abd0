"""A finished run's answers at another threshold."""

from geotag.cities import nearest_city
from geotag.errors import SetupError
from geotag.evaluation.runs import EvaluatedResult
from geotag.geo import Position
from geotag.results import Location


def at_threshold(query: EvaluatedResult, threshold: float) -> EvaluatedResult:
    """Its confidence stays. Locating the photo again might change that, since the threshold steers the cascade."""
    query, setup, pin = query.model_copy(deep=True), query.evaluation.setup, query.evaluation.pin
    if query.status == "failed":
        return query
    if setup is None:
        raise SetupError("bad_run", "this run records too little for --threshold; evaluate or replay its photos again")
    query.evaluation.setup = setup.model_copy(update={"threshold": threshold})
    if pin is None or query.confidence < threshold:
        query.status, query.source, query.location, query.landmark, query.place = "unlocated", None, None, None, None
    elif query.location is None:
        best = query.candidates[0]
        query.status, query.source, query.landmark = "located", "visual", pin.landmark
        query.location = Location(lat=best.lat, lon=best.lon, radius_m=pin.radius_m)
        query.place = nearest_city(Position(best.lat, best.lon))
    query.region = None if query.location else query.evaluation.region
    return query
