"""A run: each query's result, with its truth and what is needed to judge it. Stored as JSON Lines."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ValidationError
from scipy.spatial import KDTree

from geotag.errors import SetupError
from geotag.evaluation.blind import run_blind
from geotag.geo import Area, Position, metres, to_points
from geotag.index.catalogue import Catalogue
from geotag.index.segment import keys_of
from geotag.locating.cascade import Attempt
from geotag.locating.decision import Estimate, decide
from geotag.locating.explaining import jpeg_base64
from geotag.locating.geotagger import Geotagger, Source, examine_source
from geotag.locating.retrieval import Shortlist, retrieve
from geotag.locating.verification import verify
from geotag.options import METHODS, PLACE_M, Method
from geotag.photos.labels import Authorship
from geotag.photos.sources import MANIFEST_SUFFIXES, Entry, list_source
from geotag.photos.tables import read_rows
from geotag.results import Landmark, Region, Result

THUMBNAIL_PIXELS = 200
# The lowest threshold that a report tries. A less sure guess of an unknown place needs no thumbnail.
LOWEST_THRESHOLD = 0.3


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


class Setup(BaseModel, frozen=True):
    """What gave the answer."""

    index: str
    references: int
    method: Method
    threshold: float
    located_at_threshold: float
    """Differs from `threshold` once a run has been judged again at another."""


class Pin(BaseModel):
    """What the best guess is published with, or would be at a lower threshold."""

    radius_m: float
    landmark: Landmark | None


class Evaluation(BaseModel):
    setup: Setup | None = None
    pin: Pin | None = None
    region: Region | None = None
    """What its words say, which is published only where there is no pin."""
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

    @property
    def is_locatable(self) -> bool:
        return self.kind in (None, "indexed")

    @property
    def is_scorable(self) -> bool:
        """There is a truth, or the place is known to be absent."""
        return bool(self.truth) or not self.is_locatable

    @property
    def is_of_indexed_place(self) -> bool:
        """As its kind says, else by a reference within 1 km."""
        if self.kind is not None:
            return self.is_locatable
        return self.nearest_reference_m is not None and self.nearest_reference_m < PLACE_M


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
        self._setup = Setup(
            index=self.geotagger.index.store.location,
            references=snapshot.state.photos,
            method=self.geotagger.method,
            threshold=self.geotagger.threshold,
            located_at_threshold=self.geotagger.threshold,
        )
        rows = Catalogue(self.geotagger.index.store).rows(snapshot.state.version)
        points, _, usable, _ = snapshot.models.landmarks.positions(
            rows["key"], to_points(rows["lat"], rows["lon"]), rows["accuracy_m"]
        )
        self._keys, self._references = rows["key"][usable], KDTree(points[usable])

    def __call__(
        self, id: str, photo: Source, truth: Truth, near: Area | None = None, said: Authorship | None = None
    ) -> EvaluatedResult:
        run = partial(
            run_blind,
            replace(self.geotagger.pipeline(), uses_time=False),
            user=truth.user if self.exclude_uploader else None,
        )
        examination = examine_source(run, photo, id, near, said=said)
        position, attempt = truth.position or examination.own_position, examination.attempt
        estimates = self._estimates(attempt) if attempt else {}
        evaluation = Evaluation(setup=self._setup, kind=truth.kind, landmark=truth.landmark)
        if attempt and attempt.estimate.candidates:
            evaluation.pin = Pin(radius_m=attempt.estimate.radius_m, landmark=attempt.estimate.landmark)
        evaluation.region = examination.words.region() if examination.words else None
        evaluation.seconds = dict(examination.seconds) if self.keeps_times else {}
        evaluation.methods = {method: _guess(estimate, position) for method, estimate in estimates.items()}
        if position:
            evaluation.truth = position.lat, position.lon
            self._add_references(
                evaluation, id, position, estimates["visnn"].verification.shortlist if estimates else None
            )
        if attempt and self.keeps_thumbnails and _may_be_shown(evaluation, examination.result):
            evaluation.thumbnail = jpeg_base64(attempt.pixels, THUMBNAIL_PIXELS)
        return EvaluatedResult(**dict(examination.result), evaluation=evaluation)

    def _estimates(self, attempt: Attempt) -> dict[Method, Estimate]:
        """The method in use as it answered. The others never glance, so they get the full features."""
        index, verification = self._snapshot, attempt.estimate.verification
        if (shortlist := verification.shortlist).features.is_glance:
            shortlist = retrieve(index.extractor.extract(attempt.pixels), shortlist.searcher, shortlist.near)
            verification = verify(shortlist, index.preset.rows_to_verify(shortlist))
        places = index.preset.place_evidence(verification)
        estimates = {method: decide(verification, places, method) for method in METHODS}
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


def _may_be_shown(evaluation: Evaluation, result: Result) -> bool:
    """Whether some radius and threshold would make the photo one of a report's wrong pins or misses."""
    may_get_a_pin = result.location is not None or result.confidence >= LOWEST_THRESHOLD
    return evaluation.is_scorable and (may_get_a_pin or evaluation.is_of_indexed_place)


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
