import csv
import json

import pytest
from PIL import Image
from typer.testing import CliRunner

from geotag_workers.cli.photos import app
from tests.support.pictures import encode, gps_exif
from tests.support.shared_data import UPLOADS, needs_uploads

REPORTED = UPLOADS / "reported"


def inspect(*arguments):
    done = CliRunner().invoke(app, ["inspect", "--json", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return [json.loads(line) for line in done.stdout.splitlines()], done.stderr


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "a.jpg").write_bytes(encode(Image.new("RGB", (8, 8)), exif=gps_exif(1, 2)))
    return tmp_path


def test_a_manifest_shows_what_the_index_would_take(folder):
    (folder / "list.csv").write_text("path,lat,lon,tags,taken\na.jpg,3,4,x;y,2020:01:02 03:04:05\na.jpg,,,,\n")
    rows, _ = inspect(folder / "list.csv")
    assert [(row["lat"], row["tags"], row["taken"]) for row in rows] == [
        (3, ["x", "y"], "2020-01-02T03:04:05"),
        (1, [], None),
    ]


def test_what_a_folder_holds_besides_photos_is_counted_and_listed(folder):
    for name in ("b.mov", "c.MOV"):
        (folder / name).touch()
    rows, notes = inspect(folder)
    assert len(rows) == 1 and "passed over: 2 (2 .mov)" in notes
    assert [row["id"] for row in inspect(folder, "--passed-over")[0]] == [str(folder / "b.mov"), str(folder / "c.MOV")]


@needs_uploads
def test_the_reported_files_are_read_right():
    expected = list(csv.DictReader((REPORTED / "expected.csv").read_text("utf-8").splitlines()))
    expected += [
        {"file": "exiftool_csv/default.csv", "lat": "-22.9519", "lon": "-43.2105", "keywords": ""},
        {"file": "manifest_nfd/list.csv", "lat": "48.8584", "lon": "2.2945", "keywords": ""},
    ]
    for row, got in zip(expected, inspect(*(REPORTED / row["file"] for row in expected))[0], strict=True):
        position = [float(row[name]) if row[name] else None for name in ("lat", "lon")]
        assert [got["lat"], got["lon"]] == pytest.approx(position, abs=1e-5), row["file"]
        assert "|".join(got["tags"]) == row["keywords"], row["file"]
