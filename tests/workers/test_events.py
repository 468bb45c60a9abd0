import base64
import json

import pytest

from geotag.errors import SetupError
from geotag.geo import Area, Position
from geotag_workers.intake.events import Deletion, Refused, Skipped, Upload, parse
from geotag_workers.intake.schemas import field_map
from geotag_workers.settings import Settings
from geotag_workers.streaming.messages import Message
from tests.support.documents import s3_event
from tests.support.pictures import inline

PHOTO = b"\xff\xd8\xfb\xff pixels"
ENCODED = base64.b64encode(PHOTO).decode()
OBJECT = Upload("photos/a b/é+%20.jpg", uri="s3://photos/a%20b/%C3%A9%2B%2520.jpg")
CREATED = s3_event("a b/é+%20.jpg")


def events(value, key=b"key", labeled=False, fields=None, **headers):
    value = value if isinstance(value, bytes | None) else json.dumps(value).encode()
    pairs = [(name.replace("content_", "content-"), text.encode()) for name, text in headers.items()]
    return parse(Message(key, value, pairs, "topic", 2, 7), labeled=labeled, fields=fields)


def cloud_event(**fields):
    return {"specversion": "1.0", "id": "the-event", "type": "upload", "source": "app", **fields}


def sns(document, kind="Notification"):
    return {"Type": kind, "MessageId": "the-event", "TopicArn": "arn:aws:sns:::a", "Message": json.dumps(document)}


def event_bridge(kind, deletion_type=None, **fields):
    detail = CREATED["Records"][0]["s3"]
    detail = detail | {"object": detail["object"] | {"version-id": "v1"}, "deletion-type": deletion_type}
    return {"id": "the-event", "detail-type": kind, "source": "aws.s3", "detail": detail} | fields


def of_one_version(name):
    document = s3_event("a b/é+%20.jpg", name=name)
    document["Records"][0]["s3"]["object"]["versionId"] = "v1"
    return document


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (PHOTO, Upload("key", PHOTO)),
        (inline(PHOTO, id=5), Upload("5", PHOTO)),
        (b"\xef\xbb\xbf " + json.dumps(inline(PHOTO, landmark="ignored")).encode(), Upload("key", PHOTO)),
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
        (sns(CREATED), OBJECT),
        (sns("You have chosen to subscribe", "SubscriptionConfirmation"), Skipped("other")),
        (event_bridge("Object Created"), OBJECT),
        (sns(event_bridge("Object Created")), OBJECT),
        (event_bridge("Object Tags Added"), Skipped("other")),
        (event_bridge("Upload", source="app", detail={"uri": "s3://b/a"}), Upload("key", uri="s3://b/a")),
        (event_bridge("Object Deleted", "Delete Marker Created"), Deletion(OBJECT.id)),
        (event_bridge("Object Deleted", "Permanently Deleted"), Deletion(OBJECT.id, OBJECT.uri)),
        (of_one_version("LifecycleExpiration:Delete"), Deletion(OBJECT.id, OBJECT.uri)),
        (of_one_version("LifecycleExpiration:DeleteMarkerCreated"), Deletion(OBJECT.id)),
        (s3_event("a.jpg", name="s3:ObjectRemoved:NoOP"), Skipped("other")),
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


@pytest.mark.parametrize("labeled", [False, True])
def test_a_message_may_state_its_position(labeled):
    assert events(inline(PHOTO, lat=1, lon=2, accuracy_m=3), labeled=labeled)[0].labels.position == Position(1, 2, 3)


def test_a_setting_maps_another_programs_fields_to_ours():
    pairs = "id=photo.id, uri=photo.files.1.url, user=by.name, lat=at.0, lon=at.1, near.lat=at.0, near.lon=at.1"
    fields = field_map(Settings.load(upload_fields=f"{pairs}, near.radius_m=reach"), labeled=False)
    photo = {"id": 7, "files": [{"url": "s3://b/small"}, {"url": "s3://b/a"}]}
    theirs = {
        "id": "the-event",
        "photo": photo,
        "by": {"name": "ann"},
        "at": [1, 2],
        "reach": 3,
        "tags": {"not": "ours"},
    }
    for value in (theirs, sns(theirs)):
        (event,) = events(value, fields=fields)
        assert (event.id, event.uri, event.near, event.labels.user) == ("7", "s3://b/a", Area(1, 2, 3), "ann")
        assert event.labels.position == Position(1, 2)
    assert events(inline(PHOTO), fields=fields) == [Upload("key", PHOTO)]
    assert events(theirs | {"photo": {"files": 1}}, fields=fields)[0].error.code == "bad_message"


@pytest.mark.parametrize("pairs", ["url=photo.url", "id=photo.id", "uri", "uri=a,landmark=b"])
def test_a_mapping_that_cannot_work_is_refused_at_the_start(pairs):
    with pytest.raises(SetupError, match="--upload-fields"):
        field_map(Settings.load(upload_fields=pairs), labeled=False)


@pytest.mark.parametrize(
    ("value", "id", "code"),
    [
        (b"{broken", "key", "bad_message"),
        ([1], "key", "bad_message"),
        (sns(sns(sns(sns(CREATED)))), "key", "bad_message"),
        (inline(PHOTO, id="a", lat=1), "a", "bad_message"),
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
