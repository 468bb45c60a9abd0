"""Putting photos on the queue."""

import base64
import json
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from kafka.errors import MessageSizeTooLargeError, RecordListTooLargeError

from geotag.errors import InputError
from geotag.photos.metadata import Metadata
from geotag.photos.precedence import known_metadata
from geotag.photos.sources import Entry
from geotag_workers.settings import Settings
from geotag_workers.streaming.connection import producer
from geotag_workers.streaming.topics import require_topics

_MAX_UNCONFIRMED_BYTES = 16 * 2**20
_MAX_UNCONFIRMED = 256
_TOO_LARGE = (MessageSizeTooLargeError, RecordListTooLargeError)


def send_entries(
    settings: Settings, entries: Sequence[Entry], *, labeled: bool
) -> Iterator[tuple[Entry, InputError | None]]:
    """Yields each entry once the broker has it, or with the reason why it has not."""
    topic = settings.labeled_topic if labeled else settings.uploaded_topic
    require_topics(settings, topic)
    unconfirmed: deque[tuple[Entry, int, Any]] = deque()
    with producer(settings) as client:
        for entry in entries:
            try:
                value = _value(entry, labeled)
                unconfirmed.append((entry, len(value), client.send(topic, value, entry.id.encode())))
            except InputError as error:
                yield entry, error
            except _TOO_LARGE:
                yield entry, _too_large(len(value))
            while (
                len(unconfirmed) > _MAX_UNCONFIRMED or sum(size for _, size, _ in unconfirmed) > _MAX_UNCONFIRMED_BYTES
            ):
                yield _confirm(*unconfirmed.popleft())
        yield from (_confirm(*waiting) for waiting in unconfirmed)


def send_forgetting(settings: Settings, user: str) -> None:
    """Under a key of its own, so that compaction of the topic keeps it."""
    require_topics(settings, settings.labeled_topic)
    with producer(settings) as client:
        value = json.dumps({"forget_user": user}).encode()
        client.send(settings.labeled_topic, value, f"forget_user:{user}".encode()).get()


def _value(entry: Entry, labeled: bool) -> bytes:
    """Sidecars do not travel, so what they say goes into the message."""
    data, fields = entry.read(), entry.labels.model_dump(exclude_defaults=True)
    known = known_metadata(Metadata(), entry.path, entry.labels)
    if not (labeled or fields or known != Metadata()):
        return data
    fields |= (asdict(known.position) if known.position else {}) | {"tags": known.tags}
    fields |= ({"title": known.title} if known.title else {}) | (
        {"taken": known.taken.isoformat()} if known.taken else {}
    )
    return json.dumps({"id": entry.id, **fields, "image_base64": base64.b64encode(data).decode()}).encode()


def _confirm(entry: Entry, size: int, answer: Any) -> tuple[Entry, InputError | None]:
    try:
        answer.get()
    except _TOO_LARGE:
        return entry, _too_large(size)
    return entry, None


def _too_large(size: int) -> InputError:
    advice = "raise --max-message-bytes and the topic's max.message.bytes, or send it by reference"
    return InputError("too_many_bytes", f"its message of {size} bytes is too large; {advice}")
