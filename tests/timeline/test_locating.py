"""Time, words and pixels together."""

import csv
import io
import json
import re
from dataclasses import replace
from datetime import datetime, timedelta

import pytest
from PIL import ExifTags, Image

from geotag import Geotagger
from geotag.geo import Position
from geotag.locating.pipeline import Request
from geotag.photos.decoding import decode
from geotag.photos.headers import read_header
from geotag.photos.labels import Authorship
from geotag.timeline.offsets import parse_offset
from geotag.timeline.shots import Clock, Shot
from geotag.timeline.timeline import Timeline
from geotag_workers.demo.scenes import Scene
from tests.support.commands import geotag, geotag_json
from tests.support.doubt import doubtful_view
from tests.support.pictures import UNINDEXED_SCENE, encode, gps_exif, view

pytestmark = pytest.mark.xdist_group("words")

NOON = datetime(2024, 5, 4, 12)


def shot(camera, minute, position=None, pixels=None, format="JPEG"):
    exif = gps_exif(*position) if position else Image.Exif()
    exif[ExifTags.Base.Model] = camera
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: f"{NOON + timedelta(minutes=minute):%Y:%m:%d %H:%M:%S}"}
    return encode(pixels or Image.new("RGB", (64, 64)), format, exif=exif.tobytes())


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"])
def test_the_first_pass_reads_what_decoding_does(tmp_path, format):
    (path := tmp_path / "photo").write_bytes(data := shot("phone", 0, (10, 20), format=format))
    assert read_header(path) == decode(data, 1).metadata
    assert read_header(path).taken == NOON


def test_without_an_index_a_folder_is_placed_by_time_and_words_and_no_estimate_places_another(tmp_path):
    photos = {"gps": shot("phone", 0, (41, 12)), "near": shot("phone", 15), "far": shot("phone", 30)}
    photos |= {"other": shot("camera", 68), "ben": shot("phone", 1)}
    for name, data in photos.items():
        (tmp_path / f"{name}.jpg").write_bytes(data)
    rows = "gps.jpg,,,,\nnear.jpg,,,,\nfar.jpg,,Wien,5,5\nother.jpg,,,,\nben.jpg,ben,,,\n"
    (manifest := tmp_path / "list.csv").write_text("path,user,tags,lat,lon\n" + rows)
    env = {"XDG_STATE_HOME": str(tmp_path / "state")}
    found = list(csv.DictReader(io.StringIO(geotag("locate", manifest, "--csv", "--xmp", env=env).stdout)))
    assert [row["source"] for row in found] == ["exif", "time", "", "", ""]
    assert (found[2]["lat"], found[2]["region_city"], found[2]["region_country"]) == ("", "Vienna", "AT")
    assert [path.name for path in tmp_path.glob("*.xmp")] == ["near.jpg.xmp"]
    again = geotag_json("locate", manifest, "--clock-offset", "camera=-1:07")
    assert [row["source"] for row in again] == ["exif", "time", None, "time", None]


def test_the_offset_of_a_second_camera_is_found_reported_and_used(tmp_path):
    for scene, minute in enumerate([0, 9, 23, 30]):
        phone = shot("phone", minute, (41 + minute / 10_000, 12), Scene(scene).view(1))
        (tmp_path / f"phone{scene}.jpg").write_bytes(phone)
        (tmp_path / f"camera{scene}.jpg").write_bytes(shot("camera", minute + 67.3, pixels=Scene(scene).view(2)))
    done = geotag("locate", tmp_path, "--json")
    reported = re.search(r"camera: clock offset (\S+) to phone", done.stderr)[1]
    assert parse_offset(reported) == timedelta(minutes=-67.3)
    results = [json.loads(line) for line in done.stdout.splitlines()]
    assert [each["source"] for each in results] == ["time"] * 4 + ["exif"] * 4
    assert [each["location"]["lat"] for each in results[:4]] == [each["location"]["lat"] for each in results[4:]]


def test_pixels_and_time_check_each_other(geotagger):
    def locate(photo, position, minutes):
        timeline = Timeline([Shot("known", Clock(None, None), NOON, Position(*position))])
        request = Request("a", photo, said=Authorship(taken=NOON + timedelta(minutes=minutes)))
        return replace(geotagger.pipeline(), sources=lambda: timeline).run(request).result

    here, alone = Scene(2).position, geotagger.locate(view(2))
    assert locate(view(UNINDEXED_SCENE), here, 1).source == "time"
    sharpened = locate(view(2), here, 10)
    assert (sharpened.source, sharpened.location) == ("visual", alone.location)
    vetoed = locate(view(2), (10, 10), 1)
    assert (vetoed.source, vetoed.location) == ("visual", alone.location)
    doubtful = doubtful_view(geotagger)
    nearby, elsewhere = (locate(doubtful, at, 40).confidence for at in (here, (10, 10)))
    assert elsewhere < nearby == pytest.approx(geotagger.locate(doubtful).confidence, abs=0.01)


def test_words_weigh_a_guess_and_give_a_region_only_without_a_pin(geotagger):
    doubtful = doubtful_view(geotagger)
    plain, contradicted = (geotagger.locate(doubtful, tags=tags) for tags in ([], ["reykjavik", "iceland"]))
    assert contradicted.confidence < plain.confidence
    assert geotagger.locate(view(2), position=Position(1, 2), tags=["reykjavik"]).region is None
    unknown = geotagger.locate(view(UNINDEXED_SCENE), title="Reykjavík, Iceland", tags=[Scene(2).name])
    assert (unknown.status, unknown.location, unknown.region.country) == ("unlocated", None, "IS")


def test_a_users_own_references_place_their_upload_and_nobody_elses(own_index, tmp_path):
    (tmp_path / "a.jpg").write_bytes(shot("phone", 0, (41, 12), Scene(8).view(1)))
    (tmp_path / "list.csv").write_text("path,id,user,private\na.jpg,a,anna,false\n")
    geotag("index", "add", tmp_path / "list.csv", "--index", own_index)
    geotagger = Geotagger.open(own_index)
    asks = [
        ("anna", "phone", "b"),
        ("ben", "phone", "b"),
        (None, "phone", "b"),
        ("anna", "camera", "b"),
        ("anna", "phone", "a"),
    ]
    sources = [geotagger.locate(shot(camera, 2), user=user, id=id).source for user, camera, id in asks]
    assert sources == ["time", None, None, None, None]
