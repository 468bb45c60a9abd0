"""JSON Schemas of the messages, from the models that read and write them."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from geotag.photos.labels import Labels
from geotag.results import Result
from geotag_workers.intake.events import ForgetMessage, Identity, Near, Whereabouts
from geotag_workers.intake.mapping import FieldMap
from geotag_workers.settings import Settings, bad_setting
from geotag_workers.streaming.dead_letters import DeadLetter


class _Photo(Labels, Whereabouts, Identity):
    model_config = ConfigDict(
        json_schema_extra={
            "oneOf": [
                {"required": [name], "properties": {name: {"type": "string"}}} for name in ("uri", "image_base64")
            ]
        }
    )

    image_base64: str | None = Field(None, json_schema_extra={"contentEncoding": "base64"})


class UploadMessage(_Photo):
    """A photo to locate, where the message is JSON rather than the photo's own bytes. Its lat and lon always win."""

    landmark: SkipJsonSchema[None] = None
    private: bool | None = Field(None, description="True keeps it private if the index learns from it.")


class LabeledMessage(_Photo):
    """A photo for the index. Without lat and lon, its own GPS is used."""


MESSAGES: dict[str, type[BaseModel]] = {
    "upload": UploadMessage,
    "labeled": LabeledMessage,
    "forget": ForgetMessage,
    "result": Result,
    "dead-letter": DeadLetter,
}


def schema_of(message: str) -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | MESSAGES[message].model_json_schema()


def field_map(settings: Settings, *, labeled: bool) -> FieldMap | None:
    """How the settings say to read another program's JSON, if they do."""
    setting, model = ("labeled_fields", LabeledMessage) if labeled else ("upload_fields", UploadMessage)
    if not (pairs := getattr(settings, setting)):
        return None
    names = {*model.model_json_schema()["properties"], *(f"near.{name}" for name in Near.model_fields)}
    try:
        return FieldMap(pairs, names)
    except ValueError as error:
        raise bad_setting(setting, str(error)) from None
