"""A photo in, a result out."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self, get_args

from PIL import Image

from geotag.cities import place_of
from geotag.errors import InputError, SetupError
from geotag.features.extractor import Device
from geotag.geo import Area, Position, metres, to_points
from geotag.index.store import Store
from geotag.locating.calibration import Method
from geotag.locating.estimate import Estimate, estimate
from geotag.locating.following import Follower, LocalShards, Snapshot
from geotag.locating.places import PLACE_M
from geotag.locating.shortlist import Searcher, Shortlist
from geotag.photos.content import shows_a_scene
from geotag.photos.decoding import Decoder, decode
from geotag.photos.sources import Entry, photo_entry
from geotag.results import Location, Result

DEFAULT_THRESHOLD = 0.8
# With no index there is nothing to extract, and decoding only checks the photo and reads its position.
_SMALLEST_AREA = 64 * 64


@dataclass(frozen=True)
class Geotagger:
    """Safe to call from several threads, each of which uses one core."""

    index: Follower
    threshold: float = DEFAULT_THRESHOLD
    method: Method = "fused"
    allow_degraded: bool = False
    decoder: Decoder = decode
    on_stage: Callable[[str, float], None] | None = None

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

    def locate(
        self, photo: str | os.PathLike[str] | bytes | Entry, *, id: str | None = None, near: Area | None = None
    ) -> Result:
        """A photo that cannot be read gives a `failed` result. Only trouble with the index raises."""
        if isinstance(photo, bytes | bytearray | memoryview):
            id = id or hashlib.sha256(photo).hexdigest()[:16]
            try:
                return self._locate(id, bytes(photo), None, near)
            except InputError as error:
                return Result.failed(id, error)
        entry = photo if isinstance(photo, Entry) else photo_entry(photo)
        try:
            return self._locate(id or entry.id, entry.read(), entry.sidecars().position, near)
        except InputError as error:
            return Result.failed(id or entry.id, entry.blame(error))

    def _locate(self, id: str, data: bytes, beside: Position | None, near: Area | None) -> Result:
        snapshot, guess = self.index.snapshot, Estimate([])
        with self._stage("decode"):
            photo = self.decoder(data, snapshot.extractor.area if snapshot else _SMALLEST_AREA)
        known, missed = beside or photo.metadata.position, set[int]()
        if snapshot and snapshot.manifest.photos and shows_a_scene(photo.pixels):
            if self.allow_degraded:
                snapshot = replace(snapshot, shards=replace(snapshot.shards, missed=missed))
            guess, turn = self._look(photo.pixels, snapshot, near)
            if turn and not known and guess.confidence < self.threshold:
                turned, _ = self._look(photo.pixels.rotate(turn, expand=True), snapshot, near)
                # A second try is a second chance to be fooled, so it counts only when it settles the matter.
                guess = turned if turned.confidence >= self.threshold else guess
        result = self._known(id, known, guess) if known else self._guessed(id, guess)
        if result.location:
            result.place = place_of(Position(result.location.lat, result.location.lon))
        result.index_version, result.degraded = snapshot.manifest.version if snapshot else None, bool(missed)
        return result

    def _look(self, pixels: Image.Image, snapshot: Snapshot, near: Area | None) -> tuple[Estimate, int]:
        """The estimate, and the degrees by which the photo may need turning."""
        trained = snapshot.trained
        searcher = Searcher(snapshot.shards, snapshot.manifest.version, trained.landmarks, trained.transforms)
        with self._stage("features"):
            features = snapshot.extractor.extract(pixels)
        with self._stage("search"):
            shortlist = Shortlist(features, searcher, near)
        with self._stage("verify"):
            guess = estimate(shortlist, trained.landmarks, trained.calibration, self.method, near)
        return guess, shortlist.turn_to_upright()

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

    @contextmanager
    def _stage(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        if self.on_stage:
            self.on_stage(name, time.perf_counter() - started)
