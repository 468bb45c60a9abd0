from dataclasses import replace

import numpy as np
from PIL import Image

from geotag import Geotagger
from geotag.features.patches import busiest, prepare
from geotag.locating.retrieval import Tuning
from geotag_workers.demo.scenes import Scene
from tests.support.commands import geotag
from tests.support.pictures import encode, view


def patches_seen(geotagger, photo):
    return len(geotagger.examine(photo).attempt.estimate.verification.shortlist.features.elements.codes)


def test_a_glance_turns_photos_away_and_never_makes_a_pin(geotagger):
    unrelated = encode(Image.effect_mandelbrot((400, 300), (-2, -1, 1, 1), 40))
    assert patches_seen(geotagger, unrelated) == 100
    assert patches_seen(geotagger, view(2)) > 240
    for doubting in ({"threshold": 0}, {"tuning": Tuning(glance=False)}, {"method": "dvem"}):
        assert patches_seen(replace(geotagger, **doubting), unrelated) > 240


def test_the_accurate_preset_takes_more_pixels_and_no_glance(tmp_path):
    (tmp_path / "a.jpg").write_bytes(view(2, 0))
    (tmp_path / "index.csv").write_text("path,lat,lon\na.jpg,1,2\n")
    geotag("index", "build", tmp_path / "index.csv", "--index", tmp_path / "index", "--preset", "accurate")
    geotagger = Geotagger.open(tmp_path / "index")
    assert patches_seen(geotagger, view(2, 0)) > 480
    assert geotagger.locate(view(2, 0)).status == "located"


def test_flat_patches_are_the_ones_left_out():
    pixels = np.random.default_rng(0).integers(0, 256, (168, 168, 3), np.uint8)
    pixels[:42] = 200
    assert busiest(prepare(Image.fromarray(pixels), 144), 108).tolist() == [False] * 36 + [True] * 108


def test_a_glance_knows_where_its_patches_lie(extractor):
    glance = extractor.glance(Scene(1).view(0)).elements
    columns, rows = glance.points.astype(int).T
    assert len(glance.codes) == len(rows)
    assert glance.kept.reshape(glance.size[::-1])[rows, columns].all()
