import json
import os
import re

import exiv2
import pytest
from PIL import Image

from geotag.errors import InputError
from geotag.photos.decoding import decode
from geotag.photos.estimates import write_estimate
from geotag.photos.folders import listing_folders_once, names_in
from geotag.photos.sidecars import read_sidecars
from geotag.results import Landmark, Location, NearestCity, Result
from tests.support.deployments import tool
from tests.support.documents import xmp, xmp_of
from tests.support.pictures import encode, gps_exif, view


def estimate(lat, lon, city=None, landmark=None):
    return Result(
        id="a",
        status="located",
        source="visual",
        location=Location(lat=lat, lon=lon, radius_m=60.4),
        place=city and NearestCity(city=city, country="FR", distance_km=1),
        landmark=landmark and Landmark(label=landmark, score=1),
    )


PARIS = estimate(48.858301, 2.2946, "Paris", "Eiffel Tower")
LYON = estimate(45.76, 4.83, "Lyon")
UNLOCATED = Result(id="a", status="unlocated")


@pytest.fixture
def photo(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
    (tmp_path / "a.jpg").write_bytes(view())
    return tmp_path / "a.jpg"


@pytest.fixture
def sidecar(photo):
    return photo.with_name("a.jpg.xmp")


def by_exiftool(path):
    return json.loads(tool("exiftool", "-json", "-n", path))[0]


def by_exiv2(path):
    """As digiKam and darktable read it."""
    image = exiv2.ImageFactory.open(str(path))
    image.readMetadata()
    return {field.key().split(".", 2)[2]: field.toString() for field in image.xmpData()}


def edit(path, *changes):
    tool("exiftool", "-overwrite_original", *changes, path)


def edit_with_exiv2(path, **changes):
    image = exiv2.ImageFactory.open(str(path))
    image.readMetadata()
    for key, text in changes.items():
        image.xmpData()[f"Xmp.{key.replace('_', '.')}"] = text
    image.writeMetadata()


def names(photo):
    return sorted(path.name for path in photo.parent.iterdir())


@pytest.mark.parametrize(("lat", "lon"), [(48.858301, 2.2946), (-0.5, 179.999999), (40.689, -0.000001), (-22.9, -43.2)])
def test_exiftool_reads_the_position_in_every_hemisphere(photo, sidecar, lat, lon):
    assert write_estimate(photo, estimate(lat, lon)).action == "written"
    fields = by_exiftool(sidecar)
    assert (fields["GPSLatitude"], fields["GPSLongitude"]) == pytest.approx((lat, lon), abs=1e-7)
    assert (fields["GPSHPositioningError"], "Warning" in fields) == (60, False)
    assert read_sidecars(photo).position is None
    assert write_estimate(photo, estimate(lat, lon)).action == "unchanged"


@pytest.mark.parametrize("name", ["a.jpg.xmp", "a.xmp"])
def test_a_managers_sidecar_is_the_only_one_and_keeps_its_fields(photo, name):
    tags = ["-Rating=4", "-Subject=holiday", "-XMP:GPSVersionID=2.2.0.0", "-XMP:Country=Frankreich"]
    edit(theirs := photo.with_name(name), *tags)
    theirs.chmod(0o640)
    before = theirs.read_bytes()
    for result in (LYON, PARIS):
        assert write_estimate(photo, result).sidecar == theirs
    expected = {"Rating": "4", "Country": "Frankreich", "City": "Paris", "Location": "Eiffel Tower"}
    for fields in (by_exiftool(theirs), by_exiv2(theirs)):
        assert {key: str(fields[key]) for key in expected} == expected
    assert by_exiv2(theirs)["GPSLongitude"] == "2,17.67600E"
    write_estimate(photo, UNLOCATED)
    assert (theirs.read_bytes(), theirs.stat().st_mode & 0o777, names(photo)) == (before, 0o640, ["a.jpg", name])


@pytest.mark.parametrize("as_elements", [False, True])
@pytest.mark.parametrize("prefix", [b"exif", b"e"])
def test_what_is_left_of_an_earlier_position_is_never_doubled_and_comes_back(photo, sidecar, as_elements, prefix):
    left = {
        "GPSVersionID": "2.2.0.0",
        "GPSLatitude": "",
        "GPSProcessingMethod": "CELLID",
        "GPSHPositioningError": "5/1",
    }
    packet = xmp(left, ["kept"], as_elements).replace(b"exif:", prefix + b":").replace(b":exif", b":" + prefix)
    sidecar.write_bytes(packet.replace(b"<rdf:Description", b'<rdf:Description rdf:about="uuid:1"'))
    write_estimate(photo, PARIS)
    fields = by_exiv2(sidecar)
    assert (fields["GPSLatitude"], fields["GPSHPositioningError"], fields["subject"]) == (
        "48,51.49806N",
        "60/1",
        "kept",
    )
    write_estimate(photo, UNLOCATED)
    assert by_exiv2(sidecar) == {name: text for name, text in left.items() if text} | {
        "subject": "kept",
        "InstanceID": "uuid:1",
    }


def test_a_sidecar_with_a_doubled_version_is_mended(photo, sidecar):
    sidecar.write_bytes(xmp_of("<exif:GPSVersionID>2.2.0.0</exif:GPSVersionID>" * 2))
    write_estimate(photo, PARIS)
    assert by_exiv2(sidecar)["GPSVersionID"] == "2.2.0.0"


def test_a_name_stays_text(photo, sidecar):
    label = '</Iptc4xmpCore:Location>"Café" & <滝> ]]> --> \\1'
    write_estimate(photo, estimate(1, 2, landmark=f"{label}\x07"))
    assert by_exiv2(sidecar)["Location"] == by_exiftool(sidecar)["Location"] == label
    assert write_estimate(photo, estimate(1, 2, landmark=f"{label}\x07")).action == "unchanged"


def test_a_withdrawn_estimate_leaves_no_file_and_may_come_back(photo):
    write_estimate(photo, PARIS)
    assert (write_estimate(photo, UNLOCATED).action, names(photo)) == ("withdrawn", ["a.jpg"])
    assert write_estimate(photo, PARIS).action == "written"


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda path: edit(path, "-Rating=2", "-City=Passy"),
        lambda path: edit_with_exiv2(path, xmp_Rating="2", photoshop_City="Passy"),
    ],
    ids=["exiftool", "Exiv2"],
)
def test_an_estimate_is_replaced_and_withdrawn_in_a_sidecar_that_another_program_rewrote(photo, sidecar, rewrite):
    write_estimate(photo, PARIS)
    rewrite(sidecar)
    write_estimate(photo, LYON)
    fields = by_exiv2(sidecar)
    assert (fields["GPSLatitude"], fields["City"], "Location" in fields) == ("45,45.60000N", "Passy", False)
    rewrite(sidecar)
    write_estimate(photo, UNLOCATED)
    assert by_exiv2(sidecar) == {"Rating": "2", "City": "Passy"}


