"""One photo's way from bytes to a result. Start reading at `Pipeline.run`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from geotag.cities import nearest_city
from geotag.geo import Area, Position, metres, to_points
from geotag.locating.cascade import Attempt, Cascade
from geotag.locating.decision import Estimate, decide
from geotag.locating.misplaced import without_misplaced
from geotag.locating.retrieval import Tuning, retrieve
from geotag.locating.snapshots import Snapshot
from geotag.locating.timing import StageTimer
from geotag.locating.verification import verify
from geotag.locating.witnessing import add_testimony
from geotag.options import PLACE_M, Method
from geotag.photos.content import shows_a_scene
from geotag.photos.decoding import Decoder
from geotag.photos.labels import Authorship
from geotag.photos.precedence import known_metadata
from geotag.results import Location, Result

# With no index there is nothing to extract, and decoding only checks the photo and reads its position.
_MIN_AREA = 64 * 64
# From below this, the second witness lifts hardly a photo to the threshold.
_WORTH_A_WITNESS = 0.15


@dataclass(frozen=True)
class Request:
    id: str
    data: bytes
    path: Path | None = None
    """Of the photo's file, where it has one, for its sidecars."""
    near: Area | None = None
    position: Position | None = None
    """Known to the sender. It wins over the photo's own, which is how a correction arrives."""
    said: Authorship = field(default_factory=Authorship)
    """Its `user` decides whose private references may be seen. The rest wins over what the photo carries."""


@dataclass(frozen=True)
class Examination:
    """A result, with what lay behind it."""

    result: Result
    attempt: Attempt | None = None
    own_position: Position | None = None
    seconds: Mapping[str, float] = field(default_factory=dict)
    """By stage."""


@dataclass(frozen=True)
class Pipeline:
    snapshot: Snapshot | None
    decoder: Decoder
    threshold: float
    method: Method
    tuning: Tuning

    @property
    def area(self) -> int:
        """The pixels to decode."""
        return self.snapshot.extractor.area if self.snapshot else _MIN_AREA

    def run(self, request: Request) -> Examination:
        """Decode, features, search, verify, evidence, second witness, decide. A bad photo raises InputError."""
        index, timed = self.snapshot, StageTimer()
        with timed("decode"):
            photo = self.decoder(request.data, self.area)
        known = request.position or known_metadata(photo.metadata, request.path).position
        if not (index and index.state.photos and shows_a_scene(photo.pixels)):
            return Examination(self._result(request.id, known, None), None, known, timed.seconds)

        preset, searcher = index.preset, index.searcher(self.tuning, request.said.user)
        may_glance = self.tuning.glance and self.method == "fused"
        witness = index.extractor.witness if self.tuning.witness and self.method == "fused" else None
        cascade = Cascade(index.extractor, self.threshold, may_glance=may_glance, may_turn=not known)
        for pixels, extract in cascade.passes(photo.pixels):
            with timed("features"):
                features = extract(pixels)
            with timed("search"):
                shortlist = without_misplaced(retrieve(features, searcher, request.near))
            with timed("verify"):
                verification = verify(shortlist, preset.rows_to_verify(shortlist))
                places = preset.place_evidence(verification)
                estimate = decide(verification, places, self.method)
            if places and witness and self._may_get_pin(estimate, known):
                with timed("witness"):
                    places = add_testimony(places, verification, witness(pixels), index.from_rendition)
                    estimate = decide(verification, places, self.method)
            cascade.record(Attempt(pixels, estimate))
        result = self._result(request.id, known, cascade.answer.estimate)
        return Examination(result, cascade.answer, known, timed.seconds)

    def _may_get_pin(self, estimate: Estimate, known: Position | None) -> bool:
        """A known position gets no pin, but the landmark of a guess that agrees with it."""
        if estimate.verification.shortlist.features.is_glance or (known and not _agrees(estimate, known)):
            return False
        return estimate.confidence >= min(self.threshold, _WORTH_A_WITNESS)

    def _result(self, id: str, known: Position | None, estimate: Estimate | None) -> Result:
        result = Result(id=id, status="unlocated")
        if estimate:
            result.confidence, result.candidates = estimate.confidence, estimate.candidates
        if estimate and estimate.candidates and estimate.confidence >= self.threshold:
            best = estimate.candidates[0]
            result.status, result.source, result.landmark = "located", "visual", estimate.landmark
            result.location = Location(lat=best.lat, lon=best.lon, radius_m=estimate.radius_m)
        if known:
            if estimate and result.location and not _agrees(estimate, known):
                result.landmark = None
            result.status, result.source, result.confidence = "located", "exif", 1.0
            result.location = Location(lat=round(known.lat, 7), lon=round(known.lon, 7), radius_m=known.radius_m)
        if result.location:
            result.place = nearest_city(Position(result.location.lat, result.location.lon))
        if self.snapshot:
            result.index_version, result.degraded = self.snapshot.state.version, bool(self.snapshot.shards.missed)
        return result


def _agrees(estimate: Estimate, known: Position) -> bool:
    best = estimate.candidates[0]
    return bool(metres(to_points(best.lat, best.lon), known.point) <= PLACE_M + known.radius_m)
