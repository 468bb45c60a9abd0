import base64
import json

import pytest

from geotag.geo import Area, Position
from geotag_workers.intake.events import Deletion, Refused, Skipped, Upload, parse
from geotag_workers.streaming.messages import Message
from tests.support.documents import s3_event
from tests.support.pictures import inline

PHOTO = b"\xff\xd8\xfb\xff pixels"
ENCODED = base64.b64encode(PHOTO).decode()
OBJECT = Upload("photos/a b/é+%20.jpg", uri="s3://photos/a%20b/%C3%A9%2B%2520.jpg")
CREATED = s3_event("a b/é+%20.jpg")


def events(value, key=b"key", labeled=False, **headers):
    value = value if isinstance(value, bytes | None) else json.dumps(value).encode()
    pairs = [(name.replace("content_", "content-"), text.encode()) for name, text in headers.items()]
    return parse(Message(key, value, pairs, "topic", 2, 7), labeled=labeled)


def cloud_event(**fields):
    return {"specversion": "1.0", "id": "the-event", "type": "upload", "source": "app", **fields}


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (PHOTO, Upload("key", PHOTO)),
        (inline(PHOTO, id=5), Upload("5", PHOTO)),
        (b"\xef\xbb\xbf " + json.dumps(inline(PHOTO, lat="ignored")).encode(), Upload("key", PHOTO)),
        ({"image_base64": f"data:image/jpeg;base64,{ENCODED[:4]}\n{ENCODED[4:]}"}, Upload("key", PHOTO)),
        ({"image_base64": base64.urlsafe_b64encode(PHOTO).decode().rstrip("=")}, Upload("key", PHOTO)),
        (inline(PHOTO, near={"lat": 1, "lon": 2, "radius_m": 3}), Upload("key", PHOTO, near=Area(1, 2, 3))),
        (CREATED, OBJECT),
        (
            {
                "EventName": "s3:ObjectCreated:Put",
                "Key": OBJECT.id,
                **s3_event("a b/é+%20.jpg", name="s3:ObjectCreated:Put"),
            },
            OBJECT,
        ),
        (cloud_event(data=CREATED), OBJECT),
        (cloud_event(data={"id": "a", "uri": "s3://b/a"}), Upload("a", uri="s3://b/a")),
        (cloud_event(data_base64=ENCODED), Upload("key", PHOTO)),
        (None, Deletion("key")),
        (s3_event("a.jpg", name="ObjectRemoved:Delete"), Deletion("photos/a.jpg")),
        ({"Service": "Amazon S3", "Event": "s3:TestEvent"}, Skipped("test")),
        (s3_event("a.MOV"), Skipped("video")),
        (b"\0\0\0\x18ftypmp42 film", Skipped("video")),
        (s3_event("folder/"), Skipped("other")),
        (s3_event("a.jpg", name="s3:ObjectAccessed:Get"), Skipped("other")),
        (s3_event("a.jpg", name="s3:ObjectCreated:PutTagging"), Skipped("other")),
    ],
)
def test_what_a_message_announces(value, expected):
    assert events(value) == [expected]


def test_a_binary_cloud_event_is_its_data():
    assert events(PHOTO, ce_specversion="1.0", ce_id="event", content_type="image/jpeg") == [Upload("key", PHOTO)]


def test_without_a_key_the_offset_names_the_photo():
    assert events(PHOTO, key=None) == [Upload("topic-2-7", PHOTO)]


def test_one_bad_record_does_not_take_the_others_with_it():
    document = s3_event("a.jpg", "b.jpg")
    document["Records"].insert(1, {"eventName": "ObjectCreated:Put"})
    assert [(type(event), event.id) for event in events(document)] == [
        (Upload, "photos/a.jpg"),
        (Refused, "key"),
        (Upload, "photos/b.jpg"),
    ]


def test_only_labeled_messages_state_a_position():
    message = inline(PHOTO, lat=1, lon=2, accuracy_m=3)
    assert events(message, labeled=True)[0].labels.position == Position(1, 2, 3)
    assert events(message)[0].labels.position is None


@pytest.mark.parametrize(
    ("value", "id", "code"),
    [
        (b"{broken", "key", "bad_message"),
        ([1], "key", "bad_message"),
        ({"id": "a"}, "a", "bad_message"),
        (inline(PHOTO, id="a", uri="s3://b/a"), "a", "bad_message"),
        ({"id": "a", "image_base64": "!!"}, "a", "bad_message"),
        (inline(PHOTO, id="\ud800"), "key", "bad_message"),
        (inline(PHOTO, id="x" * 2000), "key", "bad_message"),
        (inline(PHOTO, id="a", near={"lat": 95, "lon": 0, "radius_m": 1}), "a", "bad_message"),
        (inline(PHOTO, id="a", tags=["t"] * 501), "a", "too_many_tags"),
        (b"[" * 33 + b"]" * 33, "key", "json_too_deep"),
        (b"[" * 100_000, "key", "json_too_deep"),
    ],
)
def test_a_bad_message_is_refused_by_name(value, id, code):
    (event,) = events(value)
    assert (event.id, event.error.code) == (id, code)


def test_an_empty_batch_is_counted_as_skipped():
    headers = [("content-type", b"application/cloudevents-batch+json")]
    assert parse(Message(None, b"[]", headers, "topic")) == [Skipped("other")]