def set_coordinates(path, text):
    path.write_bytes(re.sub(rb"(<exif:GPSL\w+tude>)[^<]*", rb"\g<1>" + text, path.read_bytes()))


@pytest.mark.parametrize(
    "reject",
    [
        lambda path: edit(path, "-GPSLatitude=", "-GPSLongitude="),
        lambda path: edit(path, "-GPS*="),
        lambda path: set_coordinates(path, b""),
        lambda path: set_coordinates(path, b"0"),
    ],
    ids=["deleted", "all GPS deleted", "emptied", "zeroed"],
)
def test_a_pin_that_its_owner_deleted_stays_rejected_on_any_machine(photo, sidecar, reject, monkeypatch, tmp_path):
    write_estimate(photo, PARIS)
    reject(sidecar)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another machine"))
    assert [write_estimate(photo, each).action for each in (PARIS, UNLOCATED, LYON)] == [
        "rejected",
        "unchanged",
        "rejected",
    ]
    fields = by_exiv2(sidecar)
    assert fields.get("GPSLatitude", "") in ("", "0") and "City" not in fields
    write_estimate(photo, LYON, force=True)
    assert by_exiv2(sidecar)["GPSLatitude"] == "45,45.60000N"


def test_a_deleted_sidecar_is_a_rejection_too(photo, sidecar):
    write_estimate(photo, PARIS)
    sidecar.unlink()
    assert (write_estimate(photo, PARIS).action, names(photo)) == ("rejected", ["a.jpg"])
    assert write_estimate(photo, PARIS, force=True).action == "written"


def test_a_pin_that_its_owner_moved_is_known_and_stays(photo, sidecar):
    write_estimate(photo, PARIS)
    sidecar.write_bytes(moved := sidecar.read_bytes().replace(b"48,51.", b"48,52."))
    assert read_sidecars(photo).position.lat == pytest.approx(PARIS.location.lat + 1 / 60)
    assert write_estimate(photo, PARIS, force=True).action == "theirs"
    write_estimate(photo, UNLOCATED)
    assert sidecar.read_bytes() == moved


