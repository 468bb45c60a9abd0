import re
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image, ImageChops, ImageDraw

from geotag.basemap import Frame, draw_outlines, towns_in


def frame_at(*positions, max_world=2**18):
    return Frame.around(np.array(positions, float), 400, 300, 20, max_world)


def lines(frame, layer):
    path = ElementTree.fromstring(f"<svg>{draw_outlines(frame)}</svg>").find(f"path[@class='{layer}']").get("d")
    return [[float(number) for number in re.split("[ ,]", line)] for line in path.split("M")[1:]]


def is_land_in_the_middle(frame):
    land = Image.new("1", (frame.width, frame.height))
    for line in lines(frame, "gshhs"):
        ImageDraw.Draw(shape := Image.new("1", land.size)).polygon(line, fill=1)
        land = ImageChops.logical_xor(land, shape)
    return bool(land.getpixel((frame.width // 2, frame.height // 2)))


@pytest.mark.parametrize(
    ("position", "is_land"),
    [((48.86, 2.35), True), ((-17.8, 178), True), ((-17.8, 179.7), False), ((-1, 33), False), ((40, -30), False)],
    ids=["Paris", "Fiji", "the Koro Sea", "Lake Victoria", "the Atlantic"],
)
def test_land_stays_land_when_its_coast_is_cut_to_the_frame(position, is_land):
    assert is_land_in_the_middle(frame_at(position)) == is_land


def test_a_frame_holds_only_what_it_shows():
    strasbourg, paris = frame_at((48.58, 7.75)), frame_at((48.86, 2.35))
    assert (bool(lines(strasbourg, "countries")), bool(lines(paris, "countries"))) == (True, False)
    assert sum(map(len, lines(paris, "gshhs"))) < 1000
    assert towns_in(paris)[0].name == "Paris"


def test_a_frame_reaches_across_the_antimeridian():
    frame = frame_at((-18.1, 178.4), (-13.8, -171.8))
    assert frame.metres_a_pixel * frame.width == pytest.approx(1.2e6, rel=0.05)
    assert {"Suva", "Nasinu"} & {town.name for town in towns_in(frame)}
    assert "Apia" in [town.name for town in towns_in(frame)]
