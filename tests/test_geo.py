import numpy as np
import pytest

from geotag.cities import nearest_city
from geotag.geo import Area, Position, metres, to_degrees, to_points, valid_position


def test_degrees_survive_the_trip_through_space():
    for lat, lon in np.random.default_rng(0).uniform((-89, -180), (89, 180), (200, 2)):
        assert to_degrees(to_points(lat, lon)) == pytest.approx((lat, lon), abs=1e-6)


def test_distances_are_great_circles():
    assert metres(to_points(0, 10), to_points(90, 0)) == pytest.approx(10_007_543, abs=1)
    assert metres(to_points(0, 179.9995), to_points(0, -179.9995)) == pytest.approx(111.2, abs=0.1)


def test_an_area_holds_the_points_within_its_radius():
    random = np.random.default_rng(1)
    points = to_points(*random.uniform((-90, -180), (90, 180), (500, 2)).T)
    for radius in (1e5, 3e6, 1.5e7, 1e9):
        area = Area(40, 179, radius)
        assert np.array_equal(area.contains(points), metres(points, to_points(40, 179)) <= radius)


@pytest.mark.parametrize(
    ("given", "read"),
    [
        ((0, 0), None),
        ((213, 10), None),
        ((float("nan"), 10), None),
        ((51.5, 0), Position(51.5, 0)),
        ((90.00001, 10), Position(90, 10)),
        ((10, 190), Position(10, -170)),
        ((10, 10, 0), Position(10, 10)),
    ],
)
def test_valid_position(given, read):
    assert valid_position(*given) == read


@pytest.mark.parametrize(("position", "city"), [((48.8583, 2.2946), "Paris"), ((48.8049, 2.1204), "Versailles")])
def test_a_position_gets_the_city_that_it_lies_in(position, city):
    place = nearest_city(Position(*position))
    assert (place.city, place.country) == (city, "FR")