def test_an_estimate_stays_one_when_a_manager_rewrites_it_or_copies_it_into_the_photo(photo, sidecar):
    write_estimate(photo, PARIS)
    edit(sidecar, "-Rating=2")
    assert read_sidecars(photo).position is None
    edit(photo, "-TagsFromFile", sidecar, "-GPS:all<XMP:all", "-GPSLatitudeRef=N", "-GPSLongitudeRef=E")
    assert by_exiftool(photo)["GPSLatitude"] == pytest.approx(PARIS.location.lat)
    assert decode(photo.read_bytes(), 64).metadata.position is None


def test_a_dry_run_changes_nothing(photo, sidecar):
    assert (write_estimate(photo, PARIS, dry_run=True).action, names(photo)) == ("written", ["a.jpg"])
    assert write_estimate(photo, PARIS).action == "written"
    before = sidecar.read_bytes()
    assert (write_estimate(photo, UNLOCATED, dry_run=True).action, sidecar.read_bytes()) == ("withdrawn", before)


def test_the_short_name_is_for_a_lone_photo_or_the_raw_file_of_a_pair(photo):
    assert write_estimate(photo, PARIS, name="short", dry_run=True).sidecar.name == "a.xmp"
    (raw := photo.with_suffix(".NEF")).touch()
    assert write_estimate(photo, PARIS, name="short", dry_run=True).sidecar.name == "a.jpg.xmp"
    assert write_estimate(raw, PARIS, name="short").sidecar.name == "a.xmp"
    before = photo.with_suffix(".xmp").read_bytes()
    assert [write_estimate(photo, each).action for each in (LYON, UNLOCATED)] == ["shared", "unchanged"]
    assert photo.with_suffix(".xmp").read_bytes() == before


def test_the_estimate_moves_into_a_sidecar_that_a_manager_makes_later(photo, sidecar):
    write_estimate(photo, PARIS)
    (theirs := photo.with_suffix(".xmp")).write_bytes(xmp({}, ["later"]))
    assert (write_estimate(photo, PARIS).sidecar, names(photo)) == (theirs, ["a.jpg", "a.xmp"])
    assert (by_exiv2(theirs)["subject"], by_exiv2(theirs)["City"]) == ("later", "Paris")


def test_of_two_sidecars_with_the_owners_fields_neither_is_dropped(photo, sidecar):
    sidecar.write_bytes(xmp({}, ["one"]))
    photo.with_suffix(".xmp").write_bytes(xmp({}, ["other"]))
    assert [write_estimate(photo, each).sidecar for each in (PARIS, LYON)] == [sidecar] * 2
    assert read_sidecars(photo).tags == ("one", "other")


def test_an_estimate_never_hides_the_position_of_a_photo_that_shares_the_sidecar(photo):
    photo.with_suffix(".png").write_bytes(encode(Image.new("RGB", (8, 8)), "PNG", exif=gps_exif(1, 2)))
    photo.with_suffix(".xmp").write_bytes(xmp({}))
    assert (write_estimate(photo, PARIS).action, photo.with_suffix(".xmp").read_bytes()) == ("shared", xmp({}))


def test_another_files_sidecar_is_left_alone(photo):
    photo.with_suffix(".xmp").write_bytes(theirs := xmp_of(attributes='photoshop:SidecarForExtension="MOV"'))
    assert write_estimate(photo, PARIS, name="short").sidecar.name == "a.jpg.xmp"
    assert photo.with_suffix(".xmp").read_bytes() == theirs


@pytest.mark.parametrize("packet", [xmp({})[:-30], xmp({}).decode().encode("utf-16")], ids=["cut short", "UTF-16"])
def test_a_sidecar_that_cannot_be_changed_safely_stays(photo, sidecar, packet):
    sidecar.write_bytes(packet)
    with pytest.raises(InputError, match="safely"):
        write_estimate(photo, PARIS)
    assert sidecar.read_bytes() == packet


def test_a_command_lists_a_folder_once_however_many_sidecars_it_writes(photo, tmp_path, monkeypatch):
    photos, listed, listdir = [photo, tmp_path / "b.jpg", tmp_path / "c.jpg"], [], os.listdir
    for other in photos[1:]:
        other.write_bytes(view())
    monkeypatch.setattr(os, "listdir", lambda folder: listed.append(folder) or listdir(folder))
    with listing_folders_once():
        assert [write_estimate(each, PARIS, name="short").action for each in photos] == ["written"] * 3
        assert write_estimate(photo, PARIS, name="short").action == "unchanged"
    assert listed == [tmp_path]
    assert "b.xmp" in names_in(tmp_path)
