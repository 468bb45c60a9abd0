import itertools
import re
from datetime import datetime

import numpy as np
import pytest
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import IFDRational

from geotag.geo import Position
from geotag.photos.coordinates import parse_coordinate
from geotag.photos.decoding import decode
from geotag.photos.labels import Labels
from geotag.photos.metadata import Metadata
from geotag.photos.precedence import known_metadata
from geotag.photos.sidecars import read_sidecars
from tests.support.documents import xmp, xmp_of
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
        ({"GPSLatitude": "5.5", "GPSLongitude": "7"}, Position(5.5, 7)),
        ({"GPSLatitude": "+60.75", "GPSLongitude": "-135.5"}, Position(60.75, -135.5)),
        ({"GPSLatitude": "-5.5", "GPSLatitudeRef": "S", "GPSLongitude": "5e-05"}, Position(-5.5, 0.00005)),
        ({"GPSLatitude": "48,8584N", "GPSLongitude": "W 2 15 0"}, Position(48.8584, -2.25)),
        ({"GPSLatitude": "48/1 30/1 0/0 N", "GPSLongitude": "2 deg 15.0 West"}, Position(48.5, -2.25)),
        ({"GPSLatitude": "5,30E", "GPSLongitude": "7,0N"}, None),
        ({"GPSLatitude": "5,75N", "GPSLongitude": "7,0E"}, None),
        ({"GPSLatitude": "", "GPSLongitude": ""}, None),
    ],
)
@pytest.mark.parametrize("as_elements", [False, True])
def test_xmp_positions_and_keywords(fields, position, as_elements):
    metadata = read(xmp=xmp(fields, ["滝"], as_elements))
    assert (metadata.position, metadata.tags) == (position, ("滝",))


def test_broken_xmp_does_not_cost_the_exif_position():
    assert read(exif=gps_exif(1, 2), xmp=b"<unclosed").position == Position(1, 2)


PLACED = xmp({"GPSLatitude": "1,0N", "GPSLongitude": "2,0E"}, ["tag"])


@pytest.mark.parametrize(
    "packet",
    [
        PLACED.replace(b"x:xmpmeta", b"x:xml_doc"),
        PLACED[PLACED.index(b"<rdf:RDF") : PLACED.index(b"</x:")],
        PLACED.replace(b"<dc:subject>", b"<photoshop:Credit>x</photoshop:Credit><dc:subject>"),
        re.sub(rb'xmlns:(exif|dc)="[^"]*"', b"", PLACED),
        PLACED.replace(b"exif:", b"ns1:").replace(b"xmlns:exif", b"xmlns:ns1"),
        PLACED.replace(b"<dc:subject>", b"<dc:rights>Smith & Sons \x01</dc:rights><dc:subject>"),
        b'<?xpacket begin="\xef\xbb\xbf"?>' + PLACED + b'  <?xpacket end="w"?>\0\0',
        b'\n<?xml version="1.0"?>' + PLACED,
        PLACED.decode().encode("utf-8-sig"),
        PLACED.decode().encode("utf-16"),
    ],
    ids=itertools.count(),
)
def test_xmp_as_programs_write_it(tmp_path, packet):
    (tmp_path / "a.xmp").write_bytes(packet)
    assert read(xmp=packet) == read_sidecars(tmp_path / "a.jpg") == Metadata(Position(1, 2), ("tag",))


@pytest.mark.parametrize("longitude", ["GpsLongitude", "GpsLongtitude"])
def test_a_drones_own_fields_count_where_exif_has_no_fix(longitude):
    packet = xmp_of(attributes=f'drone-dji:GpsLatitude="+48.5000" drone-dji:{longitude}="-2.2500"')
    assert read(exif=gps_exif(0, 0), xmp=packet).position == Position(48.5, -2.25)


@pytest.mark.parametrize(("structure", "position"), [("LocationCreated", Position(3, 4)), ("LocationShown", None)])
def test_a_location_structure_counts_only_where_it_is_the_cameras(structure, position):
    item = '<rdf:Bag><rdf:li exif:GPSLatitude="3,0N" exif:GPSLongitude="4,0E"/></rdf:Bag>'
    elements = f"<Iptc4xmpExt:{structure}>{item}</Iptc4xmpExt:{structure}>"
    assert read(xmp=xmp_of(elements)).position == position
    assert read(xmp=xmp_of(elements, 'exif:GPSLatitude="1,0N" exif:GPSLongitude="2,0E"')).position == Position(1, 2)


