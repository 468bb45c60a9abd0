"""The parsers raise only our own error. FUZZ_EXAMPLES sets how long they are tried."""

import json
import os
from contextlib import suppress

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from geotag.errors import GeotagError, InputError
from geotag.photos.embedded import read_metadata
from geotag.photos.iptc import parse_iptc
from geotag.photos.jxl import pixel_count
from geotag.photos.sidecars import parse_json_sidecar, read_sidecars
from geotag.photos.sources import list_source
from geotag.photos.takeout import Candidate, candidates
from geotag.photos.times import parse_time
from geotag.photos.xmp import parse_xmp
from geotag.photos.xmp_editing import edit_xmp
from geotag.results import Result
from geotag_workers.intake.events import Refused, Skipped, parse
from geotag_workers.intake.fetching import Fetcher
from geotag_workers.settings import Settings
from geotag_workers.streaming.dead_letters import DeadLetter, dead_letter
from geotag_workers.streaming.messages import Message
from tests.support.documents import s3_event, xmp
from tests.support.pictures import box, cr3_container, gps_exif, iptc, jxl

fuzz = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", 200)),
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
NAMES = "id uri image_base64 tags user near lat lon radius_m accuracy_m landmark path Records s3 eventName Event"
NAMES += " specversion data data_base64 bucket object name key geoData geoDataExif latitude longitude title"
NAMES += " taken private val num"
texts = st.text(st.characters(), max_size=12) | st.sampled_from(
    ["1,5", "1e999", "48°N", "QUJD", "\ud800", "\0", "a.jpg", "0001-01-01T00:00+14:00"]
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
TAKEOUT = {"title": "a.jpg", "geoData": {"latitude": 1.5, "longitude": 2}, "photoTakenTime": {"timestamp": "1"}}
FLICKR = {
    "id": "1",
    "name": "a",
    "date_taken": "2020-01-02 03:04:05",
    "geo": [{"latitude": "1500000", "longitude": "2", "accuracy": "9"}],
}
EXIFTOOL = {
    "SourceFile": "a.jpg",
    "GPSLatitude": "1 deg 2' N",
    "EXIF": {"GPSLongitude": 2},
    "Subject": ["t"],
    "Title": "t",
}
TIFF = gps_exif(1.5, 2, GPSDateStamp="2020:01:02", GPSTimeStamp=(1, 2, 3), GPSHPositioningError=4).tobytes()[6:]
PACKET = xmp({"GPSLatitude": "1,0N", "GPSLongitude": "2,0E", "DateTimeOriginal": "2020-01-02T03:04"}, ["tag"])
DOT = Image.new("RGB", (1, 1))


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
        b'SourceFile,GPSLatitude,GPSLongitude,Keywords,taken\na.jpg,"1 deg 2\' 3"" S",4,"a, b",2020:01:02 03:04:05\n',
    )
    | rewired(OURS | {"path": "a.jpg", "taken": "2020-01-02T03:04", "private": True}, EXIFTOOL)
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
        assert on_earth(parse_xmp(content).metadata)


@fuzz
@given(
    rewired(TAKEOUT, FLICKR, [EXIFTOOL]) | damaged(*(json.dumps(each).encode() for each in (TAKEOUT, FLICKR, EXIFTOOL)))
)
def test_any_json_sidecar_gives_a_position_on_earth_or_our_error(content):
    with suppress(InputError):
        found = parse_json_sidecar(content, "a.jpg", Candidate("a.jpg.json"))
        assert found is None or (on_earth(found) and repr(found).encode())


@fuzz
@given(
    damaged(
        TIFF,
        b"MMOR" + TIFF[4:],
        cr3_container({271: "Canon"}, {}, gps_exif(1, 2)[34853], PACKET),
        jxl(DOT, box(b"Exif", TIFF), box(b"brob", b"xml abc")),
    )
)
def test_any_container_gives_a_position_on_earth_or_none(content):
    assert on_earth(read_metadata(content, DOT))
    assert pixel_count(content) > 0


@fuzz
@given(damaged(b"8BIM\4\4\0\0\0\0\0\x20" + iptc(((1, 90), b"\x1b%G"), ((2, 25), b"K\xf6ln"), ((2, 55), b"20200102"))))
def test_any_iptc_gives_printable_keywords(content):
    assert all(tag.encode() for tag in parse_iptc(content).tags)


@fuzz
@given(damaged(b"2024:05:31 14:30:00.5+02:00", b"9999-12-31T23:59-12:00", b"20240531T143000Z"))
def test_any_time_is_refused_or_survives_being_written_again(content):
    try:
        time = parse_time(content.decode("latin-1"))
    except ValueError:
        return
    assert time is None or parse_time(time.isoformat()) == time


@fuzz
@given(st.lists(st.sampled_from(["a", ".", "jpg", ".JPG", "(1)", "-edited", "-", "é", "x" * 44, ".suppl"]), max_size=5))
def test_any_photo_finds_the_sidecar_with_its_own_name(parts):
    name = "".join(["b", *parts, ".jpg"])
    assert next(candidates(name, frozenset([name, "b.jpg.json", f"{name}.json"]))).name == f"{name}.json"


@fuzz
@given(damaged(PACKET), texts)
def test_any_xmp_is_refused_or_edited_into_well_formed_xml(content, city):
    with suppress(InputError):
        edited = parse_xmp(edit_xmp(content, {"exif:GPSLatitude": None, "photoshop:City": city}))
        assert not edited.damage and "exif:GPSLatitude" not in edited.properties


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
