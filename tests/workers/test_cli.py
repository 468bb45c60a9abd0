import json
import subprocess
import sys

import pytest
from PIL import Image

from geotag import Geotagger
from geotag_workers.demo.scenes import Scene
from tests.support.commands import geotag, geotag_json
from tests.support.pictures import encode, gps_exif, view


def test_locate_prints_the_same_result_as_python_and_exits_1_on_a_bad_photo(geotagger, scenes_index, tmp_path):
    (tmp_path / "good.jpg").write_bytes(view())
    (tmp_path / "bad.jpg").write_bytes(b"text")
    good, bad = geotag_json("locate", "good.jpg", "bad.jpg", "--index", scenes_index, cwd=tmp_path, exits=1)
    assert good == geotagger.locate(view(), id="good.jpg").model_dump()
    assert (good["schema"], bad["id"], bad["error"]["code"]) == (1, "bad.jpg", "not_a_photo")


def test_a_flag_wins_over_a_variable_and_the_table_defuses_control_characters(scenes_index, tmp_path):
    (tmp_path / "a\x1b[2J.jpg").write_bytes(view())
    variables = {"GEOTAG_INDEX": str(scenes_index), "GEOTAG_THRESHOLD": "1", "GEOTAG_METHOD": "gvr"}
    assert "unlocated" in geotag("locate", tmp_path, env=variables).stdout
    table = geotag("locate", tmp_path, "--threshold", "0", env=variables).stdout
    assert Scene(0).name in table
    assert "\x1b" not in table


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["similar", "a.jpg"], "--index (GEOTAG_INDEX)"),
        (["locate", "a.jpg", "--index", "nowhere"], "no index at nowhere"),
        (["locate", "a.jpg", "--index", "nowhere", "--threads", "0"], "--threads"),
        (["index", "build", ".", "--index", "new"], "no photos"),
        (["index", "remove", "--index", "new"], "ids or --user"),
        (["index", "build", "gone.csv", "--index", "new"], "gone.csv"),
        (["index", "info", "--index", "s3://bucket/x"], "needs credentials"),
    ],
)
def test_when_nothing_can_run_the_cause_is_named_and_the_exit_is_2(arguments, named, tmp_path):
    assert named in geotag(*arguments, cwd=tmp_path, exits=2).stderr


def test_an_index_is_built_from_a_folder_and_photos_without_a_position_are_reported(tmp_path):
    photos, index = tmp_path / "photos", tmp_path / "index"
    photos.mkdir()
    Scene(0).view(0).save(photos / "exif.jpg", exif=gps_exif(1, 2))
    (photos / "takeout.png").write_bytes(encode(Scene(1).view(0), "PNG"))
    (photos / "takeout.png.json").write_text(json.dumps({"geoData": {"latitude": 3, "longitude": 4}}))
    (photos / "bare.jpg").write_bytes(view(1))
    assert "2 added, 0 updated, 1 skipped" in geotag("index", "build", photos, "--index", index, "--shards", 3).stderr
    (failure,) = geotag_json("index", "add", photos / "bare.jpg", "--index", index, exits=1)
    assert (failure["id"], failure["error"]["code"]) == (str(photos / "bare.jpg"), "no_position")
    assert geotag_json("index", "info", "--index", index)[0].items() >= {"photos": 2, "shards": 3}.items()
    assert geotag_json("locate", photos / "bare.jpg", "--index", index)[0]["location"]["lat"] == 3
    assert "already holds an index" in geotag("index", "build", photos, "--index", index, exits=2).stderr


def test_landmarks_are_hidden_and_users_removed_from_the_command_line(own_index):
    geotag("index", "landmarks", "--index", own_index, "hide", Scene(0).name)
    assert "no landmark" in geotag("index", "landmarks", "hide", "typo", "--index", own_index, exits=2).stderr
    assert "removed 7 photos" in geotag("index", "remove", "--user", "user0", "--index", own_index).stderr
    listed = {
        each["label"]: (each["hidden"], each["photos"])
        for each in geotag_json("index", "landmarks", "--index", own_index)
    }
    assert listed == {Scene(number).name: (number == 0, 7) for number in range(7)}
    result = Geotagger.open(own_index).locate(view())
    assert (result.status, result.landmark) == ("located", None)


def test_help_loads_no_numerical_library_and_locating_loads_no_torch(scenes_index, scenes):
    script = f"""
import os, sys, geotag_workers.cli
assert "numpy" not in sys.modules and os.environ["ORT_DISABLE_TELEMETRY"] == "1"
from geotag import Geotagger
Geotagger.open({str(scenes_index)!r}, device="cpu").locate({str(next(scenes.glob("queries/*")))!r})
assert "torch" not in sys.modules"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_the_demo_runs_on_own_photos_and_cleans_up(tmp_path):
    for number in range(8):
        Scene(number % 2).view(number).save(tmp_path / f"{number}.jpg", exif=gps_exif(*Scene(number % 2).position))
    (scratch := tmp_path / "scratch").mkdir()
    output = geotag("demo", "--photos", tmp_path, env={"TMPDIR": str(scratch)}).stdout
    assert "2 located, 0 unlocated, 0 failed" in output
    assert "2 of the 2 pins" in output
    assert not list(scratch.iterdir())


def test_the_demo_says_that_its_own_scenes_are_synthetic():
    output = geotag("demo").stdout
    assert "14 located, 4 unlocated, 0 failed" in output
    assert "synthetic" in output


def test_explain_draws_a_picture_that_an_id_cannot_put_elsewhere(scenes_index, tmp_path):
    (tmp_path / "a.jpg").write_bytes(view())
    (tmp_path / "ask.csv").write_text("id,path\n../../up,a.jpg\n")
    geotag("locate", "ask.csv", "--index", scenes_index, "--explain", cwd=tmp_path)
    (picture,) = (tmp_path / "explained").iterdir()
    assert Image.open(picture).width > 1000


def test_similar_lists_the_landmarks_photos_first_under_each_text_feature(own_index, tmp_path):
    (tmp_path / "a.jpg").write_bytes(view(5))
    geotag("index", "train", "--index", own_index, "--mmlc-text", "codes", "--no-mmlc-refinement")
    found = geotag_json("similar", tmp_path / "a.jpg", "--index", own_index, "--count", 9)
    assert [row["landmark"] == Scene(5).name for row in found] == [True] * 8 + [False]


def test_landmarks_from_metadata_alone_as_geojson_across_the_antimeridian(tmp_path):
    rows = [f"-16.8;{'179,9999' if number % 2 else '-179,9999'};Date Line;u{number}" for number in range(6)]
    (tmp_path / "tags.csv").write_text("\n".join(["Latitude;Longitude;Tags;User", *rows, "north;1;;"]))
    done = geotag("landmarks", tmp_path / "tags.csv", "--geojson", exits=1)
    (feature,) = json.loads(done.stdout)["features"]
    assert [abs(degrees) for degrees in feature["geometry"]["coordinates"]] == pytest.approx([180, 16.8], abs=1e-3)
    assert feature["properties"].items() >= {"label": "Date Line", "photos": 6, "users": 6}.items()
    assert "line 8" in done.stderr
    assert (
        json.loads(geotag("landmarks", tmp_path / "tags.csv", "--geojson", "--landmark-users", 7, exits=1).stdout)[
            "features"
        ]
        == []
    )
