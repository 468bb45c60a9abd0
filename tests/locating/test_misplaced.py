import io

import numpy as np
import pytest
from PIL import Image

from geotag import Geotagger
from geotag.geo import metres, to_points
from geotag.index.store import Store
from geotag.index.writer import IndexWriter
from geotag.indexing.references import make_reference
from geotag.locating.misplaced import is_outvoted
from geotag.photos.labels import Labels
from geotag.training.run import train_index
from geotag_workers.demo.scenes import Scene
from tests.support.commands import geotag_json
from tests.support.pictures import encode, view

HERE, THERE = to_points(10, 20), to_points(40, 20)


@pytest.mark.parametrize(
    ("here", "there", "similarity", "expected"),
    [(0, 2, 0.7, True), (0, 1, 0.7, False), (2, 6, 0.7, True), (3, 4, 0.7, False), (0, 8, 0.2, False)],
)
def test_a_position_is_doubted_when_more_near_photos_agree_on_another(here, there, similarity, expected):
    points = np.array([HERE] * here + [THERE] * there)
    assert is_outvoted(HERE, points, np.full(len(points), similarity)) == expected


def test_near_photos_that_are_scattered_over_the_world_outvote_nothing():
    assert not is_outvoted(HERE, to_points(np.arange(8) + 30, np.zeros(8)), np.full(8, 0.7))


def test_a_misplaced_reference_does_not_outvote_its_place_and_is_reported_until_it_is_moved(own_index, extractor):
    def add(lat, lon):
        reference = make_reference(extractor, "astray", view(3, 50), Labels(lat=lat, lon=lon))
        writer.publish({"astray": reference}, extractor.model)

    def reported():
        return geotag_json("index", "info", "--index", own_index)[0]["misplaced"]

    writer, crop = IndexWriter(Store(own_index)), encode(Image.open(io.BytesIO(view(3, 50))).crop((10, 10, 380, 280)))
    add(5, 6)
    pin = Geotagger.open(own_index).locate(crop).location
    assert metres(to_points(pin.lat, pin.lon), to_points(*Scene(3).position)) < 200
    train_index(writer)
    assert reported() == ["astray"]
    add(*Scene(3).position)
    assert reported() == []
    assert Geotagger.open(own_index).locate(view(3, 50)).candidates[0].references[0] == "astray"
