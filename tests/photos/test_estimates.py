import json

import pytest

from geotag.photos.decoding import decode
from geotag.photos.estimates import write_estimate
from geotag.photos.sidecars import read_sidecars
from geotag.results import Location
from tests.support.deployments import tool
from tests.support.pictures import view

PARIS = Location(lat=48.858301, lon=2.2946, radius_m=60)


@pytest.fixture
def photo(tmp_path):
    (tmp_path / "a.jpg").write_bytes(view())
    return tmp_path / "a.jpg"


def read(path):
    return json.loads(tool("exiftool", "-json", "-n", path))[0]


def edit(path, *changes):
    tool("exiftool", "-overwrite_original", *changes, path)


@pytest.mark.parametrize(("lat", "lon"), [(48.858301, 2.2946), (-0.5, 179.999999), (40.689, -0.000001), (-22.9, -43.2)])
def test_exiftool_reads_the_position_in_every_hemisphere(photo, lat, lon):
    assert write_estimate(photo, Location(lat=lat, lon=lon, radius_m=60.4))
    fields = read(f"{photo}.xmp")
    assert (fields["GPSLatitude"], fields["GPSLongitude"]) == pytest.approx((lat, lon), abs=1e-7)
    assert (fields["GPSHPositioningError"], "Warning" in fields) == (60, False)
    assert read_sidecars(photo).position is None


@pytest.mark.parametrize("name", ["a.jpg.xmp", "a.xmp"])
def test_a_managers_fields_are_kept(photo, name):
    edit(theirs := photo.with_name(name), "-Rating=4", "-Subject=holiday")
    before = theirs.read_bytes()
    for estimate in (Location(lat=1, lon=2, radius_m=30), PARIS):
        assert write_estimate(photo, estimate)
    fields = read(f"{photo}.xmp")
    assert (fields["Rating"], fields["Subject"], fields["GPSLongitude"]) == (4, "holiday", pytest.approx(PARIS.lon))
    write_estimate(photo, None)
    assert theirs.read_bytes() == before
    assert "GPSLatitude" not in read(f"{photo}.xmp")


def test_a_withdrawn_estimate_leaves_no_file(photo):
    write_estimate(photo, PARIS)
    write_estimate(photo, None)
    assert list(photo.parent.iterdir()) == [photo]


def test_a_pin_that_its_owner_moved_is_known_and_stays(photo):
    write_estimate(photo, PARIS)
    sidecar = photo.with_name("a.jpg.xmp")
    sidecar.write_bytes(moved := sidecar.read_bytes().replace(b"48,51.", b"48,52."))
    assert read_sidecars(photo).position.lat == pytest.approx(PARIS.lat + 1 / 60)
    assert not write_estimate(photo, PARIS)
    write_estimate(photo, None)
    assert sidecar.read_bytes() == moved


def test_an_estimate_stays_one_when_a_manager_rewrites_it_or_copies_it_into_the_photo(photo):
    write_estimate(photo, PARIS)
    edit(f"{photo}.xmp", "-Rating=2")
    assert read_sidecars(photo).position is None
    edit(photo, "-TagsFromFile", f"{photo}.xmp", "-GPS:all<XMP:all", "-GPSLatitudeRef=N", "-GPSLongitudeRef=E")
    assert read(photo)["GPSLatitude"] == pytest.approx(PARIS.lat)
    assert decode(photo.read_bytes(), 64).metadata.position is None
