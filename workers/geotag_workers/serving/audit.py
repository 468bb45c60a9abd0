"""Live accuracy: locating an upload that has GPS a second time, blind, and counting how that went."""

from geotag.evaluation.blind import run_blind
from geotag.geo import Position, metres, to_points
from geotag.locating.geotagger import Geotagger
from geotag.locating.pipeline import Request
from geotag.options import PLACE_M
from geotag_workers.observability import metrics


def audit(geotagger: Geotagger, request: Request, truth: Position) -> None:
    """The request must carry no hint, which its sender may have taken from the very GPS that is hidden."""
    pin = run_blind(geotagger.pipeline(), request).result.location
    if pin is None:
        metrics.AUDITS.labels("unlocated").inc()
        return
    error_m = float(metres(to_points(pin.lat, pin.lon), truth.point))
    metrics.AUDITS.labels("right" if error_m < PLACE_M else "wrong").inc()
    metrics.AUDIT_ERROR.observe(error_m)
