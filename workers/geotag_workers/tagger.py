"""The tagger: photos.uploaded in, photos.located out."""

import asyncio
import time
from collections.abc import Awaitable
from dataclasses import dataclass

from geotag.errors import InputError
from geotag.results import Result
from geotag_workers import metrics
from geotag_workers.answering import Answerer, count
from geotag_workers.monitoring import serve_monitoring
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
    answerer = Answerer(settings)
    tagger = Tagger(settings, answerer)
    serve_monitoring(settings, METRICS_PORT)
    patiently(lambda: require_topics(settings, settings.uploaded_topic, settings.located_topic, settings.dead_topic))
    answerer.follow_index()
    consume(settings, settings.group, settings.uploaded_topic, tagger)


@dataclass(frozen=True)
class _Answers:
    outputs: list[Output]
    uploaded_at: float


class Tagger:
    def __init__(self, settings: Settings, answerer: Answerer) -> None:
        self._settings, self._answerer, self._workshop = settings, answerer, Workshop(settings)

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
        count(result)
        value = result.model_dump_json().encode()
        outputs = [Output(self._settings.located_topic, result.id.encode(), value, message.trace_headers)]
        if result.error:
            error = InputError(result.error.code, result.error.message)
            outputs.insert(0, dead_letter(self._settings.dead_topic, message, result.id, error))
        return outputs

    def _locate(self, upload: Upload, data: bytes) -> Result:
        return patiently(lambda: self._answerer.locate(data, upload.id, upload.near))