@pytest.mark.parametrize("seed", range(3))
def test_a_coordinate_reads_the_same_in_every_notation(seed):
    random = np.random.default_rng(seed)
    for degrees, minutes, seconds, is_west in random.integers(0, (180, 60, 60, 2), (100, 4)).tolist():
        size, letter = degrees + minutes / 60 + seconds / 3600, "EW"[is_west]
        for text in (
            f"{'+-'[is_west]}{size:.9f}",
            f"{letter} {size:.9f}°",
            f"{degrees},{minutes + seconds / 60:.7f}{letter}",
            f"{degrees},{minutes},{seconds}{letter}",
            f"{degrees} deg {minutes}' {seconds:.2f}\" {letter}",
            f"{degrees}°{minutes}′{seconds}″{letter}",
        ):
            for lon in (parse_coordinate(text, "EW"), Labels(lat=1, lon=text).lon):
                assert lon == pytest.approx(-size if is_west else size, abs=1e-8), text


@pytest.mark.parametrize(
    ("tags", "fix", "taken"),
    [
        ({}, None, "2024-05-31T00:30:00"),
        ({"SubsecTimeOriginal": "07", "OffsetTimeOriginal": "-03:30"}, None, "2024-05-31T00:30:00.070000-03:30"),
        ({"OffsetTimeOriginal": "   :  "}, None, "2024-05-31T00:30:00"),
        ({}, (22, 29, 20), "2024-05-31T00:30:00+02:00"),
        ({}, (18, 45, 0), "2024-05-31T00:30:00+05:45"),
        ({}, (22, 15, 0), "2024-05-31T00:30:00"),  # a stale fix
        ({"DateTimeOriginal": "0000:00:00 00:00:00"}, None, None),
        ({"DateTimeOriginal": "    ", "DateTimeDigitized": "2020:01:02 03:04:05"}, None, "2020-01-02T03:04:05"),
    ],
)
def test_the_capture_time_is_aware_where_its_offset_is_known(tags, fix, taken):
    exif = gps_exif(1, 2, GPSDateStamp=fix and "2024:05:30", GPSTimeStamp=fix)
    tags = {"DateTimeOriginal": "2024:05:31 00:30:00"} | tags
    exif[ExifTags.IFD.Exif] = {ExifTags.Base[name]: value for name, value in tags.items()}
    found = read(exif=exif).taken
    assert (found and found.isoformat()) == taken


def test_labels_come_before_sidecars_and_sidecars_before_the_photo(tmp_path):
    own = Metadata(Position(1, 1), ("own",), datetime(2001, 1, 1, 1), "Canon", "own")
    fields = 'exif:DateTimeOriginal="2002-02-02T02:00:00" photoshop:Headline="side"'
    (tmp_path / "a.xmp").write_bytes(xmp_of(attributes=fields))
    found = known_metadata(own, tmp_path / "a.jpg", Labels(lat=3, lon=3))
    assert found == Metadata(Position(3, 3), ("own",), datetime(2002, 2, 2, 2), "Canon", "side")
    found = known_metadata(own, tmp_path / "a.jpg", Labels(taken="2003:03:03 03:00:00", title="label", tags="t"))
    assert found == Metadata(Position(1, 1), ("t",), datetime(2003, 3, 3, 3), "Canon", "label")


def test_immichs_tags_are_keywords():
    tags = "<digiKam:TagsList><rdf:Seq><rdf:li>Places/Paris</rdf:li><rdf:li>dusk</rdf:li></rdf:Seq></digiKam:TagsList>"
    assert read(xmp=xmp_of(tags)).tags == ("Paris", "dusk")


def test_a_copy_of_the_cameras_name_does_not_cost_it_its_serial_number():
    assert Metadata(camera="Canon R5").completed_by(Metadata(camera="Canon R5 77")).camera == "Canon R5 77"


def test_a_copy_of_the_time_does_not_cost_it_its_offset():
    own = Metadata(taken=datetime.fromisoformat("2001-01-01T01:00:00.5+02:00"))
    assert known_metadata(own, labels=Labels(taken="2001:01:01 01:00:00")).taken == own.taken
