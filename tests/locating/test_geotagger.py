import csv
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageFilter

from geotag import GeotagError, Geotagger
from geotag.geo import Area, metres, to_points
from geotag.index.store import Store
from geotag.index.writer import IndexWriter
from geotag.indexing.references import make_reference
from geotag.locating.verification import Verification
from geotag.photos.content import shows_a_scene
from geotag.photos.labels import Labels
from geotag.training.run import train_index
from geotag_workers.demo.scenes import Scene
from tests.support import non_scenes
from tests.support.documents import xmp
from tests.support.pictures import UNINDEXED_SCENE, encode, gps_exif, view


def error_m(result, lat, lon):
    return metres(to_points(result.location.lat, result.location.lon), to_points(lat, lon))


@pytest.fixture
def index_of(tmp_path, extractor):
    """A Geotagger on the given photos, each with its labels."""

    def build(*photos):
        writer = IndexWriter(Store(tmp_path / "made"))
        writer.create(extractor.model)
        made = [make_reference(extractor, f"r{n}", data, Labels(**labels)) for n, (data, labels) in enumerate(photos)]
        writer.publish({reference.details.id: reference for reference in made}, extractor.model)
        train_index(writer)
        return Geotagger.open(tmp_path / "made")

    return build


def test_indexed_scenes_are_located_and_named_and_the_others_are_not(geotagger, scenes):
    indexed = {Scene(number).name for number in range(UNINDEXED_SCENE)}
    with (scenes / "queries.csv").open() as file:
        for row in csv.DictReader(file):
            result, name = geotagger.locate(scenes / row["path"]), row["tags"].split(";")[0]
            if name in indexed:
                assert (result.status, result.source, result.landmark.label) == ("located", "visual", name)
                assert error_m(result, float(row["lat"]), float(row["lon"])) <= result.location.radius_m < 500
                assert (result.location.lat, result.confidence) == (
                    result.candidates[0].lat,
                    result.candidates[0].confidence,
                )
            else:
                assert (result.status, result.location, result.landmark) == ("unlocated", None, None)
            confidences = [candidate.confidence for candidate in result.candidates]
            assert confidences == sorted(confidences, reverse=True)
            assert 0 < sum(confidences) <= 1.0001


def doubtful():
    """Blurred, so that its confidence does not round to 1 whatever the evidence."""
    return encode(Scene(2).view(100).filter(ImageFilter.GaussianBlur(3)))


def test_dvems_score_changes_the_confidence(geotagger, monkeypatch):
    with_dvem = geotagger.locate(doubtful())
    monkeypatch.setattr(Verification, "dvem", lambda _, locations: np.zeros(len(locations)))
    assert geotagger.locate(doubtful()).confidence < with_dvem.confidence


@pytest.mark.parametrize("method", ["dvem", "gvr", "visnn"])
def test_each_method_alone_finds_the_place(geotagger, method):
    result = replace(geotagger, method=method, threshold=0).locate(view(3))
    assert error_m(result, *Scene(3).position) < 200
    assert result.confidence != geotagger.locate(view(3)).confidence


def test_own_gps_wins_and_gets_a_landmark_only_where_the_match_agrees(geotagger):
    there = geotagger.locate(encode(Scene(0).view(50), exif=gps_exif(*Scene(0).position, GPSHPositioningError=7)))
    elsewhere = geotagger.locate(encode(Scene(0).view(50), exif=gps_exif(48.8583, 2.2946)))
    assert (there.source, there.confidence, there.location.radius_m, there.landmark.label) == (
        "exif",
        1,
        7,
        Scene(0).name,
    )
    assert (elsewhere.location.lat, elsewhere.location.radius_m, elsewhere.landmark) == (48.8583, 30, None)


def test_a_sidecars_position_is_not_replaced_by_an_estimate(geotagger, tmp_path):
    (tmp_path / "a.jpg").write_bytes(view())
    (tmp_path / "a.xmp").write_bytes(xmp({"GPSLatitude": "1,0N", "GPSLongitude": "2,0E"}))
    assert geotagger.locate(tmp_path / "a.jpg").location.lat == 1


@pytest.mark.parametrize("degrees", [90, 270])
def test_a_photo_stored_sideways_is_found(geotagger, degrees):
    sideways = geotagger.locate(encode(Scene(6).view(50).rotate(degrees, expand=True), "PNG"))
    assert sideways.landmark.label == Scene(6).name


@pytest.mark.parametrize(
    "picture",
    [non_scenes.blank(), non_scenes.screenshot(), non_scenes.screenshot("black", "white"), non_scenes.document()],
)
def test_non_scenes_get_no_place_even_where_the_index_holds_their_like(index_of, picture):
    result = index_of((encode(picture), {"lat": 1, "lon": 2})).locate(encode(picture))
    assert (result.status, result.candidates) == ("unlocated", [])


def test_a_floodlit_building_under_a_black_sky_is_no_screenshot():
    night = Image.new("L", (640, 480))
    for storey in range(7):
        top = 120 + 40 * storey
        night.paste(Image.linear_gradient("L").resize((200, 40)).point(lambda shade: 30 + shade * 0.85), (220, top))
        for left in range(230, 410, 24):
            night.paste(255, (left, top + 4, left + 12, top + 16))
    assert shows_a_scene(night.rotate(4).convert("RGB"))


def test_an_index_of_one_photo_works_and_its_given_name_is_used(index_of):
    one = index_of((view(0, 0), {"lat": 1, "lon": 2, "landmark": "Our Light", "tags": ["beacon"]}))
    found = one.locate(view(0, 1))
    assert (found.location.lat, found.location.lon, found.landmark.label) == (1, 2, "Our Light")
    assert one.locate(view(3)).status == "unlocated"


def test_coarse_positions_do_not_drag_the_estimate(index_of):
    precise = [(view(0, n), {"lat": 10, "lon": 20, "tags": ["beacon"]}) for n in range(3)]
    rough = [(view(0, 100), {"lat": 10.003, "lon": 20, "accuracy_m": 400})]
    coarse = [(view(0, 100), {"lat": 10.03, "lon": 20, "accuracy_m": 5000, "tags": tags}) for tags in ([], ["beacon"])]
    result = index_of(*precise, *rough, *coarse).locate(view(0, 101))
    assert error_m(result, 10, 20) < 1
    assert len(result.candidates) == 1


def test_near_settles_a_tie_and_never_makes_a_pin(index_of):
    twins = index_of(*[(view(0, n), {"lat": lat, "lon": 20}) for lat in (10, 40) for n in range(3)])
    assert twins.locate(view()).status == "unlocated"
    for lat in (10, 40):
        assert error_m(twins.locate(view(), near=Area(lat, 20.1, 50_000)), lat, 20) < 1
    assert twins.locate(view(3), near=Area(10, 20, 100)).status == "unlocated"


def test_bad_input_gives_a_failed_result(geotagger, tmp_path):
    results = geotagger.locate(b"not a photo", id="x"), geotagger.locate(tmp_path / "none.jpg")
    assert [result.error.code for result in results] == ["not_a_photo", "not_found"]
    assert {(result.status, result.confidence, len(result.candidates)) for result in results} == {("failed", 0, 0)}


def test_a_missing_index_is_named(tmp_path):
    with pytest.raises(GeotagError, match="no index at"):
        Geotagger.open(tmp_path)
