import json
from datetime import UTC, datetime
from unicodedata import normalize

import pytest
from PIL import Image

from geotag.errors import InputError
from geotag.geo import Position
from geotag.photos.labels import Labels
from geotag.photos.metadata import Metadata
from geotag.photos.precedence import known_metadata
from geotag.photos.sidecars import read_sidecars
from tests.support.deployments import tool
from tests.support.documents import takeout, xmp, xmp_of
from tests.support.pictures import encode, gps_exif

HERE = Position(1, 2)
PLACED = 'exif:GPSLatitude="1,0N" exif:GPSLongitude="2,0E"'
LONG = "PXL_20230809_203449253.LONG_EXPOSURE-02.ORIGINAL.jpg"


@pytest.fixture
def read(tmp_path):
    def read(photo, files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return read_sidecars(tmp_path / photo)

    return read


@pytest.mark.parametrize("name", ["ä.jpg.xmp", "ä.JPG.xmp", "ä.xmp", "ä.XMP", normalize("NFD", "ä.jpg.xmp")])
def test_xmp_sidecars(read, name):
    assert read("ä.jpg", {name: xmp_of(attributes=PLACED)}).position == HERE


@pytest.mark.parametrize(
    ("claim", "position"),
    [
        ('photoshop:SidecarForExtension="MOV"', None),
        ('crs:RawFileName="a.CR2"', None),
        ('photoshop:SidecarForExtension="JPEG"', HERE),
    ],
)
def test_a_short_name_may_be_another_files(read, claim, position):
    assert read("a.jpg", {"a.xmp": xmp_of(attributes=f"{PLACED} {claim}")}).position == position


@pytest.mark.parametrize(
    ("photo", "sidecar", "title"),
    [
        ("a.jpg", "a.jpg.json", None),
        ("a.jpg", "a.jpg.supplemental-metadata.json", None),
        ("a.jpg", "a.jpg.ergänzende-Metadaten.json", None),
        ("a(1).jpg", "a.jpg(1).json", None),
        ("a(1).jpg", "a.JPG.supplemental-metadata(1).json", "a.JPG"),
        ("a(1).jpg", "a(1).jpg.json", "a(1).jpg"),
        ("a.jpeg", "a.jpg.json", "a.jpg"),
        *((f"a-{word}.jpg", "a.jpg.json", "a.jpg") for word in ("edited", "ha editado", "編集済み", "EFFECTS")),
        (normalize("NFD", "a-modifié.jpg"), "a.jpg.json", "a.jpg"),
        ("IMG_1234-wedi golygu.jpg", "IMG_1234.jpg.json", "IMG_1234.jpg"),
        ("a-edited.jpg", "a.HEIC.supplemental-metadata.json", "a.HEIC"),
        ("a-edited(1).jpg", "a.jpg(1).json", "a.jpg"),
        ("a(1)-edited.jpg", "a.jpg(1).json", "a.jpg"),
        ("St. Paul.jpg", "St. Paul.supplemental-metadata.json", "St. Paul"),
        ("a.jpg", "a.json", "a.jpg"),
        ("a(1).jpg", "a.supplemental-metadata(1).json", "a"),
        ("Tom & Ann's.jpg", "Tom _ Ann_s.jpg.json", "Tom & Ann's.jpg"),
        (normalize("NFD", "Brücke.jpg"), "Brücke.jpg.json", "Brücke.jpg"),
        ("PXL_20240101_123456789.NIGHT.jpg", "PXL_20240101_123456789.NIGHT.jpg.supplemental-.json", None),
        ("x" * 41 + ".jpg", "x" * 41 + ".jpg..json", None),
        ("x" * 43 + ".jpg", "x" * 43 + ".jp.json", "x" * 43 + ".jpg"),
        ("x" * 45 + ".jpg", "x" * 45 + "..json", "x" * 45 + ".jpg"),
        ("x" * 43 + "-bea.jpg", "x" * 43 + ".jp.json", "x" * 43 + ".jpg"),
        (f"{LONG[:47]}.jpg", f"{LONG[:46]}.json", LONG),
        (f"{LONG[:47]}(1).jpg", f"{LONG[:46]}(1).json", LONG),
        ("😀" * 24 + ".jpg", "😀" * 23 + ".json", "😀" * 30 + ".jpg"),
    ],
)
def test_takeout_sidecars(read, photo, sidecar, title):
    assert read(photo, {sidecar: takeout(title)}).position == HERE


@pytest.mark.parametrize(
    ("photo", "sidecar", "title"),
    [
        ("a(1).jpg", "a.jpg.json", "a.jpg"),
        ("a.jpg", "a.jpg(1).json", "a.jpg"),
        ("a.png", "a.jpg.json", "a.jpg"),
        ("a.png", "a.json", "a.jpg"),
        ("a.jpg", "a.MOV.supplemental-metadata.json", "a.MOV"),
        ("IMG_12.jpg", "IMG_1.json", "IMG_1"),
        ("IMG_1-2.jpg", "IMG_1.jpg.json", "IMG_1.jpg"),
        ("beach-house.jpg", "beach.jpg.json", "beach.jpg"),
        ("a.jpg", "A.JPG.json", "A.JPG"),
        ("x" * 50 + "2.jpg", "x" * 46 + ".json", "x" * 50 + "1.jpg"),
    ],
)
def test_a_takeout_sidecar_is_not_lent_to_a_namesake(read, photo, sidecar, title):
    assert read(photo, {sidecar: takeout(title), title: b""}).position is None


def test_names_that_were_cut_alike_are_told_apart_by_their_titles(read):
    first, second = ("x" * 46 + f"{number}.jpg" for number in (1, 2))
    files = {"x" * 46 + ".json": takeout(first), "x" * 46 + "(1).json": takeout(second, lat=3)}
    assert (read(first, files).position, read(second, files).position) == (HERE, Position(3, 2))


def test_a_photos_own_sidecar_is_final_even_without_a_position(read):
    assert read("a-edited.jpg", {"a-edited.jpg.json": takeout(lat=0, lon=0), "a.jpg.json": takeout()}).position is None


def test_takeout_gives_the_time_and_the_owners_words(read):
    record = takeout("a.jpg", description="Dusk", photoTakenTime={"timestamp": "1577934245"})
    assert read("a.jpg", {"a.jpg.json": record}) == Metadata(
        HERE, (), datetime(2020, 1, 2, 3, 4, 5, 0, UTC), None, "Dusk"
    )


@pytest.mark.parametrize("options", ["", "-n", "-G", "-G1 -n", "-g", "-long", "-G -n -EXIF:all -XMP:all"])
def test_exiftools_json(read, tmp_path, options):
    (tmp_path / "a.jpg").write_bytes(
        encode(Image.new("RGB", (8, 8)), exif=gps_exif(-22.5, -43.25), xmp=xmp({}, ["x", "7"]))
    )
    found = read("a.jpg", {"a.json": tool("exiftool", "-json", *options.split(), tmp_path / "a.jpg").encode()})
    assert (found.position, found.tags) == (Position(-22.5, -43.25), ("x", "7"))


def test_exiftools_json_about_another_file_is_not_taken(read):
    assert read("a.jpg", {"a.json": [{"SourceFile": "a.mov", "GPSLatitude": 1, "GPSLongitude": 2}]}).position is None


@pytest.mark.parametrize(
    ("photo", "folder"),
    [
        ("tower_1234567_o.jpg", ""),
        ("1234567_0a1b2c3d4e_o.jpg", ""),
        ("img_20190101_1234567_o.jpg", ""),
        ("photos/a_1234567_o.jpg", "part1/"),
    ],
)
@pytest.mark.parametrize(
    ("geo", "position"),
    [
        ([{"latitude": "-22500000", "longitude": "250000", "accuracy": "16"}], Position(-22.5, 0.25)),
        ({"latitude": "-22.5", "longitude": "0.25", "accuracy": "11"}, Position(-22.5, 0.25, 960)),
        ([], None),
    ],
)
def test_flickrs_records(read, photo, folder, geo, position):
    record = {"id": "1234567", "name": "Tower", "date_taken": "2020-01-02 03:04:05", "geo": geo}
    found = read(photo, {f"{folder}photo_1234567.json": record})
    assert found == Metadata(position, (), datetime(2020, 1, 2, 3, 4, 5), None, "Tower")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.xmp", b'<!DOCTYPE x [<!ENTITY a "aaaa">]><x>&a;</x>'),
        ("a.xmp", xmp_of(attributes=PLACED)[:150]),
        ("a.jpg.json", takeout()[:20]),
    ],
    ids=["entities", "cut XMP", "cut JSON"],
)
def test_a_broken_sidecar_fails_its_photo_unless_a_label_gives_the_position(read, tmp_path, name, content):
    with pytest.raises(InputError, match=name):
        read("a.jpg", {name: content})
    assert known_metadata(Metadata(), tmp_path / "a.jpg", Labels(lat=1, lon=2)).position == HERE


def test_another_programs_json_is_no_sidecar(read):
    assert read("a.jpg", {"a.json": b'{"shapes": []}\n{"shapes": []}'}) == Metadata()
