"""JSON Schemas of the messages, from the models that read and write them."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from geotag.photos.labels import Authorship, Labels
from geotag.results import Result
from geotag_workers.intake.events import Identity, Whereabouts
from geotag_workers.streaming.dead_letters import DeadLetter


class UploadMessage(Authorship, Whereabouts, Identity):
    """A photo to locate, where the message is JSON rather than the photo's own bytes."""

    model_config = ConfigDict(
        json_schema_extra={
            "oneOf": [
                {"required": [name], "properties": {name: {"type": "string"}}} for name in ("uri", "image_base64")
            ]
        }
    )

    image_base64: str | None = Field(None, json_schema_extra={"contentEncoding": "base64"})


class LabeledMessage(Labels, UploadMessage):
    """A photo for the index. Without lat and lon, its own GPS is used."""


MESSAGES: dict[str, type[BaseModel]] = {
    "upload": UploadMessage,
    "labeled": LabeledMessage,
    "result": Result,
    "dead-letter": DeadLetter,
}


def schema_of(message: str) -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | MESSAGES[message].model_json_schema()
