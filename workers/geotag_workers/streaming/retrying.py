"""Sending dead letters' messages again, once their cause is mended."""

from collections.abc import Iterator

from geotag.errors import InputError
from geotag_workers.settings import Settings
from geotag_workers.streaming.connection import producer, reader
from geotag_workers.streaming.dead_letters import DeadLetter, Source
from geotag_workers.streaming.topics import read_one, read_records, read_topic


def read_dead_letters(settings: Settings, code: str | None, ids: list[str]) -> Iterator[DeadLetter]:
    for letter in read_records(settings, settings.dead_topic, DeadLetter, from_start=True, follow=False):
        if code in (None, letter.error.code) and (not ids or letter.id in ids):
            yield letter


def retry_dead_letters(settings: Settings, code: str | None, ids: list[str]) -> Iterator[tuple[str, InputError | None]]:
    """Each id once, from its latest letter, so that failing again does not multiply a message."""
    latest: dict[tuple[str, str], Source] = {}
    for letter in read_dead_letters(settings, code, ids):
        known = latest.setdefault((letter.source.topic, letter.id), letter.source)
        latest[letter.source.topic, letter.id] = max(known, letter.source, key=lambda source: source.offset)
    for id in set(ids) - {id for _, id in latest}:
        yield id, InputError("not_found", "there is no dead letter with this id")
    due, superseded = set(latest.values()), _superseded_labels(settings, latest)
    with producer(settings) as client, reader(settings) as consumer:
        for letter in read_dead_letters(settings, code, ids):
            source = letter.source
            if source not in due or source.topic not in (settings.uploaded_topic, settings.labeled_topic):
                continue
            due.remove(source)
            if source in superseded:
                yield letter.id, InputError("superseded", "the photo has been updated or removed since")
            elif original := letter.original or read_one(consumer, source.topic, source.partition, source.offset):
                # A message with no key is named after its offset, and must keep that name.
                key = original.key or letter.id.encode()
                headers = [(name, value or b"") for name, value in original.headers]
                client.send(source.topic, original.value, key, headers).get()
                yield letter.id, None
            else:
                yield letter.id, InputError("not_found", f"{source} is no longer in its topic")


def _superseded_labels(settings: Settings, latest: dict[tuple[str, str], Source]) -> set[Source]:
    """Labeled messages whose key has a later message. Sending one again would undo an update or a removal."""
    sources = {id.encode(): source for (topic, id), source in latest.items() if topic == settings.labeled_topic}
    superseded = set()
    if sources:
        with reader(settings) as consumer:
            for message in read_topic(consumer, settings.labeled_topic, from_start=True, follow=False):
                source = sources.get(message.key or b"")
                if source and message.partition == source.partition and message.offset > source.offset:
                    superseded.add(source)
    return superseded
