import numpy as np
import pytest
from PIL import Image

from geotag.dvem.matching import distinct_nearest
from geotag.locating.proof import proof_score, sift_of


def texture(seed):
    noise = np.random.default_rng(seed).integers(0, 256, (48, 64), np.uint8)
    return Image.fromarray(noise).resize((384, 288), Image.Resampling.BICUBIC)


@pytest.mark.parametrize("seed", range(3))
def test_distinct_nearest_pairs_what_is_alike_and_nothing_that_has_two_equal_partners(seed):
    random = np.random.default_rng(seed)
    reference, order = random.integers(0, 200, (50, 128)), random.permutation(50)
    query = reference[order] + random.integers(0, 20, (50, 128))
    ours, theirs = distinct_nearest(query, reference)
    assert (ours.tolist(), theirs.tolist()) == (list(range(50)), order.tolist())
    assert not len(distinct_nearest(query, np.vstack([reference, reference]))[0])
    assert not len(distinct_nearest(query, reference[:1])[0])


def test_another_view_of_a_surface_is_proof_and_another_surface_is_none():
    closer = sift_of(texture(0).crop((60, 40, 360, 265)).resize((384, 288)))
    assert proof_score(closer, [sift_of(texture(0))]) > 4
    assert proof_score(closer, [sift_of(texture(1))]) == proof_score(closer, []) == 0


def test_a_watermark_proves_nothing():
    photos = [texture(0), texture(1)]
    for photo in photos:
        photo.paste(texture(2).crop((0, 0, 150, 100)), (220, 180))
    assert proof_score(sift_of(photos[0]), [sift_of(photos[1])]) == 0
