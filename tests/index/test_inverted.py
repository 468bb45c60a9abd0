"""The inverted file against the formulas, written out the slow way."""

from collections import Counter
from dataclasses import replace
from math import exp, log, sqrt

import numpy as np
import pytest

from geotag.index.search import Query, Words
from geotag.index.store import Store
from geotag.index.writer import IndexWriter
from geotag.locating.snapshots import LocalShards
from geotag.records import FeatureModel, Features, Keypoints
from tests.support.references import reference

MODEL = FeatureModel(name="made-up", sha256="ab" * 32, dimension=0, patches=12, kind="rootsift")
NO_DESCRIPTOR = np.zeros(0, np.float32)


def keypoints(random, count):
    codes = random.integers(0, 2**64, (count, 2), np.uint64) & np.uint64(2**44 - 1)
    return Keypoints(np.ones((count, 3), np.float32), random.integers(0, 15, count), codes, np.arange(count))


def slow_scores(query, photos):
    matches = []
    for word, code, owner in zip(query.words, query.codes, query.owners, strict=True):
        idf = log((len(photos) + 1) / max(1, sum(word in photo.words for photo in photos.values())))
        for id, photo in photos.items():
            distances = np.bitwise_count(photo.codes[photo.words == word] ^ code).sum(axis=1).tolist()
            matches += [(owner, id, idf**2 * exp(-((h / 30) ** 2))) for h in distances if h <= 46]
    for group in (lambda owner, id: (owner, id), lambda owner, _: owner):
        sums = Counter()
        for owner, id, weight in matches:
            sums[group(owner, id)] += weight
        matches = [(owner, id, weight * sqrt(weight / sums[group(owner, id)])) for owner, id, weight in matches]
    scores = Counter()
    for _, id, weight in matches:
        scores[id] += weight / sqrt(len(photos[id].words))
    return dict(scores)


@pytest.mark.parametrize("shards", [1, 3])
@pytest.mark.parametrize("seed", range(3))
def test_scores_take_their_statistics_over_all_shards_and_no_removed_photo(tmp_path, seed, shards):
    random, writer = np.random.default_rng(seed), IndexWriter(Store(tmp_path))
    writer.create(MODEL)
    photos = {f"p{number}": keypoints(random, number % 13) for number in range(20)}
    for ids in (list(photos)[:12], list(photos)[12:]):
        writer.publish({id: replace(reference(id), features=Features(NO_DESCRIPTOR, photos[id])) for id in ids}, MODEL)
    state = writer.publish({"p9": None}, MODEL)
    del photos["p9"]
    query = keypoints(random, 10)
    words = Words(query.words, query.codes, np.arange(10) % 6)
    hits = LocalShards(writer.store, shards)(state).search(Query(NO_DESCRIPTOR, 50, state.version, words=words))
    assert {hits.details(row).id: hits.similarities[row] for row in range(len(hits))} == pytest.approx(
        slow_scores(words, photos)
    )
