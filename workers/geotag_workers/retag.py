"""New answers for old uploads. No group is joined, and no offset moves."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from geotag.errors import InputError
from geotag.locating.geotagger import Geotagger
from geotag.parallel import map_in_order
from geotag.results import Result
from geotag_workers.intake.events import Deletion, Refused, Upload, parse
from geotag_workers.intake.fetching import Fetcher
from geotag_workers.intake.schemas import field_map
from geotag_workers.settings import Settings
from geotag_workers.streaming.messages import Message
from geotag_workers.streaming.ranges import OffsetRange, Spans, read_spans
from geotag_workers.streaming.topics import read_topic

_NOTHING, _COUNTRY, _CITY, _PIN = range(4)


def fineness(result: Result) -> int:
    return _PIN if result.location else _NOTHING if not result.region else _CITY if result.region.city else _COUNTRY


class Unpinned:
    """The photos whose latest result is `unlocated`."""

    def __init__(self, consumer: Any, topic: str) -> None:
        self._consumer, self._topic = consumer, topic
        self.fineness: dict[str, int] = {}
        self._read_to = {partition: span.stop for partition, span in OffsetRange(topic).spans(consumer).items()}
        for message in read_topic(consumer, topic, from_start=True, follow=False):
            self.fineness.pop(_key(message), None)
            if (result := _result(message)) and result.status == "unlocated":
                self.fineness[result.id] = fineness(result)

    def is_bettered_by(self, result: Result) -> bool:
        """Not where the photo has had another answer meanwhile, which may be a correction."""
        if fineness(result) <= self.fineness.get(result.id, _PIN):
            return False
        ends = self._consumer.end_offsets(list(self._read_to))
        spans = {each: range(start, ends[each]) for each, start in self._read_to.items() if start < ends[each]}
        for message in read_spans(self._consumer, spans):
            self.fineness.pop(_key(message), None)
        self._read_to = ends
        return result.id in self.fineness


@dataclass(frozen=True)
class Retagged:
    message: Message
    results: list[Result]
    """Today's, for those of its photos that had no pin."""


def retag(
    settings: Settings, consumer: Any, spans: Spans, geotagger: Geotagger, unpinned: Unpinned
) -> Iterator[Retagged]:
    """By partition, and then by offset."""
    fetcher, fields = Fetcher(settings), field_map(settings, labeled=False)

    # A result belongs to the last message about its photo, which may lie beyond the spans.
    latest: dict[str, Message] = {}
    for message in read_topic(consumer, settings.uploaded_topic, from_start=True, follow=False):
        where = Message(None, None, partition=message.partition, offset=message.offset, timestamp=message.timestamp)
        for event in parse(message, fields=fields):
            if isinstance(event, Upload | Refused | Deletion) and event.id in unpinned.fineness:
                before = latest.get(event.id)
                if not before or before.partition == where.partition or before.timestamp <= where.timestamp:
                    latest[event.id] = where

    def is_due(event: Upload, message: Message) -> bool:
        where = latest.get(event.id)
        return where is not None and (where.partition, where.offset) == (message.partition, message.offset)

    def answer(upload: Upload) -> Result:
        try:
            with fetcher.fetch(upload.uri) if upload.uri else nullcontext(upload.data or b"") as data:
                said = upload.labels
                return geotagger.examine(data, id=upload.id, near=upload.near, position=said.position, said=said).result
        except InputError as error:
            return Result.failed(upload.id, error)

    def answers(message: Message) -> Retagged:
        uploads = (event for event in parse(message, fields=fields) if isinstance(event, Upload))
        return Retagged(message, [answer(upload) for upload in uploads if is_due(upload, message)])

    return map_in_order(answers, read_spans(consumer, spans), settings.threads)


def _key(message: Message) -> str:
    return (message.key or b"").decode(errors="replace")


def _result(message: Message) -> Result | None:
    """None for another program's message."""
    try:
        return Result.model_validate_json(message.value or b"")
    except ValueError:
        return None
