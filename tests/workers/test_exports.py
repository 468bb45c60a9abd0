import csv
import io
import json
from pathlib import Path

import jsonschema
import pytest

from geotag_workers.demo.scenes import Scene
from geotag_workers.intake.events import Refused, Upload, parse
from geotag_workers.intake.schemas import MESSAGES, schema_of
from geotag_workers.streaming.messages import Message
from tests.support.commands import geotag, geotag_json
from tests.support.pictures import UNINDEXED_SCENE, encode, gps_exif, view

SCHEMAS = Path(__file__).parents[2] / "docs" / "schemas"
FORMULA = '=HYPERLINK("x");@1'


@pytest.fixture
def manifest(tmp_path):
    photos = {
        "found": view(1),
        "unknown": view(UNINDEXED_SCENE),
        "gps": encode(Scene(1).view(9), exif=gps_exif(-5, -7)),
    }
    for name, photo in photos.items():
        (tmp_path / f"{name}.jpg").write_bytes(photo)
    rows = [{"path": "found.jpg", "id": FORMULA}, {"path": "unknown.jpg"}, {"path": "gps.jpg"}]
    (tmp_path / "photos.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return tmp_path / "photos.jsonl"


def test_csv_keeps_numbers_as_numbers_and_text_as_text(manifest, scenes_index):
    found, unknown, gps = csv.DictReader(
        io.StringIO(geotag("locate", manifest, "--index", scenes_index, "--csv").stdout)
    )
    assert (found["id"], found["landmark"]) == (f"'{FORMULA}", Scene(1).name)
    assert (unknown["lat"], gps["lat"], gps["lon"]) == ("", "-5.0", "-7.0")


def test_geojson_has_a_point_for_each_pin(manifest, scenes_index):
    found, unknown, gps = json.loads(geotag("locate", manifest, "--index", scenes_index, "--geojson").stdout)[
        "features"
    ]
    assert (found["properties"]["id"], unknown["geometry"], gps["geometry"]["coordinates"]) == (FORMULA, None, [-7, -5])


def test_sidecars_are_for_estimates_alone_and_never_become_truth(manifest, scenes_index, tmp_path, tmp_path_factory):
    state = tmp_path_factory.mktemp("state")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    command, env = ("locate", manifest, "--index", scenes_index, "--xmp"), {"XDG_STATE_HOME": str(state)}
    planned = geotag(*command, "--dry-run", "--xmp-name", "short", env=env).stderr
    assert f"would write the estimate to {tmp_path / 'found.xmp'}" in planned
    assert (set(tmp_path.iterdir()), list(state.iterdir())) == (set(before), [])
    first, again = (geotag_json(*command, env=env) for _ in range(2))
    assert first == again
    assert {path.name for path in set(tmp_path.iterdir()) - set(before)} == {"found.jpg.xmp"}
    assert all(path.read_bytes() == data for path, data in before.items())
    (refused,) = geotag_json("index", "build", tmp_path / "found.jpg", "--index", tmp_path / "index", exits=2)
    assert refused["error"]["code"] == "no_position"


@pytest.mark.parametrize("message", MESSAGES)
def test_the_published_schemas_are_the_codes(message):
    assert json.loads((SCHEMAS / f"{message}.json").read_text()) == schema_of(message), "run `make schemas`"


def test_results_fit_their_schema(geotagger):
    for photo in (view(1), view(UNINDEXED_SCENE), b"words"):
        jsonschema.validate(geotagger.locate(photo).model_dump(mode="json"), schema_of("result"))


@pytest.mark.parametrize(
    ("document", "fits"),
    [
        ({"id": "a", "uri": "s3://b/k", "tags": ["x"], "near": {"lat": 1, "lon": 2, "radius_m": 3}}, True),
        ({"image_base64": "AAAA", "uri": None, "lat": 1.5, "lon": 2}, True),
        ({"id": "a"}, False),
        ({"uri": "s3://b/k", "image_base64": "AAAA"}, False),
        ({"uri": "s3://b/k", "near": {"lat": 91, "lon": 2, "radius_m": 3}}, False),
        ({"uri": "s3://b/k", "tags": ["x"] * 501}, False),
    ],
)
@pytest.mark.parametrize("message", ["upload", "labeled"])
def test_the_schemas_agree_with_the_parser(message, document, fits):
    (event,) = parse(Message(None, json.dumps(document).encode()), labeled=message == "labeled")
    assert isinstance(event, Upload if fits else Refused)
    assert jsonschema.Draft202012Validator(schema_of(message)).is_valid(document) == fits
