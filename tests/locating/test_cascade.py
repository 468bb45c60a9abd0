import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from geotag import Geotagger
from geotag.features.patches import prepare, salient
from geotag.features.witness import Witness
from geotag.geo import Position
from geotag.locating.gates import QUICK, Gates
from geotag.locating.retrieval import Tuning
from geotag_workers.demo.scenes import Scene
from tests.support.commands import geotag, geotag_json
from tests.support.pictures import encode, view

UNRELATED = encode(Image.effect_mandelbrot((400, 300), (-2, -1, 1, 1), 40))


def patches_seen(geotagger, photo):
    return len(geotagger.examine(photo).attempt.estimate.verification.shortlist.features.elements.codes)


def last_stage(geotagger, photo, **gates):
    return replace(geotagger, tuning=Tuning(gates=Gates(**gates))).examine(photo).attempt.estimate.places.stage


@pytest.fixture
def witnessed_sides(monkeypatch):
    sides, run = [], Witness._run
    monkeypatch.setattr(Witness, "_run", lambda self, picture: (sides.append(len(picture)), run(self, picture))[1])
    return sides


def test_a_glance_turns_photos_away_and_never_makes_a_pin(geotagger):
    assert patches_seen(geotagger, UNRELATED) == 0
    assert last_stage(geotagger, UNRELATED, glances=(0.5, 0)) == "first_glance"
    assert last_stage(geotagger, UNRELATED, glances=(0, 0.5), promising=1) == "glance"
    assert last_stage(geotagger, UNRELATED, glances=(0, 0.5), promising=0) == "verified"
    assert last_stage(geotagger, view(2), glances=(1, 1)) == "witnessed"
    for doubting in ({"threshold": 0}, {"tuning": Tuning(glance=False)}, {"method": "dvem"}):
        assert patches_seen(replace(geotagger, **doubting), UNRELATED) > 240


@pytest.mark.parametrize("gates", [Gates(), QUICK])
def test_no_gate_stops_what_the_threshold_would_publish_or_lets_it_through_unchecked(gates):
    for threshold in np.random.default_rng(0).uniform(0, 1, 200):
        at = gates.at(threshold)
        assert max(*at.glances, at.witness) <= threshold
        assert at.needs_proof(threshold)


def test_the_witness_looks_in_full_only_where_its_glance_leaves_doubt(geotagger, witnessed_sides):
    assert geotagger.locate(view(2, 0)).status == "located"
    assert witnessed_sides == [144]
    assert last_stage(geotagger, view(2, 0), sure=1) == "proved"
    assert witnessed_sides == [144, 144, 224]


def test_quick_gives_up_on_a_photo_that_the_default_goes_on_with(scenes_index, geotagger, tmp_path):
    def doubt(share):
        photo = encode(Image.blend(Image.open(io.BytesIO(UNRELATED)).convert("RGB"), scene, share))
        return replace(geotagger, tuning=Tuning(gates=Gates(glances=(1,)))).locate(photo).confidence, photo

    scene, low, high = Scene(2).view(100).resize((400, 300)), 0, 1
    for _ in range(12):
        confidence, photo = doubt(share := (low + high) / 2)
        low, high = (share, high) if confidence < 0.035 else (low, share)
        if Gates().glances[0] < confidence < QUICK.glances[0]:
            break
    (path := tmp_path / "a.jpg").write_bytes(photo)
    (result,) = geotag_json("locate", path, "--index", scenes_index, "--quick")
    assert result["confidence"] == Geotagger.open(scenes_index, quick=True).locate(path).confidence == confidence
    assert last_stage(geotagger, photo) != "first_glance"


def test_a_known_position_far_from_any_landmark_meets_no_model(geotagger):
    lat, lon = Scene(0).position
    near, far = (geotagger.examine(view(0), position=Position(lat + north, lon)) for north in (0.005, 0.05))
    assert near.result.landmark.label == Scene(0).name
    assert (far.result.source, far.result.candidates) == ("exif", [])
    assert "features" in near.seconds.keys() - far.seconds.keys()


def test_the_accurate_preset_takes_more_pixels_and_no_glance(tmp_path):
    (tmp_path / "a.jpg").write_bytes(view(2, 0))
    (tmp_path / "index.csv").write_text("path,lat,lon\na.jpg,1,2\n")
    geotag("index", "build", tmp_path / "index.csv", "--index", tmp_path / "index", "--preset", "accurate")
    geotagger = Geotagger.open(tmp_path / "index")
    assert patches_seen(geotagger, view(2, 0)) > 480
    assert geotagger.locate(view(2, 0)).status == "located"


def test_flat_patches_are_left_out_first_and_then_those_at_the_edge():
    pixels = np.random.default_rng(0).integers(0, 256, (168, 168, 3), np.uint8)
    pixels[:42] = 200
    picture = prepare(Image.fromarray(pixels), 144)
    assert salient(picture, 108).tolist() == [False] * 36 + [True] * 108
    assert salient(picture, 16).reshape(12, 12)[4:8, 4:8].all()
