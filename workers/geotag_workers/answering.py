"""Locating in a long-running process: on the latest version, cached, measured and now and then audited."""

import hashlib
import random
from dataclasses import replace
from importlib.metadata import version

from geotag.geo import Area, Position, metres, to_points
from geotag.index.manifest import Manifest
from geotag.locating.geotagger import Examination
from geotag.locating.landmarks import USABLE_M
from geotag.locating.retrieval import PLACE_M, Blindfold
from geotag.results import Result
from geotag_workers import metrics
from geotag_workers.following import follow_index
from geotag_workers.isolation import IsolatedDecoder
from geotag_workers.opening import make_geotagger
from geotag_workers.redis_link import RedisLink
from geotag_workers.settings import Settings


class Answerer:
    def __init__(self, settings: Settings) -> None:
        self.geotagger = replace(make_geotagger(settings), decoder=IsolatedDecoder(settings.decode_deadline_s))
        self._settings, self._redis, self._release = settings, RedisLink(settings), version("geotag-stream")

    def follow_index(self) -> None:
        """Returns once the present version is loaded."""

        def refresh() -> Manifest | None:
            self.geotagger.refresh()
            snapshot = self.geotagger.index.snapshot
            return snapshot.manifest if snapshot else None

        follow_index(refresh, self._settings, self._redis)

    def locate(self, data: bytes, id: str, near: Area | None) -> Result:
        snapshot, settings, key = self.geotagger.index.snapshot, self._settings, None
        # Later removals change what a pinned version answers, so its results are not cached.
        if snapshot and self._redis.is_configured and not settings.index_version:
            index = snapshot.manifest.uid, snapshot.manifest.version
            request = *index, near, settings.threshold, settings.method, self.geotagger.tuning, self._release
            key = hashlib.sha256(hashlib.sha256(data).digest() + repr(request).encode()).hexdigest()
        if key and (cached := self._redis.cached(key)):
            return cached.model_copy(update={"id": id})
        result = self.examine(data, id, near).result
        if key and snapshot is self.geotagger.index.snapshot and not (result.degraded or result.error):
            self._redis.cache(key, result)
        return result

    def examine(self, data: bytes, id: str, near: Area | None) -> Examination:
        examination = self.geotagger.examine(data, id=id, near=near)
        for stage, seconds in examination.seconds.items():
            metrics.STAGE_SECONDS.labels(stage).observe(seconds)
        truth = examination.own_position
        if truth and truth.radius_m <= USABLE_M and random.random() < self._settings.audit_share:
            self._audit(data, id, truth)
        return examination

    def _audit(self, data: bytes, id: str, truth: Position) -> None:
        """Without the hint, which its sender may have taken from the very GPS that is hidden."""
        pin = self.geotagger.examine(data, id=id, blindfold=Blindfold(id)).result.location
        if pin is None:
            metrics.AUDITS.labels("unlocated").inc()
            return
        error_m = float(metres(to_points(pin.lat, pin.lon), truth.point))
        metrics.AUDITS.labels("right" if error_m < PLACE_M else "wrong").inc()
        metrics.AUDIT_ERROR.observe(error_m)


def count(result: Result) -> None:
    metrics.PHOTOS.labels(result.source or result.status).inc()
    if result.candidates:
        metrics.CONFIDENCE.observe(result.candidates[0].confidence)
