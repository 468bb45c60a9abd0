"""A run as one HTML file, which has no script and loads nothing."""

import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from PIL import Image

from geotag.cities import nearest_city
from geotag.evaluation import wording
from geotag.evaluation.figures import RADII_M, Answers, scorable, verdicts
from geotag.evaluation.report_map import truth_map
from geotag.evaluation.runs import THUMBNAIL_PIXELS, EvaluatedResult
from geotag.extras import needs_extra
from geotag.geo import Position, metres, to_points
from geotag.index.catalogue import Catalogue
from geotag.locating.explaining import jpeg_base64
from geotag.results import NearestCity

with needs_extra("report", "--report"):
    import jinja2

# Of each kind: enough to see a pattern, and few enough to look at each.
_MAX_CASES = 12
_REFERENCES_SHOWN = 3


@dataclass(frozen=True)
class Case:
    """A wrong pin or a miss."""

    query: EvaluatedResult
    is_right: bool
    """Of the best guess."""
    error_m: float | None = None
    place: NearestCity | None = None
    references: Sequence[tuple[str, str | None]] = ()
    """Their ids and thumbnails."""


def render_report(whole_run: Sequence[EvaluatedResult], figures: dict[str, Any], catalogue: Catalogue | None) -> str:
    run = sorted(scorable(whole_run), key=lambda query: -query.confidence)
    answers = Answers.of(run)
    is_right = answers.errors_m[:, 0] < figures["radius_m"]
    ends = verdicts(run, is_right, [query.location is not None for query in run])

    def surest(verdict: str) -> list[Case]:
        rows = [row for row, end in enumerate(ends) if end == verdict][:_MAX_CASES]
        return [_case(run[row], is_right[row], catalogue) for row in rows]

    counts = Counter(ends)
    template = _templates(len(run)).get_template("report.html")
    return template.render(
        figures=figures,
        radii=RADII_M,
        setups=list(dict.fromkeys((q.evaluation.setup, q.index_version) for q in run if q.evaluation.setup)),
        counts=counts,
        right_guesses_rejected=is_right.sum() - counts["right_pins"],
        wrong_guesses_rejected=(answers.guessed & ~is_right).sum() - counts["wrong_pins"],
        wrong_pins=surest("wrong_pins"),
        misses=surest("misses"),
        has_index=catalogue is not None,
        map=truth_map(run, ends),
    )


def _templates(photos: int) -> jinja2.Environment:
    templates = jinja2.Environment(loader=jinja2.PackageLoader("geotag.evaluation"), autoescape=True)
    templates.filters |= {
        "distance": wording.distance_text,
        "radius": wording.radius_text,
        "confidence": wording.confidence_text,
        "in_a_thousand": lambda count: wording.in_a_thousand(count, photos),
    }
    return templates


def _case(query: EvaluatedResult, is_right: bool, catalogue: Catalogue | None) -> Case:
    if not query.candidates:
        return Case(query, is_right)
    best, truth = Position(query.candidates[0].lat, query.candidates[0].lon), query.evaluation.truth
    ids = query.candidates[0].references[:_REFERENCES_SHOWN]
    renditions = [catalogue.rendition(id, query.index_version) if catalogue else None for id in ids]
    thumbnails = [jpeg_base64(Image.open(io.BytesIO(data)), THUMBNAIL_PIXELS) if data else None for data in renditions]
    error_m = float(metres(best.point, to_points(*truth))) if truth else None
    return Case(query, is_right, error_m, nearest_city(best), list(zip(ids, thumbnails, strict=True)))
