"""The tagger: photos.uploaded in, photos.located out."""

import asyncio
import hashlib
import time
from collections.abc import Awaitable
from dataclasses import dataclass, replace
from importlib.metadata import version

from geotag.errors import InputError
from geotag.index.manifest import Manifest
from geotag.locating.geotagger import Geotagger
from geotag.results import Result
from geotag_workers import metrics
from geotag_workers.following import follow_index
from geotag_workers.isolation import IsolatedDecoder
from geotag_workers.opening import make_geotagger
from geotag_workers.redis_link import RedisLink
from geotag_workers.settings import Settings
from geotag_workers.streaming.consuming import consume
from geotag_workers.streaming.dead_letters import dead_letter
from geotag_workers.streaming.events import Deletion, Event, Refused, Skipped, Upload, parse
from geotag_workers.streaming.messages import Message, Output
from geotag_workers.streaming.sending import Sender
from geotag_workers.streaming.topics import require_topics
from geotag_workers.waiting import patiently
from geotag_workers.workshop import Workshop

METRICS_PORT = 9464


def run_tagger(settings: Settings) -> None:
    geotagger = replace(make_geotagger(settings), decoder=IsolatedDecoder(settings.decode_deadline_s))
    redis = RedisLink(settings)
    tagger = Tagger(settings, geotagger, redis)
    metrics.serve_metrics(settings, METRICS_PORT)
    patiently(lambda: require_topics(settings, settings.uploaded_topic, settings.located_topic, settings.dead_topic))

    def refresh() -> Manifest | None:
        geotagger.refresh()
        return geotagger.index.snapshot.manifest if geotagger.index.snapshot else None

    follow_index(refresh, settings, redis)
    consume(settings, settings.group, settings.uploaded_topic, tagger)


@dataclass(frozen=True)
class _Answers:
    outputs: list[Output]
    uploaded_at: float


class Tagger:
    def __init__(self, settings: Settings, geotagger: Geotagger, redis: RedisLink) -> None:
        self._settings, self._geotagger, self._redis = settings, geotagger, redis
        self._workshop = Workshop(settings)
        self._release = version("geotag-stream")
        for outcome in ("visual", "exif", "unlocated", "failed"):
            metrics.PHOTOS.labels(outcome)

    async def prepare(self, message: Message) -> _Answers:
        answers = await asyncio.gather(*(self._answer(event, message) for event in parse(message)))
        return _Answers([output for outputs in answers for output in outputs], message.timestamp)

    async def deliver(self, prepared: _Answers, sender: Sender) -> Awaitable[object]:
        if prepared.outputs:
            metrics.LATENCY.observe(max(0, time.time() - prepared.uploaded_at))
        return await sender.send(prepared.outputs)

    async def _answer(self, event: Event, message: Message) -> list[Output]:
        if isinstance(event, Skipped | Deletion):
            metrics.SKIPPED.labels(event.reason if isinstance(event, Skipped) else "deletion").inc()
            return []
        if isinstance(event, Refused):
            result = Result.failed(event.id, event.error)
        else:
            outcome = await self._workshop.run(event, lambda data: self._locate(event, data))
            result = Result.failed(event.id, outcome) if isinstance(outcome, InputError) else outcome
        metrics.PHOTOS.labels(result.source or result.status).inc()
        if result.candidates:
            metrics.CONFIDENCE.observe(result.candidates[0].confidence)
        value = result.model_dump_json().encode()
        outputs = [Output(self._settings.located_topic, result.id.encode(), value, message.trace_headers)]
        if result.error:
            error = InputError(result.error.code, result.error.message)
            outputs.insert(0, dead_letter(self._settings.dead_topic, message, result.id, error))
        return outputs

    def _locate(self, upload: Upload, data: bytes) -> Result:
        snapshot, settings, key = self._geotagger.index.snapshot, self._settings, None
        # Later removals change what a pinned version answers, so its results are not cached.
        if snapshot and self._redis.is_configured and not settings.index_version:
            index = snapshot.manifest.uid, snapshot.manifest.version
            request = *index, upload.near, settings.threshold, settings.method, self._geotagger.tuning, self._release
            key = hashlib.sha256(hashlib.sha256(data).digest() + repr(request).encode()).hexdigest()
        if key and (cached := self._redis.cached(key)):
            return cached.model_copy(update={"id": upload.id})
        examination = patiently(lambda: self._geotagger.examine(data, id=upload.id, near=upload.near))
        result = examination.result
        for stage, seconds in examination.seconds.items():
            metrics.STAGE_SECONDS.labels(stage).observe(seconds)
        if key and snapshot is self._geotagger.index.snapshot and not (result.degraded or result.error):
            self._redis.cache(key, result)
        return result
