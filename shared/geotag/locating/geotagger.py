"""A photo in, a result out."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self, get_args

from geotag.cities import place_of
from geotag.errors import InputError, SetupError
from geotag.features.extractor import Device
from geotag.geo import Area, Position, metres, to_points
from geotag.index.store import Store
from geotag.locating.calibration import Method
from geotag.locating.estimate import Estimate
from geotag.locating.following import Follower, LocalShards, Snapshot
from geotag.locating.looking import DEFAULT_THRESHOLD, Look, Looker, Stopwatch
from geotag.locating.retrieval import PLACE_M, Blindfold, Searcher, Tuning
from geotag.locating.similar import Similar, find_similar
from geotag.photos.content import shows_a_scene
from geotag.photos.decoding import Decoder, decode
from geotag.photos.sources import Entry, photo_entry
from geotag.results import Location, Result

# With no index there is nothing to extract, and decoding only checks the photo and reads its position.
_SMALLEST_AREA = 64 * 64


Source = str | os.PathLike[str] | bytes | Entry


@dataclass(frozen=True)
class Examination:
    result: Result
    look: Look | None = None
    own_position: Position | None = None
    seconds: Mapping[str, float] = field(default_factory=dict)
    """By stage."""


@dataclass(frozen=True)
class Geotagger:
    """Safe to call from several threads, each of which uses one core."""

    index: Follower
    threshold: float = DEFAULT_THRESHOLD
    method: Method = "fused"
    allow_degraded: bool = False
    decoder: Decoder = decode
    tuning: Tuning = field(default_factory=Tuning)

    def __post_init__(self) -> None:
        if self.method not in get_args(Method) or not 0 <= self.threshold <= 1:
            raise SetupError("bad_setting", f"the method must be one of {get_args(Method)}, and the threshold 0 to 1")

    @classmethod
    def open(
        cls,
        index: str | os.PathLike[str],
        *,
        threshold: float = DEFAULT_THRESHOLD,
        method: Method = "fused",
        version: int | None = None,
        shards: int | None = None,
        model: str | None = None,
        device: Device = "auto",
    ) -> Self:
        """Load an index's latest version, or a kept earlier one, into this process."""
        store = Store(os.fspath(index))
        store.require_latest()
        geotagger = cls(Follower(store, LocalShards(store, shards), model, device, version), threshold, method)
        geotagger.refresh()
        return geotagger

    def refresh(self) -> bool:
        """Take up what has been published since. Says whether there was anything."""
        return self.index.refresh()

    def locate(self, photo: Source, *, id: str | None = None, near: Area | None = None) -> Result:
        """A photo that cannot be read gives a `failed` result. Only trouble with the index raises."""
        return self.examine(photo, id=id, near=near).result

    def examine(
        self, photo: Source, *, id: str | None = None, near: Area | None = None, blindfold: Blindfold | None = None
    ) -> Examination:
        """Like `locate`, with what lay behind the result."""
        if isinstance(photo, bytes | bytearray | memoryview):
            id = id or hashlib.sha256(photo).hexdigest()[:16]
            try:
                return self._examine(id, bytes(photo), None, near, blindfold)
            except InputError as error:
                return Examination(Result.failed(id, error))
        entry = photo if isinstance(photo, Entry) else photo_entry(photo)
        try:
            return self._examine(id or entry.id, entry.read(), entry.sidecars().position, near, blindfold)
        except InputError as error:
            return Examination(Result.failed(id or entry.id, entry.blame(error)))

    def similar(self, photo: str | os.PathLike[str] | bytes, count: int = 10) -> list[Similar]:
        """The indexed photos of what this one shows, best first. A photo that cannot be read raises."""
        snapshot, data = self.index.snapshot, photo if isinstance(photo, bytes) else photo_entry(photo).read()
        if snapshot is None:
            return []
        features = snapshot.extractor.extract(self.decoder(data, snapshot.extractor.area).pixels)
        return find_similar(features, self._searcher(snapshot), count)

    def _searcher(self, snapshot: Snapshot, missed: set[int] | None = None) -> Searcher:
        shards, trained = replace(snapshot.shards, missed=missed), snapshot.trained
        return Searcher(shards, snapshot.manifest.version, trained.landmarks, trained.transforms, self.tuning)

    def _examine(
        self, id: str, data: bytes, beside: Position | None, near: Area | None, blindfold: Blindfold | None
    ) -> Examination:
        snapshot, seconds, missed = self.index.snapshot, Stopwatch(), set[int]()
        with seconds.timing("decode"):
            photo = self.decoder(data, snapshot.extractor.area if snapshot else _SMALLEST_AREA)
        own = beside or photo.metadata.position
        known, look = None if blindfold else own, None
        if snapshot and snapshot.manifest.photos and shows_a_scene(photo.pixels):
            searcher, calibration = (
                self._searcher(snapshot, missed if self.allow_degraded else None),
                snapshot.trained.calibration,
            )
            looker = Looker(
                snapshot.extractor, searcher, calibration, self.method, self.threshold, near, blindfold, seconds
            )
            look = looker.upright(photo.pixels) if known else looker.any_way_up(photo.pixels)
        guess = look.guess if look else Estimate([])
        result = self._known(id, known, guess) if known else self._guessed(id, guess)
        if result.location:
            result.place = place_of(Position(result.location.lat, result.location.lon))
        result.index_version, result.degraded = snapshot.manifest.version if snapshot else None, bool(missed)
        return Examination(result, look, own, seconds)

    def _guessed(self, id: str, guess: Estimate) -> Result:
        result = Result(id=id, status="unlocated", confidence=guess.confidence, candidates=guess.candidates)
        if guess.candidates and guess.confidence >= self.threshold:
            best = guess.candidates[0]
            result.status, result.source, result.landmark = "located", "visual", guess.landmark
            result.location = Location(lat=best.lat, lon=best.lon, radius_m=guess.radius_m)
        return result

    def _known(self, id: str, known: Position, guess: Estimate) -> Result:
        seen = self._guessed(id, guess).location
        agrees = seen and metres(to_points(seen.lat, seen.lon), known.point) <= PLACE_M + known.radius_m
        return Result(
            id=id,
            status="located",
            source="exif",
            confidence=1,
            location=Location(lat=round(known.lat, 7), lon=round(known.lon, 7), radius_m=known.radius_m),
            landmark=guess.landmark if agrees else None,
            candidates=guess.candidates,
        )
