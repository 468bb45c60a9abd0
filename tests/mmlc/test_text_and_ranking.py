import numpy as np
import pytest

from geotag.arrays import unit
from geotag.features.words import word_vectors
from geotag.geo import to_points
from geotag.mmlc import text
from geotag.mmlc.classifier import GRID, ClassifierTraining, grid_search
from geotag.mmlc.ranking import consistency, rank
from geotag.mmlc.solver import Tradeoffs
from geotag.mmlc.text import clean, geographical_codes, sparse_codes


def test_cleaning_drops_rare_ubiquitous_and_camera_tags():
    photos = [["Big Ben" if n < 3 else f"typo{'abcdefghijkl'[n]}", "everywhere", "Nikon D90"] for n in range(12)]
    tags = clean(photos, np.arange(12))
    assert (tags.vocabulary, tags.spellings, tags.indicators.sum()) == (["bigben"], ["Big Ben"], 3)


@pytest.mark.parametrize("seed", range(4))
def test_sparse_codes_meet_the_lassos_optimality_conditions(seed):
    random = np.random.default_rng(seed)
    vectors, atoms = unit(random.normal(size=(5, 12))), unit(random.normal(size=(20, 12)))
    codes = sparse_codes(vectors, atoms)
    slope = (codes @ atoms - vectors) @ atoms.T + text._SPARSITY
    assert np.abs(slope[codes > 0]).max() < 1e-2
    assert slope.min() > -1e-2
    assert 0 < (codes > 0).mean() < 0.5


def test_geographical_codes_join_related_words_and_pool_by_maximum():
    photos = [["cathedral"], ["church"], ["cathedral", "church"]] * 3 + [["beach"], ["seaside"], []] * 3
    tags = clean(photos, np.arange(18) // 9)
    vectors = word_vectors("Xenova/all-MiniLM-L6-v2", tags.spellings)
    codes = geographical_codes(tags, vectors, to_points(np.arange(18) // 9 * 40 + 1, np.zeros(18))).toarray()
    assert codes[0].argmax() == codes[1].argmax() != codes[9].argmax() == codes[10].argmax()
    assert np.array_equal(codes[2], np.maximum(codes[0], codes[1]))
    assert not codes[11].any()


def test_consistency_by_hand():
    visual, tags = np.array([0.9, 0.6, 0.3]), [["opera"], ["opera"], []]
    assert consistency(visual, tags, "candidate") == pytest.approx([0.6, 0.4, 0])
    assert consistency(visual, tags, "neighbour") == pytest.approx([0.5, 0.5, 0])
    assert consistency(visual, tags, "smoothed") == pytest.approx([1.5, 1.0, 0.3])
    assert consistency(visual, [[]] * 3, "candidate") == pytest.approx(visual)


def test_the_likelier_landmark_ranks_higher():
    likely, unlikely = rank(np.array([0.5, 0.5]), [[], []], np.array([0.9, 0.1]))
    assert likely > unlikely


def test_the_grid_search_leaves_a_hopeless_start_and_the_ablation_keeps_p():
    random, landmarks = np.random.default_rng(0), np.arange(90) % 3
    descriptors = (np.eye(8)[landmarks] + random.normal(size=(90, 8)) * 0.2).astype(np.float32)
    texts = clean([[]] * 90, landmarks).indicators
    assert grid_search(descriptors, texts, landmarks, Tradeoffs(beta=GRID[-1])).beta < 100
    assert np.array_equal(
        ClassifierTraining(descriptors, texts, landmarks, Tradeoffs(refine=False)).solver.P, np.eye(8)
    )
