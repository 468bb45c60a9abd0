"""Fits the paper preset's default weights: python -m tests.benchmarks.paper_defaults INDEX

INDEX is built from landmarks/index.csv, with that preset; no query is used. Each reference is
located in random parts of the index, from one place to all of them, with and without its own. Prints the weights, and
the figures cross-validated by place.
"""

import json
import sys
from dataclasses import replace

import numpy as np

from geotag.geo import metres
from geotag.index.search import Shards
from geotag.index.segment import find_rows
from geotag.index.shard import ShardLoader
from geotag.index.store import Store
from geotag.locating.presets import preset_of
from geotag.locating.retrieval import Searcher, retrieve
from geotag.locating.verification import verify
from geotag.mmlc.meanshift import mean_shift
from geotag.models.landmarks import USABLE_M
from geotag.models.logit import Example, fit, probabilities
from geotag.models.trained import TrainedModels
from geotag.options import PLACE_M
from geotag.parallel import use_serial_algebra
from geotag.training.corpus import Corpus

# By the number of other places in the index: the fewer it knows, the more uploads come from somewhere else.
ABSENT_SHARE = {0: 0.8, 1: 0.8, 3: 0.75, 10: 0.65, 1000: 0.5}
PHOTOS_A_PLACE = (1, 3, 100, 100)
STRENGTH = 60
FOLDS = 5


def example(corpus, photo, shown):
    def hidden(part):
        mask = np.ones(len(part.since), bool)
        mask[find_rows(part.resident.keys, corpus.keys[shown])[0]] = False
        return mask

    preset, shards = corpus.preset, Shards([corpus.shard.without(hidden)])
    searcher = Searcher(preset, shards, corpus.shard.version, TrainedModels(preset.default_calibration))
    shortlist = retrieve(corpus.features(photo), searcher)
    places = preset.place_evidence(verify(shortlist, preset.rows_to_verify(shortlist)))
    return places and Example(places.evidence, 1.0 * (metres(places.points, corpus.geotags.points[photo]) < PLACE_M))


def trials(corpus):
    """Each with its query's place, and whether that place was shown."""
    random = np.random.default_rng(0)
    usable = np.flatnonzero(corpus.geotags.accuracies_m <= USABLE_M)
    place_of, _ = mean_shift(corpus.geotags.points[usable], PLACE_M)
    landmarks = np.flatnonzero(np.bincount(place_of) > 1)
    for photo, place in list(zip(usable, place_of, strict=True))[::4]:
        for others, absent_share in ABSENT_SHARE.items():
            for present in {False, place in landmarks}:
                pool = landmarks if others < len(landmarks) else np.unique(place_of)
                chosen = [*random.permutation(pool[pool != place])[: others + (not present)], *[place] * present]
                each = random.choice(PHOTOS_A_PLACE)
                shown = [random.permutation(usable[(place_of == at) & (usable != photo)])[:each] for at in chosen]
                weight = 2 * (1 - absent_share if present else absent_share)
                if found := example(corpus, photo, np.concatenate(shown)):
                    yield place, present, replace(found, weight=weight)


def main(index):
    store = Store(index)
    use_serial_algebra()
    places, present, examples = zip(
        *trials(Corpus(ShardLoader(store).load(store.require_latest()), store)), strict=True
    )
    present, folds = np.array(present), np.array(places) % FOLDS
    examples, weights = np.array(examples), np.array([example.weight for example in examples])
    for method, names in preset_of(store.latest().model).default_calibration.places.items():
        start = dict.fromkeys(names, 0.0)
        published, right = np.zeros((2, len(examples)), bool)
        for fold in range(FOLDS):
            fitted = fit(examples[folds != fold], start, STRENGTH)
            for at in np.flatnonzero(folds == fold):
                chances = probabilities(examples[at].evidence, fitted)
                published[at], right[at] = chances.max() >= 0.8, examples[at].credit[chances.argmax()]
        print(method, json.dumps({name: round(weight, 2) for name, weight in fit(examples, start, STRENGTH).items()}))
        precision = weights[published & right].sum() / weights[published].sum()
        print(f"  by place, at 0.8: precision {precision:.1%}, recall {(published & right).sum() / present.sum():.1%}")


if __name__ == "__main__":
    main(sys.argv[1])
