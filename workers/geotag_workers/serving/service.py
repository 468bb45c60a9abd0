"""Locating in a long-running process: on the latest version, cached, measured and now and then audited."""

import hashlib
import random
from dataclasses import replace
from importlib.metadata import version

from geotag.geo import Area, Position
from geotag.index.state import IndexState
from geotag.locating.geotagger import Geotagger
from geotag.locating.pipeline import Examination, Request
from geotag.models.landmarks import USABLE_M
from geotag.photos.labels import Authorship
from geotag.results import Result
from geotag_workers.intake.decoders import DecoderPool
from geotag_workers.observability import metrics
from geotag_workers.serving.audit import audit
from geotag_workers.serving.cache import RedisCache
from geotag_workers.serving.watcher import watch_index
from geotag_workers.settings import Settings


class LocatingService:
    def __init__(self, settings: Settings, geotagger: Geotagger) -> None:
        self.geotagger = replace(geotagger, decoder=DecoderPool(settings.decode_deadline_s).started())
        self._settings, self._redis, self._release = settings, RedisCache(settings), version("geotag-stream")

    def watch_index(self) -> None:
        """Returns once the present version is loaded."""

        def refresh() -> IndexState | None:
            self.geotagger.refresh()
            snapshot = self.geotagger.index.snapshot
            if snapshot and snapshot.extractor.witness and self._settings.witness:
                snapshot.extractor.witness.load()  # or the first pin would wait for it, perhaps for its download
            return snapshot.state if snapshot else None

        watch_index(refresh, self._settings, self._redis)

    def locate(
        self, data: bytes, id: str, near: Area | None, position: Position | None = None, said: Authorship | None = None
    ) -> Result:
        said = (said or Authorship()).as_labels()
        snapshot, settings, key = self.geotagger.index.snapshot, self._settings, None
        # Later removals change what a pinned version answers, so its results are not cached.
        if snapshot and self._redis.is_configured and not settings.index_version:
            index = snapshot.state.uid, snapshot.state.version
            setup = settings.threshold, settings.method, self.geotagger.tuning, self._release
            request = *index, *setup, near, position, said.model_dump_json()
            key = hashlib.sha256(hashlib.sha256(data).digest() + repr(request).encode()).hexdigest()
        if key and (cached := self._redis.cached(key)):
            return cached.model_copy(update={"id": id})
        result = self.examine(data, id, near, position, said).result
        if key and snapshot is self.geotagger.index.snapshot and not (result.degraded or result.error):
            self._redis.cache(key, result)
        return result

    def examine(
        self, data: bytes, id: str, near: Area | None, position: Position | None, said: Authorship
    ) -> Examination:
        examination = self.geotagger.examine(data, id=id, near=near, position=position, said=said)
        for stage, seconds in examination.seconds.items():
            metrics.STAGE_SECONDS.labels(stage).observe(seconds)
        truth = examination.own_position
        if truth and truth.radius_m <= USABLE_M and random.random() < self._settings.audit_share:
            audit(self.geotagger, Request(id, data, said=said), truth)
        return examination


def count(result: Result) -> None:
    metrics.PHOTOS.labels(result.source or result.status).inc()
    if result.region:
        metrics.REGIONS.labels("city" if result.region.city else "country").inc()
    if result.candidates:
        metrics.CONFIDENCE.observe(result.candidates[0].confidence)
