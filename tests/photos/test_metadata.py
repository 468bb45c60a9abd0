import json

import pytest
from PIL import Image
from PIL.TiffImagePlugin import IFDRational

from geotag.errors import InputError
from geotag.geo import Position
from geotag.photos.decoding import decode
from geotag.photos.sidecars import read_sidecars
from tests.support.documents import xmp
from tests.support.pictures import encode, gps_exif

UNSET = IFDRational(0, 0)


def read(**options):
    return decode(encode(Image.new("RGB", (8, 8)), **options), 64).metadata


@pytest.mark.parametrize(
    ("exif", "position"),
    [
        (gps_exif(-22.5, -43.25, GPSHPositioningError=12), Position(-22.5, -43.25, 12)),
        (gps_exif(10, 20, GPSLatitudeRef="s"), Position(-10, 20)),
        (gps_exif(10, 20, GPSLatitude=(10, 30, UNSET)), Position(10.5, 20)),
        (gps_exif(10, 0, GPSHPositioningError=UNSET, GPSDOP=0), Position(10, 0)),
        (gps_exif(0, 0), None),
        (gps_exif(213, 20), None),
        (gps_exif(10, 20, GPSStatus="V"), None),
        (gps_exif(10, 20, GPSLongitudeRef=None), None),
        (gps_exif(10, 20, GPSLatitude=(UNSET,) * 3), None),
    ],
)
def test_exif_positions(exif, position):
    assert read(exif=exif).position == position


@pytest.mark.parametrize(
    ("fields", "position"),
    [
        ({"GPSLatitude": "52,30.0N", "GPSLongitude": "1,15,0w"}, Position(52.5, -1.25)),
        ({"GPSLatitude": "5.5", "GPSLatitudeRef": "S", "GPSLongitude": "7", "GPSLongitudeRef": "E"}, Position(-5.5, 7)),
        ({"GPSLatitude": "5.5", "GPSLongitude": "7"}, None),
    ],
)
@pytest.mark.parametrize("as_elements", [False, True])
def test_xmp_positions_and_keywords(fields, position, as_elements):
    metadata = read(xmp=xmp(fields, ["滝"], as_elements))
    assert (metadata.position, metadata.tags) == (position, ("滝",))


def test_broken_xmp_does_not_cost_the_exif_position():
    assert read(exif=gps_exif(1, 2), xmp=b"<unclosed").position == Position(1, 2)


@pytest.mark.parametrize("name", ["a.jpg.xmp", "a.xmp", "a.XMP"])
def test_xmp_sidecars(tmp_path, name):
    (tmp_path / name).write_bytes(xmp({"GPSLatitude": "1,0N", "GPSLongitude": "2,0E"}))
    assert read_sidecars(tmp_path / "a.jpg").position == Position(1, 2)


@pytest.mark.parametrize(
    ("photo", "sidecar"),
    [
        ("a.jpg", "a.jpg.json"),
        ("a.jpg", "a.jpg.supplemental-metadata.json"),
        ("a(1).jpg", "a.jpg(1).json"),
        ("a(1).jpg", "a.jpg.supplemental-metadata(1).json"),
        ("a-edited.jpg", "a.jpg.json"),
        ("PXL_20240101_123456789.NIGHT.jpg", "PXL_20240101_123456789.NIGHT.jpg.supplemental-.json"),
    ],
)
def test_takeout_sidecars(tmp_path, photo, sidecar):
    record = {"geoData": {"latitude": 0.0, "longitude": 0.0}, "geoDataExif": {"latitude": 1.0, "longitude": 2.0}}
    (tmp_path / sidecar).write_text(json.dumps(record))
    assert read_sidecars(tmp_path / photo).position == Position(1, 2)


def test_a_takeout_sidecar_is_not_lent_to_a_namesake(tmp_path):
    long = "x" * 50
    record = {"title": f"{long}1.jpg", "geoData": {"latitude": 1.0, "longitude": 2.0}}
    for name in (f"{long[:46]}.json", "a.jpg.json"):
        (tmp_path / name).write_text(json.dumps(record))
    assert read_sidecars(tmp_path / f"{long}1.jpg").position
    assert not read_sidecars(tmp_path / f"{long}2.jpg").position
    assert not read_sidecars(tmp_path / "a(1).jpg").position


def test_a_sidecar_with_entities_is_refused(tmp_path):
    (tmp_path / "a.xmp").write_text('<!DOCTYPE x [<!ENTITY a "aaaa">]><x>&a;</x>')
    with pytest.raises(InputError, match=r"a\.xmp"):
        read_sidecars(tmp_path / "a.jpg")
