"""Running a stretch of a topic again, against one version of an index. No group is joined, and no offset moves."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from kafka import TopicPartition

from geotag.errors import InputError, SetupError
from geotag.evaluation.runs import Judge, Judged, Judgement, Truth
from geotag.parallel import map_in_order
from geotag.results import Result
from geotag_workers.fetching import Fetcher
from geotag_workers.settings import Settings
from geotag_workers.streaming.events import Refused, Upload, parse
from geotag_workers.streaming.messages import Message
from geotag_workers.streaming.topics import read_range

Spans = dict[Any, range]


@dataclass(frozen=True)
class Stretch:
    """Starts are included and ends are not."""

    topic: str
    partitions: list[int] | None = None
    from_offset: int | None = None
    to_offset: int | None = None
    since: datetime | None = None
    until: datetime | None = None

    def spans(self, consumer: Any) -> Spans:
        """Fixed now, so that the replay ends however much arrives meanwhile."""
        known = sorted(consumer.partitions_for_topic(self.topic))
        if unknown := set(self.partitions or []) - set(known):
            raise SetupError("bad_setting", f"{self.topic} has no partition {min(unknown)}")
        partitions = [TopicPartition(self.topic, number) for number in sorted(set(self.partitions or known))]
        firsts, ends = consumer.beginning_offsets(partitions), consumer.end_offsets(partitions)

        def at(time: datetime | None, otherwise: Mapping[Any, int]) -> Mapping[Any, int]:
            if time is None:
                return otherwise
            found = consumer.offsets_for_times(dict.fromkeys(partitions, int(time.timestamp() * 1000)))
            return {each: found[each].offset if found.get(each) else ends[each] for each in partitions}

        starts, stops, last = (
            at(self.since, firsts),
            at(self.until, ends),
            2**63 if self.to_offset is None else self.to_offset,
        )
        return {each: range(max(starts[each], self.from_offset or 0), min(stops[each], last)) for each in partitions}


def replay(
    settings: Settings, consumer: Any, spans: Spans, judge: Judge, truths: Mapping[str, Truth]
) -> Iterator[list[Judged]]:
    """Each message's results, by partition and then by offset."""
    fetcher = Fetcher(settings)

    def answer(event: Upload | Refused) -> Judged:
        labels = event.labels if isinstance(event, Upload) else None
        truth = truths.get(event.id) or (Truth(labels.position, None, labels.landmark) if labels else Truth())
        try:
            if isinstance(event, Refused):
                raise event.error
            with fetcher.fetch(event.uri) if event.uri else nullcontext(event.data or b"") as data:
                return judge(event.id, data, replace(truth, user=truth.user or event.labels.user), event.near)
        except InputError as error:
            known = Judgement(truth=truth.position and (truth.position.lat, truth.position.lon), kind=truth.kind)
            return Judged(**dict(Result.failed(event.id, error)), evaluation=known)

    def answers(message: Message) -> list[Judged]:
        events = parse(message, labeled=message.topic != settings.uploaded_topic)
        return [answer(event) for event in events if isinstance(event, Upload | Refused)]

    messages = (message for partition, span in spans.items() for message in read_range(consumer, partition, span))
    return map_in_order(answers, messages, settings.threads)
