"""What could not be used, with why and where it came from."""

import logging
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from geotag.errors import InputError
from geotag.results import Failure
from geotag_workers.observability import metrics
from geotag_workers.streaming.messages import Message, Output

logger = logging.getLogger(__name__)

# In base64, this still fits Kafka's default limit of 1 MB. A larger message is found again by its offset.
_MAX_COPIED_BYTES = 600_000
_MAX_REASON_LENGTH = 2000


class Source(BaseModel):
    model_config = ConfigDict(frozen=True)

    topic: str
    partition: int
    offset: int

    def __str__(self) -> str:
        return f"{self.topic}-{self.partition}-{self.offset}"


class Original(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]]


class DeadLetter(BaseModel):
    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    schema_version: Literal[1] = Field(default=1, alias="schema")
    id: str
    error: Failure
    source: Source
    original: Original | None = None


def dead_letter(topic: str, message: Message, id: str, error: InputError) -> Output:
    metrics.DEAD_LETTERS.labels(error.code).inc()
    source = Source(topic=message.topic, partition=message.partition, offset=message.offset)
    logger.warning("dead letter %s at %s", error.code, source)
    letter = DeadLetter(
        id=id, error=Failure(code=error.code, message=error.message[:_MAX_REASON_LENGTH]), source=source
    )
    bare = letter.model_dump_json().encode()
    headers = sum(len(name) * 6 + len(value or b"") + 16 for name, value in message.headers)
    if len(message.key or b"") + len(message.value or b"") + headers > _MAX_COPIED_BYTES:
        return Output(topic, id.encode(), bare, message.trace_headers)
    letter.original = Original(key=message.key, value=message.value, headers=message.headers)
    return Output(topic, id.encode(), letter.model_dump_json().encode(), message.trace_headers, smaller=bare)
