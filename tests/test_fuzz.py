"""The parsers raise only our own error. FUZZ_EXAMPLES sets how long they are tried."""

import json
import os
from contextlib import suppress

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from geotag.errors import GeotagError, InputError
from geotag.photos.metadata import parse_xmp
from geotag.photos.sidecars import parse_takeout, read_sidecars
from geotag.photos.sources import list_source
from geotag.results import Result
from geotag_workers.intake.events import Refused, Skipped, parse
from geotag_workers.intake.fetching import Fetcher
from geotag_workers.settings import Settings
from geotag_workers.streaming.dead_letters import DeadLetter, dead_letter
from geotag_workers.streaming.messages import Message
from tests.support.documents import s3_event, xmp

fuzz = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", 200)),
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
NAMES = "id uri image_base64 tags user near lat lon radius_m accuracy_m landmark path Records s3 eventName Event"
NAMES += " specversion data data_base64 bucket object name key geoData geoDataExif latitude longitude title"
texts = st.text(st.characters(), max_size=12) | st.sampled_from(
    ["1,5", "1e999", "48°N", "QUJD", "\ud800", "\0", "a.jpg"]
)
scalars = st.none() | st.booleans() | st.integers() | st.just(10**400) | st.floats() | texts
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(NAMES.split()), inner),
    max_leaves=10,
)


@st.composite
def damaged(draw, *samples):
    """One of the samples, with a few runs of its bytes replaced."""
    data = draw(st.sampled_from(samples))
    for _ in range(draw(st.integers(0, 4))):
        at = draw(st.integers(0, len(data)))
        filling = draw(st.binary(max_size=4) | st.sampled_from([bytes([c]) for c in b'",;\n\r\0/%.-0\\<&']))
        data = data[:at] + filling + data[at + draw(st.integers(0, 4)) :]
    return data


@st.composite
def rewired(draw, *samples):
    """One of the samples as JSON, with any value in place of one of its own."""

    def rewire(node):
        if not isinstance(node, dict | list) or not node or draw(st.integers(0, 5)) == 0:
            return draw(values)
        copy = node.copy()
        at = draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        copy[at] = rewire(node[at])
        return copy

    return json.dumps(rewire(draw(st.sampled_from(samples)))).encode()


OURS = {"id": "a", "uri": "s3://b/a", "lat": 1, "lon": 2, "accuracy_m": 3, "tags": ["t"], "user": "u", "landmark": "l"}
NEAR = {"image_base64": "QUJD", "near": {"lat": 1, "lon": 2, "radius_m": 3}}
MESSAGES = [
    OURS,
    NEAR,
    s3_event("a.jpg"),
    {"specversion": "1.0", "data": OURS},
    {"specversion": "1", "data_base64": "e30="},
]
TAKEOUT = {"title": "a.jpg", "geoData": {"latitude": 1.5, "longitude": 2}}


@fuzz
@given(
    rewired(*MESSAGES) | damaged(*(json.dumps(message).encode() for message in MESSAGES)) | st.binary(),
    st.none() | st.binary(),
    st.sampled_from([b"", b"application/cloudevents-batch+json", b"\xff"]),
    st.booleans(),
)
def test_any_message_becomes_events_that_can_be_published(value, key, content_type, labeled):
    message = Message(key, value, [("content-type", content_type)], "topic")
    events = parse(message, labeled=labeled)
    assert events
    for event in (event for event in events if not isinstance(event, Skipped)):
        error = event.error if isinstance(event, Refused) else InputError("not_a_photo", "for the test")
        assert Result.model_validate_json(Result.failed(event.id, error).model_dump_json()).id == event.id
        assert (
            DeadLetter.model_validate_json(dead_letter("dead", message, event.id, error).value).original.value == value
        )


@fuzz
@given(
    damaged(
        b'title\npath,lat,lon,accuracy_m,tags\n"a.jpg",1.5,2,30,"a;b"\nb.jpg,3,4,,\n',
        "path;lat;lon\na;1,5;2\n".encode("utf-16"),
    )
    | rewired(OURS | {"path": "a.jpg"})
    | st.binary()
)
def test_any_manifest_gives_entries_or_our_error(tmp_path, content):
    (tmp_path / "m.csv").write_bytes(content)
    with suppress(GeotagError):
        for entry in list_source(tmp_path / "m.csv", labeled=True):
            assert entry.id.encode()
            with suppress(InputError):
                read_sidecars(entry.path)
                entry.read()


def on_earth(metadata):
    return metadata.position is None or (abs(metadata.position.lat) <= 90 and abs(metadata.position.lon) <= 180)


@fuzz
@given(
    damaged(xmp({"GPSLatitude": "52,27.58N", "GPSLongitude": "1/1,2/1,3/1W", "GPSHPositioningError": "5/1"}, ["tag"]))
    | st.builds(xmp, st.fixed_dictionaries(dict.fromkeys(["GPSLatitude", "GPSLongitude"], st.text("019/,.- NSEW"))))
)
def test_any_xmp_gives_a_position_on_earth_or_our_error(content):
    with suppress(InputError):
        assert on_earth(parse_xmp(content))


@fuzz
@given(rewired(TAKEOUT) | damaged(json.dumps(TAKEOUT).encode()))
def test_any_takeout_file_gives_a_position_on_earth_or_our_error(content):
    with suppress(InputError):
        assert on_earth(parse_takeout(content, "a.jpg"))


def test_no_file_uri_leaves_its_root(tmp_path):
    (tmp_path / "root").mkdir()
    (tmp_path / "root/a").write_text("inside")
    (tmp_path / "a").write_text("outside")
    fetcher = Fetcher(Settings.load(photo_roots=str(tmp_path / "root"), fetch_deadline_s=0.01))

    @fuzz
    @given(
        st.lists(st.sampled_from(["/", "..", ".", "%2e", "%2f", "%25", "%ff", "\\", "a", "root", "?", "#", ";", "["]))
    )
    def check(steps):
        with suppress(InputError), fetcher.fetch((tmp_path / "root").as_uri() + "".join(steps)) as data:
            assert data == b"inside"

    check()
