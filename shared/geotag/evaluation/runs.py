"""A run: each query's result, with its truth and what is needed to judge it. Stored as JSON Lines."""

import base64
import io
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import numpy as np
from PIL import Image
from pydantic import BaseModel, ValidationError
from scipy.spatial import KDTree

from geotag.errors import SetupError
from geotag.geo import Area, Position, metres, to_points
from geotag.index.catalogue import Catalogue
from geotag.index.segment import keys_of
from geotag.locating.calibration import Method
from geotag.locating.estimate import estimate
from geotag.locating.geotagger import Geotagger, Source
from geotag.locating.looking import Look
from geotag.locating.retrieval import PLACE_M, Blindfold
from geotag.photos.sources import MANIFEST_SUFFIXES, Entry, list_source
from geotag.photos.tables import read_rows
from geotag.results import Result

_THUMBNAIL_PIXELS = 200
# A guess this far off may be among a report's worst mistakes, and keeps a thumbnail for it.
_MISTAKE_M, _NOTABLE_CONFIDENCE = 25, 0.3


@dataclass(frozen=True)
class Truth:
    position: Position | None = None
    kind: str | None = None
    """`indexed` where the place is in the index. Any pin for another kind is wrong."""
    landmark: str | None = None
    user: str | None = None


class Guess(BaseModel):
    confidence: float
    errors_m: list[float | None]
    """Of each candidate, best first."""


class Judgement(BaseModel):
    truth: tuple[float, float] | None = None
    kind: str | None = None
    landmark: str | None = None
    nearest_reference_m: float | None = None
    methods: dict[Method, Guess] = {}
    relevant: int = 0
    """The references within 1 km of the truth."""
    relevant_ranks: list[int] = []
    """Where the shortlist has them, from 1."""
    thumbnail: str | None = None
    seconds: dict[str, float] = {}


class Judged(Result):
    evaluation: Judgement = Judgement()


@dataclass
class Judge:
    """Locates photos blind, on the one version that the Geotagger holds."""

    geotagger: Geotagger
    exclude_uploader: bool = False
    keeps_times: bool = True
    keeps_thumbnails: bool = True

    def __post_init__(self) -> None:
        snapshot = self.geotagger.index.snapshot
        assert snapshot
        rows = Catalogue(self.geotagger.index.store).rows(snapshot.manifest.version)
        points, _, usable, _ = snapshot.trained.landmarks.place(
            rows["key"], to_points(rows["lat"], rows["lon"]), rows["accuracy_m"]
        )
        self._keys, self._references = rows["key"][usable], KDTree(points[usable])

    def __call__(self, id: str, photo: Source, truth: Truth, near: Area | None = None) -> Judged:
        blindfold = Blindfold(id, truth.user if self.exclude_uploader else None)
        examination = self.geotagger.examine(photo, id=id, near=near, blindfold=blindfold)
        position, look = truth.position or examination.own_position, examination.look
        judgement = Judgement(kind=truth.kind, landmark=truth.landmark)
        judgement.seconds = dict(examination.seconds) if self.keeps_times else {}
        if look:
            judgement.methods = {method: _guess(look, method, position) for method in get_args(Method)}
        if position:
            judgement.truth = position.lat, position.lon
            self._add_references(judgement, id, position, look)
        if look and self.keeps_thumbnails and _is_mistake(judgement, judgement.methods[self.geotagger.method]):
            judgement.thumbnail = thumbnail(look.pixels)
        return Judged(**dict(examination.result), evaluation=judgement)

    def _add_references(self, judgement: Judgement, id: str, position: Position, look: Look | None) -> None:
        (own_key,), point = keys_of([id]), position.point
        for distance, row in zip(*self._references.query(point, k=[1, 2]), strict=True):
            if np.isfinite(distance) and self._keys[row] != own_key:
                judgement.nearest_reference_m = round(float(distance), 1)
                break
        judgement.relevant = int((self._keys[self._references.query_ball_point(point, PLACE_M)] != own_key).sum())
        if look:
            judgement.relevant_ranks = (
                np.flatnonzero(metres((look.close or look.shortlist).hits.points, point) < PLACE_M) + 1
            ).tolist()


def _guess(look: Look, method: Method, truth: Position | None) -> Guess:
    guess = estimate(look.shortlist if method == "fused" else look.close or look.shortlist, look.calibration, method)
    errors = [truth and round(float(metres(to_points(c.lat, c.lon), truth.point)), 3) for c in guess.candidates]
    return Guess(confidence=guess.confidence, errors_m=errors)


def _is_mistake(judgement: Judgement, guess: Guess) -> bool:
    is_off = judgement.kind not in (None, "indexed") or any((error or 0) >= _MISTAKE_M for error in guess.errors_m[:1])
    return is_off and guess.confidence >= _NOTABLE_CONFIDENCE


def thumbnail(pixels: Image.Image) -> str:
    small, file = pixels.copy(), io.BytesIO()
    small.thumbnail((_THUMBNAIL_PIXELS, _THUMBNAIL_PIXELS))
    small.save(file, "JPEG", quality=70)
    return base64.b64encode(file.getvalue()).decode()


def list_queries(source: str) -> list[tuple[Entry, Truth]]:
    """A SOURCE's photos with what it says of them. Only here are `kind` and `true_landmark` read."""
    entries, is_manifest = list_source(source, labeled=True), Path(source).suffix.lower() in MANIFEST_SUFFIXES
    rows = [fields if isinstance(fields, dict) else {} for _, fields in read_rows(Path(source))] if is_manifest else []
    has_kinds = any("kind" in row for row in rows)
    queries = []
    for entry, row in zip(entries, rows or [{}] * len(entries), strict=True):
        landmark = row.get("true_landmark") or entry.labels.landmark
        kind = str(row.get("kind", "indexed")).lower() if has_kinds else None
        queries.append((entry, Truth(entry.labels.position, kind, landmark and str(landmark), entry.labels.user)))
    return queries


def is_run(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        first = file.readline(2**22)
    return first.startswith(b'{"schema"') and b'"evaluation"' in first


def read_run(path: Path) -> list[Judged]:
    if not is_run(path):
        raise SetupError("bad_run", f"{path} is not a run; make one with `geotag replay` or `geotag evaluate --output`")
    run = []
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                run += [Judged.model_validate_json(line)] if line.strip() else []
            except ValidationError as error:
                raise SetupError("bad_run", f"{path}, line {number}: {error.errors()[0]['msg']}") from None
    return run
