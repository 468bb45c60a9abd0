"""What a message announces: raw photos, our JSON, S3 and MinIO notifications, and envelopes around any of them."""

import base64
import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Annotated, Any
from urllib.parse import quote, unquote_plus

from pydantic import AliasChoices, Field

from geotag.errors import InputError
from geotag.geo import Area
from geotag.limits import MAX_JSON_DEPTH, MAX_TEXT_LENGTH, MAX_URI_LENGTH
from geotag.photos.labels import LATITUDE, LONGITUDE, Checked, Labels, Text
from geotag_workers.intake.mapping import FieldMap
from geotag_workers.streaming.messages import Message

MAX_RECORDS = 1000
# Beside a photo's base64, JSON holds a few fields. More commas than this would cost memory for nothing.
_MAX_JSON_VALUES = 200_000
# Such as a CloudEvent around an SNS notification around an EventBridge event.
_MAX_ENVELOPES = 3
_VIDEO_SUFFIXES = {".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".3gp", ".mts", ".mpg", ".mpeg", ".wmv"}
_VIDEO_BRANDS = (b"isom", b"iso2", b"mp41", b"mp42", b"qt  ", b"M4V ", b"3gp", b"avc1", b"MSNV", b"XAVC")
_SIDECAR_SUFFIXES = {".xmp", ".json", ".aae"}


@dataclass(frozen=True)
class Upload:
    id: str
    data: bytes | None = None
    uri: str | None = None
    labels: Labels = field(default_factory=Labels)
    near: Area | None = None


@dataclass(frozen=True)
class Deletion:
    id: str
    unless_at: str | None = None
    """Set where one version of an S3 object was deleted. The photo stays if another version is still at this URI."""


@dataclass(frozen=True)
class Skipped:
    reason: str


@dataclass(frozen=True)
class Forgetting(Skipped):
    """The deletion of an account, which only the indexer acts on."""

    user: str


@dataclass(frozen=True)
class Refused:
    id: str
    error: InputError


Event = Upload | Deletion | Skipped | Refused


class Near(Checked):
    lat: Annotated[float, Field(ge=-90, le=90), LATITUDE]
    lon: Annotated[float, Field(ge=-180, le=180), LONGITUDE]
    radius_m: Annotated[float, Field(gt=0)]

    @property
    def area(self) -> Area:
        return Area(self.lat, self.lon, self.radius_m)


class Identity(Checked):
    model_config = Checked.model_config | {"str_strip_whitespace": False}

    id: Text | None = None


class Whereabouts(Checked):
    uri: Annotated[str, Field(max_length=MAX_URI_LENGTH)] | None = None
    near: Near | None = None


class ForgetMessage(Checked):
    """Removes all of a user's photos from the index. It goes to the topic of labeled photos."""

    forget_user: Text


class _Named(Checked):
    name: Text


class _Object(Checked):
    key: Annotated[str, Field(max_length=MAX_URI_LENGTH)]
    contentType: str = ""
    versionId: str | None = Field(None, validation_alias=AliasChoices("versionId", "version-id"))


class _S3(Checked):
    bucket: _Named
    object: _Object


class _Record(Checked):
    eventName: str
    s3: _S3


@dataclass(frozen=True)
class _Context:
    id: str
    labeled: bool
    fields: FieldMap | None
    envelopes: int = 0

    def unwrapped(self) -> "_Context":
        if self.envelopes == _MAX_ENVELOPES:
            raise InputError("bad_message", f"the message has more than {_MAX_ENVELOPES} envelopes")
        return replace(self, envelopes=self.envelopes + 1)


def parse(message: Message, *, labeled: bool = False, fields: FieldMap | None = None) -> list[Event]:
    """Never raises: what cannot be understood comes back as Refused. Only `labeled` messages may name a landmark."""
    id = _key_text(message.key) or f"{message.topic}-{message.partition}-{message.offset}"
    if message.value is None:
        return [Deletion(id)]
    try:
        return _from_bytes(message.value, message.header("content-type"), _Context(id, labeled, fields))
    except InputError as error:
        return [Refused(id, error)]


def _key_text(key: bytes | None) -> str:
    """Empty where it cannot serve as an id."""
    text = (key or b"")[: 4 * MAX_TEXT_LENGTH + 1].decode(errors="backslashreplace")
    return text if len(text) <= MAX_TEXT_LENGTH else ""


def _from_bytes(value: bytes, content_type: str, context: _Context) -> list[Event]:
    if value[:256].removeprefix(b"\xef\xbb\xbf").lstrip()[:1] in (b"{", b"["):
        document = _load_json(value)
        if content_type.lower().startswith("application/cloudevents-batch") and isinstance(document, list):
            return _each_record(document, lambda part: _from_json(part, context))
        return _from_json(document, context)
    is_video = content_type.lower().startswith("video/") or _is_video(value)
    return [Skipped("video") if is_video else Upload(context.id, value)]


def _from_json(document: Any, context: _Context) -> list[Event]:
    id = context.id
    try:
        if not isinstance(document, dict):
            raise InputError("bad_message", "the JSON is not an object")
        if context.labeled and "forget_user" in document:
            return [Forgetting("deletion", ForgetMessage.check(document, "bad_message").forget_user)]
        if context.fields and (ours := context.fields.translate(document)):
            document = ours
        elif (events := _from_envelope(document, context)) is not None:
            return events
        elif document.get("Event") == "s3:TestEvent":
            return [Skipped("test")]
        elif "Records" in document:
            return _each_record(document["Records"], lambda record: [_from_record(record, id)])
        elif "s3" in document and "eventName" in document:
            return [_from_record(document, id)]
        id = Identity.check(document, "bad_message").id or id
        return [_from_our_json(document, id, context.labeled)]
    except InputError as error:
        return [Refused(id, error)]


def _from_envelope(document: dict[str, Any], context: _Context) -> list[Event] | None:
    """None where the document is no envelope. An envelope's own id names the event, not the photo."""
    if "specversion" in document:  # CloudEvents
        if "data_base64" in document:
            data = _from_base64(document["data_base64"])
            return _from_bytes(data, str(document.get("datacontenttype")), context.unwrapped())
        return [Skipped("other")] if document.get("data") is None else _from_json(document["data"], context.unwrapped())
    if "TopicArn" in document and "Message" in document:  # SNS
        if document.get("Type") != "Notification":
            return [Skipped("other")]
        return _from_json(_load_json(str(document["Message"]).encode(errors="replace")), context.unwrapped())
    if "detail-type" in document and "detail" in document:  # EventBridge
        kind, detail = document["detail-type"], document["detail"]
        if document.get("source") != "aws.s3":
            return _from_json(detail, context.unwrapped())
        if kind not in ("Object Created", "Object Deleted") or not isinstance(detail, dict):
            return [Skipped("other")]
        is_marker = detail.get("deletion-type") == "Delete Marker Created"
        removal = "ObjectRemoved:DeleteMarkerCreated" if is_marker else "ObjectRemoved:Delete"
        record = {"eventName": "ObjectCreated:Put" if kind == "Object Created" else removal, "s3": detail}
        return [_from_record(record, context.id)]
    return None


def _from_our_json(document: dict[str, Any], id: str, labeled: bool) -> Event:
    fields, encoded = Whereabouts.check(document, "bad_message"), document.get("image_base64")
    if (fields.uri is None) == (encoded is None):
        raise InputError("bad_message", "the message needs either `uri` or `image_base64`")
    # An upload that the index learns from may ask for privacy, but cannot waive it.
    as_upload = {"landmark": None, "private": document.get("private") is True or None}
    labels = Labels.check(document if labeled else document | as_upload, "bad_message")
    data = None if encoded is None else _from_base64(encoded)
    if _is_video(data or b"") or _suffix((fields.uri or "").partition("?")[0]) in _VIDEO_SUFFIXES:
        return Skipped("video")
    return Upload(id, data, fields.uri, labels, fields.near.area if fields.near else None)


def _from_record(document: Any, id: str) -> Event:
    try:
        record = _Record.check(document, "bad_message")
    except InputError as error:
        return Refused(id, error)
    bucket, key = record.s3.bucket.name, unquote_plus(record.s3.object.key)
    name, uri = record.eventName.removeprefix("s3:"), f"s3://{bucket}/{quote(key)}"
    if name.startswith(("ObjectRemoved:Delete", "LifecycleExpiration:Delete")):
        is_one_version = record.s3.object.versionId and not name.endswith("DeleteMarkerCreated")
        is_photo = not key.endswith("/") and _suffix(key) not in _VIDEO_SUFFIXES | _SIDECAR_SUFFIXES
        return Deletion(f"{bucket}/{key}", uri if is_one_version and is_photo else None)
    if not name.startswith("ObjectCreated:") or name.endswith(("Tagging", "Retention", "LegalHold")):
        return Skipped("other")
    if record.s3.object.contentType.startswith("video/") or _suffix(key) in _VIDEO_SUFFIXES:
        return Skipped("video")
    if key.endswith("/") or _suffix(key) in _SIDECAR_SUFFIXES:
        return Skipped("other")
    return Upload(f"{bucket}/{key}", uri=uri)


def _load_json(value: bytes) -> Any:
    if value.count(b",") > _MAX_JSON_VALUES:
        raise InputError("bad_message", f"the JSON holds more than the limit of {_MAX_JSON_VALUES} values")
    too_deep = InputError("json_too_deep", f"the JSON is nested deeper than the limit of {MAX_JSON_DEPTH}")
    try:
        document = json.loads(value)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise InputError("bad_message", f"the JSON cannot be read: {error}") from None
    level = [document]
    for _ in range(MAX_JSON_DEPTH):
        children = (child for node in level for child in (node.values() if isinstance(node, dict) else node))
        level = [child for child in children if isinstance(child, dict | list)]
    if level:
        raise too_deep
    return document


def _each_record(records: Any, read: Callable[[Any], list[Event]]) -> list[Event]:
    """An empty list counts as one skipped event."""
    if not isinstance(records, list) or len(records) > MAX_RECORDS:
        raise InputError("bad_message", f"the records must be a list of at most {MAX_RECORDS}")
    return [event for record in records for event in read(record)] or [Skipped("other")]


def _from_base64(text: Any) -> bytes:
    try:
        # As browsers and other languages write it: behind a data: prefix, wrapped, URL-safe or without padding.
        payload = "".join(text.rpartition("base64,")[2].split()).rstrip("=")
        return base64.b64decode(payload + "=" * (-len(payload) % 4), altchars=b"-_", validate=True)
    except (AttributeError, ValueError):
        raise InputError("bad_message", "the photo is not valid base64") from None


def _suffix(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def _is_video(data: bytes) -> bool:
    is_mp4 = data[4:8] == b"ftyp" and data[8:12].startswith(_VIDEO_BRANDS)
    return is_mp4 or data.startswith(b"\x1a\x45\xdf\xa3") or data[8:12] == b"AVI "
