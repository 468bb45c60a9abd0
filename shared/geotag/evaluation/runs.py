"""A run: each query's result, with its truth and what is needed to judge it. Stored as JSON Lines."""

import base64
import io
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from pydantic import BaseModel, ValidationError
from scipy.spatial import KDTree

from geotag.errors import SetupError
from geotag.evaluation.blind import run_blind
from geotag.geo import Area, Position, metres, to_points
from geotag.index.catalogue import Catalogue
from geotag.index.segment import keys_of
from geotag.locating.cascade import Attempt
from geotag.locating.decision import Estimate, decide
from geotag.locating.geotagger import Geotagger, Source, examine_source
from geotag.locating.retrieval import Shortlist, retrieve
from geotag.locating.verification import verify
from geotag.options import METHODS, PLACE_M, Method
from geotag.photos.sources import MANIFEST_SUFFIXES, Entry, list_source
from geotag.photos.tables import read_rows
from geotag.results import Result

_THUMBNAIL_PIXELS = 200
# A guess this far off may be among a report's worst mistakes, and keeps a thumbnail for it.
_MISTAKE_M = 25
# Below this, a wrong guess is one rightly rejected.
_NOTABLE_CONFIDENCE = 0.3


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


class Evaluation(BaseModel):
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


class EvaluatedResult(Result):
    evaluation: Evaluation = Evaluation()


@dataclass
class Evaluator:
    """Locates photos blind, on the one version that the Geotagger holds."""

    geotagger: Geotagger
    exclude_uploader: bool = False
    keeps_times: bool = True
    keeps_thumbnails: bool = True

    def __post_init__(self) -> None:
        snapshot = self.geotagger.index.snapshot
        assert snapshot
        self._snapshot = snapshot
        rows = Catalogue(self.geotagger.index.store).rows(snapshot.state.version)
        points, _, usable, _ = snapshot.models.landmarks.positions(
            rows["key"], to_points(rows["lat"], rows["lon"]), rows["accuracy_m"]
        )
        self._keys, self._references = rows["key"][usable], KDTree(points[usable])

    def __call__(self, id: str, photo: Source, truth: Truth, near: Area | None = None) -> EvaluatedResult:
        run = partial(run_blind, self.geotagger.pipeline(), user=truth.user if self.exclude_uploader else None)
        examination = examine_source(run, photo, id, near)
        position, attempt = truth.position or examination.own_position, examination.attempt
        estimates = self._estimates(attempt) if attempt else {}
        evaluation = Evaluation(kind=truth.kind, landmark=truth.landmark)
        evaluation.seconds = dict(examination.seconds) if self.keeps_times else {}
        evaluation.methods = {method: _guess(estimate, position) for method, estimate in estimates.items()}
        if position:
            evaluation.truth = position.lat, position.lon
            self._add_references(
                evaluation, id, position, estimates["visnn"].verification.shortlist if estimates else None
            )
        if attempt and self.keeps_thumbnails and _is_mistake(evaluation, evaluation.methods[self.geotagger.method]):
            evaluation.thumbnail = thumbnail(attempt.pixels)
        return EvaluatedResult(**dict(examination.result), evaluation=evaluation)

    def _estimates(self, attempt: Attempt) -> dict[Method, Estimate]:
        """The method in use as it answered. The others never glance, so they get the full features."""
        index, verification = self._snapshot, attempt.estimate.verification
        if (shortlist := verification.shortlist).features.is_glance:
            shortlist = retrieve(index.extractor.extract(attempt.pixels), shortlist.searcher, shortlist.near)
            verification = verify(shortlist, index.preset.rows_to_verify(shortlist))
        places = index.preset.place_evidence(verification)
        estimates = {method: decide(verification, places, index.models.calibration, method) for method in METHODS}
        return estimates | {self.geotagger.method: attempt.estimate}

    def _add_references(self, evaluation: Evaluation, id: str, position: Position, shortlist: Shortlist | None) -> None:
        (own_key,), point = keys_of([id]), position.point
        for distance, row in zip(*self._references.query(point, k=[1, 2]), strict=True):
            if np.isfinite(distance) and self._keys[row] != own_key:
                evaluation.nearest_reference_m = round(float(distance), 1)
                break
        evaluation.relevant = int((self._keys[self._references.query_ball_point(point, PLACE_M)] != own_key).sum())
        if shortlist:
            evaluation.relevant_ranks = (np.flatnonzero(metres(shortlist.hits.points, point) < PLACE_M) + 1).tolist()


def _guess(estimate: Estimate, truth: Position | None) -> Guess:
    errors = [truth and round(float(metres(to_points(c.lat, c.lon), truth.point)), 3) for c in estimate.candidates]
    return Guess(confidence=estimate.confidence, errors_m=errors)


def _is_mistake(evaluation: Evaluation, guess: Guess) -> bool:
    is_off = evaluation.kind not in (None, "indexed") or any((error or 0) >= _MISTAKE_M for error in guess.errors_m[:1])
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


def read_run(path: Path) -> list[EvaluatedResult]:
    if not is_run(path):
        raise SetupError("bad_run", f"{path} is not a run; make one with `geotag replay` or `geotag evaluate --output`")
    run = []
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                run += [EvaluatedResult.model_validate_json(line)] if line.strip() else []
            except ValidationError as error:
                raise SetupError("bad_run", f"{path}, line {number}: {error.errors()[0]['msg']}") from None
    return run
