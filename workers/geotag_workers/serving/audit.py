"""Live accuracy: locating an upload that has GPS a second time, blind, and counting how that went."""

import math
from dataclasses import replace

from geotag.evaluation.blind import run_blind
from geotag.geo import Position, metres, to_points
from geotag.locating.geotagger import Geotagger
from geotag.locating.pipeline import Request
from geotag.options import PLACE_M
from geotag_workers.observability import metrics


def audit(geotagger: Geotagger, request: Request, truth: Position) -> None:
    """The request must carry no hint, which its sender may have taken from the very GPS that is hidden."""
    result = run_blind(replace(geotagger.pipeline(), uses_time=False), request).result
    error_m = math.inf
    if result.candidates:
        best = result.candidates[0]
        error_m = float(metres(to_points(best.lat, best.lon), truth.point))
        band = max(band for band in metrics.CONFIDENCE_BANDS if float(band) <= best.confidence)
        metrics.AUDIT_GUESSES.labels(band).inc()
        metrics.AUDIT_PROMISED.labels(band).inc(best.confidence)
        metrics.AUDIT_OBSERVED.labels(band).inc(error_m < PLACE_M)
    if result.location is None:
        metrics.AUDITS.labels("unlocated").inc()
        return
    metrics.AUDITS.labels("right" if error_m < PLACE_M else "wrong").inc()
    metrics.AUDIT_ERROR.observe(error_m)
