import numpy as np
import pytest

from geotag.dvem.geometry import agreement, keypoint_agreement
from geotag.dvem.matching import mutual_nearest, one_to_one


@pytest.mark.parametrize("seed", range(10))
def test_mutual_nearest_agrees_with_brute_force(seed):
    random = np.random.default_rng(seed)
    query, reference = (random.integers(0, 2**64, (random.integers(1, 80), 2), np.uint64) for _ in range(2))
    distances = np.bitwise_count(query[:, None] ^ reference).sum(axis=2)
    pairs = [(i, j, distances[i, j]) for i, j in enumerate(distances.argmin(axis=1)) if distances[:, j].argmin() == i]
    ours, theirs, nearest = mutual_nearest(query, reference)
    assert list(zip(ours, theirs, nearest[ours], strict=True)) == pairs
    assert (nearest == distances.min(axis=1)).all()


def test_a_square_and_one_stray_match_by_hand():
    query = np.array([(0, 0), (4, 0), (0, 4), (4, 4), (2, 2)], np.float32)
    reference = np.array([(1, 1), (9, 1), (1, 9), (9, 9), (-90, 40)], np.float32)
    assert agreement(query, reference).tolist() == [3, 3, 3, 3, 0]


@pytest.mark.parametrize("seed", range(10))
def test_all_matches_agree_under_any_shift_and_zoom_but_not_a_quarter_turn(seed):
    random = np.random.default_rng(seed)
    query = random.uniform(0, 20, (30, 2)).astype(np.float32)
    moved = (query * random.uniform(0.4, 2.5) + random.normal(size=2)).astype(np.float32)
    assert (agreement(query, moved) == 29).all()
    assert not agreement(query, moved[:, ::-1] * np.float32([1, -1])).any()


def test_too_few_or_coinciding_matches_score_nothing():
    points = np.array([(0, 0), (3, 1)], np.float32)
    assert not agreement(points, points).any()
    assert not agreement(*np.ones((2, 5, 2), np.float32)).any()


def test_the_element_with_the_fewest_candidates_chooses_first():
    # Ours 0 is closest to theirs 0, but that is the only candidate of ours 1.
    ours, theirs, distances = np.array([0, 0, 1]), np.array([0, 1, 0]), np.array([1, 30, 20])
    assert one_to_one(ours, theirs, distances).tolist() == [1, 2]


@pytest.mark.parametrize("seed", range(5))
def test_one_to_one_is_a_maximal_matching(seed):
    ours, theirs, distances = np.random.default_rng(seed).integers(0, 25, (3, 60))
    kept = one_to_one(ours, theirs, distances)
    assert len(set(ours[kept])) == len(set(theirs[kept])) == len(kept)
    assert (np.isin(ours, ours[kept]) | np.isin(theirs, theirs[kept])).all()


def test_keypoints_agree_only_where_their_scale_and_their_distances_change_alike():
    query = np.array([(0, 0, 2), (40, 0, 3), (0, 40, 2), (40, 40, 5), (20, 10, 2)], np.float32)
    zoomed = query * 1.5
    zoomed[4, 2] = 40
    assert keypoint_agreement(query, zoomed).tolist() == [3, 3, 3, 3, 0]
    zoomed[:, :2] *= 2
    assert not keypoint_agreement(query, zoomed).any()
