"""A range of a topic, by partitions, offsets and times."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from kafka import TopicPartition

from geotag.errors import SetupError
from geotag_workers.streaming.messages import Message
from geotag_workers.streaming.topics import read_range

Spans = dict[Any, range]


@dataclass(frozen=True)
class OffsetRange:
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


def read_spans(consumer: Any, spans: Spans) -> Iterator[Message]:
    """By partition, and then by offset."""
    for partition, span in spans.items():
        yield from read_range(consumer, partition, span)
