"""A picture of the evidence: the query's matched regions, coloured by geo-distinctiveness, beside its references."""

import base64
import io
import unicodedata

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from geotag.index.catalogue import Catalogue
from geotag.locating.answering import agrees
from geotag.locating.cascade import Attempt
from geotag.locating.pipeline import Examination
from geotag.results import Result

_HEIGHT = 440
_GAP = 10
_TEXT = 30
_REFERENCE = (280, (_HEIGHT - _GAP) // 2)
_COMMON, _DISTINCTIVE = np.array((40, 110, 255)), np.array((255, 50, 30))
_PAPER, _INK = (250, 250, 248), (30, 30, 34)
# Pictures travel inside replies and runs. At this quality they are small, and still clean enough to compare.
_JPEG_QUALITY = 75


def explain(examination: Examination, catalogue: Catalogue) -> Image.Image | None:
    """None where nothing matched."""
    attempt, result = examination.attempt, examination.result
    if attempt is None or not result.candidates:
        return None
    query = mark_matches(attempt)
    picture = Image.new("RGB", (query.width + 2 * _REFERENCE[0] + 4 * _GAP, _HEIGHT + 2 * _TEXT + 2 * _GAP), _PAPER)
    picture.paste(query, (_GAP, _TEXT + _GAP))
    renditions = filter(None, (catalogue.rendition(id, result.index_version) for id in result.candidates[0].references))
    for number, rendition in zip(range(4), renditions, strict=False):
        corner = (
            query.width + 2 * _GAP + number % 2 * (_REFERENCE[0] + _GAP),
            _TEXT + _GAP + number // 2 * (_REFERENCE[1] + _GAP),
        )
        picture.paste(ImageOps.pad(Image.open(io.BytesIO(rendition)), _REFERENCE, color=_PAPER), corner)
    draw = ImageDraw.Draw(picture)
    draw.text((_GAP, _GAP), _headline(result), _INK, ImageFont.load_default(19))
    legend = "Left: red matches only this place, blue other places too.  Right: the best guess's references."
    draw.text((_GAP, _HEIGHT + _TEXT + 2 * _GAP), legend, _INK, ImageFont.load_default(14))
    return picture


def jpeg_base64(pixels: Image.Image, max_side: int) -> str:
    small, file = pixels.copy(), io.BytesIO()
    small.thumbnail((max_side, max_side))
    small.save(file, "JPEG", quality=_JPEG_QUALITY)
    return base64.b64encode(file.getvalue()).decode()


def mark_matches(attempt: Attempt) -> Image.Image:
    """The photo, with a dot on each region that matches the best guess's references."""
    estimate, query = attempt.estimate, ImageOps.contain(attempt.pixels, (2 * _HEIGHT, _HEIGHT))
    assert estimate.places
    shortlist = estimate.verification.shortlist
    if shortlist.features.is_glance:
        return query
    strengths, distinctiveness = estimate.verification.distinctiveness(estimate.places.verified, estimate.best)
    elements, draw = shortlist.features.elements, ImageDraw.Draw(query, "RGBA")
    scale = np.divide(query.size, elements.size)
    centres, radius = (elements.points + 0.5) * scale, shortlist.searcher.preset.marker_radius(scale.min())
    for at in np.flatnonzero(strengths):
        colour = (_COMMON + (_DISTINCTIVE - _COMMON) * distinctiveness[at]).astype(int).tolist()
        draw.circle(centres[at].tolist(), radius, (*colour, int(170 * strengths[at])), (255, 255, 255, 120))
    return query


def _headline(result: Result) -> str:
    best = result.candidates[0]
    if result.location is None:
        return f"Not located. This guess was rejected: its confidence is only {best.confidence:.2f}"
    if result.source != "visual":
        verdict = "agrees with it" if agrees(best, result.location) else "lies elsewhere, and was rejected"
        return f"The position is from {'GPS' if result.source == 'exif' else 'time'}. This guess {verdict}"
    where = f"{best.lat:.5f}, {best.lon:.5f}"
    # The built-in font has no accents.
    label = (
        unicodedata.normalize("NFKD", result.landmark.label).encode("ascii", "ignore").decode()
        if result.landmark
        else ""
    )
    return f"{label or 'Located'}: {where}, within {result.location.radius_m:.0f} m, confidence {best.confidence:.2f}"
