"""The tagger: photos.uploaded in, photos.located out."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast
from weakref import WeakValueDictionary

from geotag.errors import InputError
from geotag.results import Result
from geotag_workers.intake.events import Deletion, Event, Refused, Skipped, Upload, parse
from geotag_workers.intake.executor import PhotoExecutor
from geotag_workers.intake.schemas import field_map
from geotag_workers.observability import metrics
from geotag_workers.observability.server import serve_monitoring
from geotag_workers.serving.retries import retry_outages
from geotag_workers.serving.service import LocatingService, count
from geotag_workers.settings import Settings
from geotag_workers.shards.connecting import make_geotagger
from geotag_workers.streaming.consuming import consume
from geotag_workers.streaming.dead_letters import dead_letter
from geotag_workers.streaming.messages import Message, Output
from geotag_workers.streaming.sending import Sender
from geotag_workers.streaming.topics import require_topics

METRICS_PORT = 9464


def run_tagger(settings: Settings) -> None:
    service = LocatingService(settings, make_geotagger(settings))
    tagger = Tagger(settings, service)
    serve_monitoring(settings, METRICS_PORT)
    retry_outages(
        lambda: require_topics(settings, settings.uploaded_topic, settings.located_topic, settings.dead_topic)
    )
    service.watch_index()
    consume(settings, settings.group, settings.uploaded_topic, tagger)


@dataclass(frozen=True)
class _Answers:
    outputs: list[Output]
    uploaded_at: float
    earlier: set[asyncio.Task[Any]]
    """The messages in hand that came before, and are about the same photos."""


class Tagger:
    def __init__(self, settings: Settings, service: LocatingService) -> None:
        self._settings, self._service, self._executor = settings, service, PhotoExecutor(settings)
        self._fields = field_map(settings, labeled=False)
        self._latest: WeakValueDictionary[str, asyncio.Task[Any]] = WeakValueDictionary()

    async def prepare(self, message: Message, on_slow: Callable[[], None]) -> _Answers:
        events, task = parse(message, fields=self._fields), asyncio.current_task()
        ids = {event.id for event in events if isinstance(event, Upload | Refused)}
        earlier = {before for id in ids if (before := self._latest.get(id))}
        self._latest.update(dict.fromkeys(ids, cast(asyncio.Task[Any], task)))
        answers = await asyncio.gather(*(self._answer(event, message, on_slow) for event in events))
        return _Answers([output for outputs in answers for output in outputs], message.timestamp, earlier)

    async def deliver(self, prepared: _Answers, sender: Sender) -> None:
        if prepared.earlier:  # or a slow estimate would land on top of its correction
            await asyncio.wait(prepared.earlier)
        if prepared.outputs:
            metrics.LATENCY.observe(max(0, time.time() - prepared.uploaded_at))
        await sender.send(prepared.outputs)

    async def _answer(self, event: Event, message: Message, on_slow: Callable[[], None]) -> list[Output]:
        if isinstance(event, Skipped | Deletion):
            metrics.SKIPPED.labels(event.reason if isinstance(event, Skipped) else "deletion").inc()
            return []
        if isinstance(event, Refused):
            result = Result.failed(event.id, event.error)
        else:
            outcome = await self._executor.run(event, lambda data: self._locate(event, data), on_slow)
            result = Result.failed(event.id, outcome) if isinstance(outcome, InputError) else outcome
        count(result)
        value = result.model_dump_json().encode()
        outputs = [Output(self._settings.located_topic, result.id.encode(), value, message.trace_headers)]
        if result.error:
            error = InputError(result.error.code, result.error.message)
            outputs.insert(0, dead_letter(self._settings.dead_topic, message, result.id, error))
        return outputs

    def _locate(self, upload: Upload, data: bytes) -> Result:
        return retry_outages(
            lambda: self._service.locate(data, upload.id, upload.near, upload.labels.position, upload.labels)
        )
