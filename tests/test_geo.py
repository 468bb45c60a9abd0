import csv

import numpy as np
import pytest

from geotag.cities import nearest_city
from geotag.geo import Area, Position, metres, to_degrees, to_points, valid_position
from tests.support.shared_data import UPLOADS, needs_uploads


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


@pytest.mark.parametrize(
    ("position", "city", "country"),
    [
        ((48.8583, 2.2946), "Paris", "FR"),
        ((48.8049, 2.1204), "Versailles", "FR"),
        ((42.32, -83.04), "Windsor", "CA"),  # Detroit's centre is nearer
        ((31.738, -106.487), "Ciudad Juárez", "MX"),
        ((41.902, 12.454), "Vatican City", "VA"),
        ((1.447, 103.772), "Singapore", "SG"),
        ((37.82, -122.478), "San Francisco", "US"),  # Chinatown is nearer
        ((52.541, 13.212), "Berlin", "DE"),  # in Spandau
        ((40.66, -73.969), "New York City", "US"),  # in Brooklyn
        ((42.377, -71.117), "Cambridge", "US"),  # beside Boston
        ((21.037, 105.835), "Hanoi", "VN"),  # in Bangkok's time zone
        ((17.88, 102.74), "Nong Khai", "TH"),
        ((42.66, 21.16), "Pristina", "XK"),  # in Belgrade's
        ((68.66, 27.54), None, "FI"),
        ((-27.126, -109.277), None, "CL"),
        ((-90, 0), None, "AQ"),
    ],
)
def test_a_position_gets_its_country_and_a_city_in_it(position, city, country):
    place = nearest_city(Position(*position))
    assert (place.city, place.country, place.distance_km is None) == (city, country, city is None)


def test_the_open_sea_has_no_place():
    assert nearest_city(Position(35, -45)) is None


@needs_uploads
def test_the_reported_places_are_right():
    for row in csv.DictReader((UPLOADS / "reported" / "places.csv").read_text("utf-8").splitlines()):
        place = nearest_city(Position(float(row["lat"]), float(row["lon"])))
        assert (place.country if place else "") == row["country"], row["name"]
        assert not row["city"] or place.city == row["city"]
