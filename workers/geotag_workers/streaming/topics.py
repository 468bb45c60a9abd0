"""The four topics: making them, checking that they exist, and reading one from outside any group."""

import logging
from collections.abc import Iterator
from typing import Any, TypeVar

from kafka import TopicPartition
from pydantic import BaseModel

from geotag.errors import SetupError
from geotag_workers.settings import Settings
from geotag_workers.streaming.connection import admin, reader
from geotag_workers.streaming.messages import Message

logger = logging.getLogger(__name__)
Record = TypeVar("Record", bound=BaseModel)

_BROKERS_DEFAULT = -1
_POLL_MS = 500
_DAY_MS = 24 * 3600 * 1000
_DEAD_RETENTION_MS = 30 * _DAY_MS
# An indexer that is away for longer misses removals. Kafka's own default is one day.
_TOMBSTONE_RETENTION_MS = 30 * _DAY_MS
# How long a removed photo may stay in the topic. Kafka's own default has no limit.
_COMPACTION_LAG_MS = 7 * _DAY_MS


def create_topics(settings: Settings, partitions: int, replicas: int | None) -> dict[str, bool]:
    """Whether each was created. One that exists is left as it is."""
    large = {"max.message.bytes": str(settings.max_message_bytes)}
    configs = {
        settings.uploaded_topic: large,
        settings.located_topic: {},
        # Compacted, it keeps the latest photo of each id: all that is needed to fill an empty store.
        settings.labeled_topic: {
            **large,
            "cleanup.policy": "compact",
            "delete.retention.ms": str(_TOMBSTONE_RETENTION_MS),
            "max.compaction.lag.ms": str(_COMPACTION_LAG_MS),
        },
        settings.dead_topic: {"retention.ms": str(_DEAD_RETENTION_MS)},
    }
    with admin(settings) as client:
        existing = set(client.list_topics())
        shape = {"num_partitions": partitions, "replication_factor": replicas or _BROKERS_DEFAULT}
        if new := {name: shape | {"configs": config} for name, config in configs.items() if name not in existing}:
            client.create_topics(new, wait_for_metadata=True)
    return {name: name not in existing for name in configs}


def require_topics(settings: Settings, *names: str) -> None:
    # Asks for all topics, since asking for one by name makes some brokers create it.
    with admin(settings) as client:
        existing = set(client.list_topics())
    if missing := [name for name in names if name not in existing]:
        advice = "create it with `geotag topics create`, or name an existing one in the settings"
        raise SetupError("missing_topic", f"Kafka has no topic {', '.join(missing)}; {advice}")


def read_records(
    settings: Settings, topic: str, kind: type[Record], from_start: bool, follow: bool
) -> Iterator[Record]:
    """A topic's messages as `kind`. Those of other programs are passed over."""
    require_topics(settings, topic)
    with reader(settings) as consumer:
        for message in read_topic(consumer, topic, from_start=from_start, follow=follow):
            try:
                record = kind.model_validate_json(message.value or b"")
            except ValueError:
                logger.warning("%s-%d-%d is not one of ours", topic, message.partition, message.offset)
            else:
                yield record


def read_topic(consumer: Any, topic: str, *, from_start: bool, follow: bool) -> Iterator[Message]:
    """Unless following, ends at what the topic held when the reading began."""
    partitions = [TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)]
    consumer.assign(partitions)
    ends = consumer.end_offsets(partitions)
    for partition, offset in (consumer.beginning_offsets(partitions) if from_start else ends).items():
        consumer.seek(partition, offset)
    while follow or any(consumer.position(partition) < ends[partition] for partition in partitions):
        for partition, records in consumer.poll(_POLL_MS).items():
            yield from (_message(record) for record in records if follow or record.offset < ends[partition])


def read_one(consumer: Any, topic: str, partition: int, offset: int) -> Message | None:
    """None where retention or compaction has taken it."""
    where = TopicPartition(topic, partition)
    if not consumer.beginning_offsets([where])[where] <= offset < consumer.end_offsets([where])[where]:
        return None
    return next(read_range(consumer, where, range(offset, offset + 1)), None)


def read_range(consumer: Any, partition: Any, offsets: range) -> Iterator[Message]:
    consumer.assign([partition])
    consumer.seek(partition, offsets.start)
    while consumer.position(partition) < offsets.stop:
        records = consumer.poll(_POLL_MS).get(partition, [])
        yield from (_message(record) for record in records if record.offset in offsets)


def _message(record: Any) -> Message:
    where = record.topic, record.partition, record.offset
    return Message(record.key, record.value, list(record.headers or []), *where, record.timestamp / 1000)
