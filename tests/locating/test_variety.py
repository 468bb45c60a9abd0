import numpy as np
import pytest

from geotag.locating.presets.variety import variety


def variety_of(similarity, photos=5, resemblance=0.8):
    """Of a place whose photos all lie this near each other."""
    descriptors = np.linalg.cholesky(similarity + (1 - similarity) * np.eye(photos))
    return variety(descriptors, [np.arange(photos)], np.array([resemblance]))[0]


def test_a_place_whose_photos_are_alike_needs_a_closer_match():
    assert [variety_of(0.75), variety_of(0.5)] == pytest.approx([-0.15, 0.1])


def test_a_place_with_few_photos_says_less():
    assert [variety_of(0.75, photos=3), variety_of(0.75, photos=2)] == pytest.approx([-0.1, -0.05])


def test_variety_does_not_favour_a_place_that_the_query_is_unlike():
    assert variety_of(0.5, resemblance=0.2) == 0


def test_a_burst_or_a_lone_photo_says_nothing():
    assert variety_of(0.95) == variety_of(0.5, photos=1) == 0
