from types import SimpleNamespace

import numpy as np
import pytest

from geotag.locating.presets.variety import variety


def variety_of(similarity, likeness, photos=5, resemblance=0.8):
    """Of a place whose photos all lie this near each other."""
    descriptors = np.linalg.cholesky(similarity + (1 - similarity) * np.eye(photos))
    shortlist = SimpleNamespace(hits=SimpleNamespace(descriptors=descriptors))
    verification = SimpleNamespace(shortlist=shortlist, likeness_between=lambda *_: likeness)
    rows = np.arange(photos)
    return [values[0] for values in variety(verification, [rows], [rows[:4]], np.array([resemblance])).values()]


def test_a_place_whose_photos_are_alike_needs_a_closer_match():
    assert variety_of(0.75, 0.25) == pytest.approx([-0.15, -0.1])
    assert variety_of(0.5, 0.1) == pytest.approx([0.1, 0.05])


def test_a_place_with_few_photos_says_less():
    assert variety_of(0.75, 0.15, photos=3)[0] == pytest.approx(-0.1)
    assert variety_of(0.75, 0.15, photos=2)[0] == pytest.approx(-0.05)


def test_variety_does_not_favour_a_place_that_the_query_is_unlike():
    assert variety_of(0.5, 0.1, resemblance=0.2) == [0, 0]


def test_a_burst_or_a_lone_photo_says_nothing():
    assert variety_of(0.95, 0.9) == variety_of(0.5, 0.9, photos=1) == [0, 0]
