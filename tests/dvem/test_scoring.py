"""A query with four elements, and four photos from three locations, worked by hand.

element   at      photo 0  photo 1  photo 2  photo 3      (IniScore)
                  loc. A   loc. A   loc. B   loc. C
0       (1, 1)       5       10        0        0
1       (2, 2)       5        0        0        3
2       (7, 1)       5        0       10        0
3       (7, 7)       0        5        5        5
"""

from math import exp, log

import numpy as np
import pytest

from geotag.dvem.locations import candidate_locations
from geotag.dvem.scoring import Parameters, element_clouds, location_scores, regions_of

SCORES = np.array([[5, 5, 5, 0], [10, 0, 0, 5], [0, 0, 10, 5], [0, 3, 0, 5]])
LOCATIONS = np.array([0, 0, 1, 2])
POINTS, SIZE = np.array([(1, 1), (2, 2), (7, 1), (7, 7)], float), (10, 10)
W5, W10 = 1 - exp(-1), 1 - exp(-4)


def scores(**parameters):
    parameters = Parameters(**{"smoothed": False} | parameters)
    return location_scores(element_clouds(SCORES, LOCATIONS, 3, parameters), POINTS, SIZE, parameters)


def test_a_cloud_keeps_each_elements_strongest_match_and_drops_weak_ones():
    clouds = element_clouds(SCORES, LOCATIONS, 3, Parameters())
    assert clouds == pytest.approx(np.array([[W10, W5, W5, W5], [0, 0, W10, W5], [0, 0, 0, W5]]))


def test_each_element_counts_by_the_square_of_its_distinctiveness():
    # Elements 0 and 1 match one location, 2 matches two, and 3 matches all three and so weighs log 1.
    assert scores(b=0) == pytest.approx([(W10 + W5) * log(3) ** 2 + W5 * log(1.5) ** 2, W10 * log(1.5) ** 2, 0])


def test_a_region_counts_only_its_strongest_element():
    assert scores(b=2)[0] == pytest.approx(W10 * log(3) ** 2 + W5 * log(1.5) ** 2)


def test_elements_found_at_theta_locations_count_nothing():
    assert scores(b=0, theta=2) == pytest.approx([(W10 + W5) * log(3) ** 2, 0, 0])


def test_a_region_shares_its_distinctiveness():
    # With the weak match let in, C matches element 1, which makes its neighbour 0 less distinctive too.
    assert scores(a=2, b=0, min_score=0)[0] == pytest.approx((W10 + 2 * W5) * log(1.5) ** 2)


@pytest.mark.parametrize(("smoothed", "expected"), [(False, 0), (True, 3 * W5)])
def test_a_lone_location_scores_only_when_smoothed(smoothed, expected):
    parameters = Parameters(b=0, smoothed=smoothed)
    clouds = element_clouds(SCORES[:1], LOCATIONS[:1], 1, parameters)
    assert location_scores(clouds, POINTS, SIZE, parameters) == pytest.approx([expected])


def test_regions_are_squares_cut_from_the_shorter_side():
    regions = regions_of(np.array([(0, 0), (4, 4), (6, 0), (24, 0), (0, 6)], float), (25, 10), 2)
    assert regions[0] == regions[1]
    assert len(set(regions)) == 4


def test_a_photo_joins_the_nearest_centroid_within_reach():
    along = np.array([0, 900, 1400, 5000, 4100, 2500], float)
    labels, centroids = candidate_locations(np.outer(along, [1, 0, 0]), 1000.0)
    assert labels.tolist() == [0, 0, 0, 1, 1, 2]
    assert centroids[:, 0] == pytest.approx([2300 / 3, 4550, 2500])
