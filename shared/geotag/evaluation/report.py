"""A run as one HTML file, which has no script and loads nothing."""

import io
from collections.abc import Sequence
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from geotag.arrays import Array
from geotag.cities import city_positions
from geotag.evaluation.figures import RADII_M, Answers, scorable
from geotag.evaluation.runs import EvaluatedResult, thumbnail
from geotag.geo import to_degrees, to_points
from geotag.index.catalogue import Catalogue

_MAX_MISTAKES, _REFERENCES_SHOWN, _MAX_PINS = 12, 3, 3000
_MAP_SIZE = np.array([1000, 480])
_METRES_A_DEGREE = 111_195


def render_report(whole_run: Sequence[EvaluatedResult], figures: dict[str, Any], catalogue: Catalogue | None) -> str:
    run = scorable(whole_run)
    errors = Answers.of(run).errors_m[:, 0]
    is_right = errors < figures["radius_m"]
    wrong = [
        (query, error)
        for query, error, right in zip(run, errors, is_right, strict=True)
        if query.candidates and not right
    ]
    worst = sorted(wrong, key=lambda mistake: -mistake[0].confidence)[:_MAX_MISTAKES]
    templates = jinja2.Environment(loader=jinja2.PackageLoader("geotag.evaluation", "."), autoescape=True)
    templates.filters["distance"] = distance_text
    return templates.get_template("report.html").render(
        figures=figures,
        radii=RADII_M,
        map=_map(run, is_right),
        mistakes=[
            {"query": query, "error_m": error, "references": _references(query, catalogue)} for query, error in worst
        ],
    )


def distance_text(metres: float) -> str:
    if not np.isfinite(metres):
        return "not in the index"
    return f"{metres:.0f} m" if metres < 1000 else f"{metres / 1000:,.0f} km"


def _references(query: EvaluatedResult, catalogue: Catalogue | None) -> list[dict[str, Any]]:
    ids = query.candidates[0].references[:_REFERENCES_SHOWN]
    renditions = [catalogue.rendition(id, query.index_version) if catalogue else None for id in ids]
    return [
        {"id": id, "thumbnail": data and thumbnail(Image.open(io.BytesIO(data)))}
        for id, data in zip(ids, renditions, strict=True)
    ]


def _map(run: Sequence[EvaluatedResult], is_right: Array) -> dict[str, Any] | None:
    """Truths joined to their pins, in a frame that fits them, over the world's cities."""
    shown = [(query, right) for query, right in zip(run, is_right, strict=True) if query.evaluation.truth][:_MAX_PINS]
    if not shown:
        return None
    truths = np.array([query.evaluation.truth for query, _ in shown])
    pins = np.array([(q.location.lat, q.location.lon) if q.location else q.evaluation.truth for q, _ in shown])
    middle_lat, middle_lon = to_degrees(to_points(*truths.T).mean(axis=0))
    is_local = np.ptp(to_points(*truths.T), axis=0).max() < 3e6

    def flat(positions: Array) -> Array:
        east = (positions[:, 1] - (middle_lon if is_local else 0) + 180) % 360 - 180
        return np.stack([east * (np.cos(np.radians(middle_lat)) if is_local else 1), -positions[:, 0]], axis=1)

    low, high = flat(truths).min(axis=0), flat(truths).max(axis=0)
    scale = (0.85 * _MAP_SIZE / np.maximum(high - low, 1e-3)).min()

    def drawn(positions: Array) -> Array:
        return np.asarray((flat(positions) - (low + high) / 2) * scale + _MAP_SIZE / 2).round(1)

    cities = np.unique(drawn(city_positions()) // 3 * 3, axis=0)
    verdicts = ["unlocated" if not query.location else "right" if right else "wrong" for query, right in shown]
    marks = zip(verdicts, [query.id for query, _ in shown], drawn(truths).tolist(), drawn(pins).tolist(), strict=True)
    return {
        "cities": cities[((cities >= 0) & (cities <= _MAP_SIZE)).all(axis=1)].astype(int).tolist(),
        "marks": sorted(marks, key=lambda mark: ("unlocated", "right", "wrong").index(mark[0])),
        "width_m": _MAP_SIZE[0] / scale * _METRES_A_DEGREE,
    }
