"""Real queries against indexes of many sizes and kinds, with the evidence that each stage has for them."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from geotag.geo import metres, to_points
from geotag.index.search import Shards
from geotag.locating import proof
from geotag.locating.renditions import decode_rendition
from geotag.locating.retrieval import Searcher, retrieve
from geotag.locating.verification import verify
from geotag.locating.witnessing import add_testimony
from geotag.models.landmarks import Landmarks
from geotag.models.logit import Example
from geotag.models.spots import Viewpoints
from geotag.models.trained import TrainedModels
from geotag.options import PLACE_M
from geotag.parallel import available_cores, map_in_order
from geotag.photos.content import shows_a_scene
from geotag.photos.decoding import decode
from geotag.records import Features
from geotag.training.options import TrainingOptions
from geotag.training.run import load_corpus
from geotag.training.transforms import TransformsTraining
from tests.benchmarks.remembering import by_landmark, extractor, references, rows_of, untrained_index
from tests.support.shared_data import PHOTOS

# Many of Flickr's geotags mark only a city.
CITY_M = 25_000
# A photo whose nearest reference is less similar than this is far from any pin, and would only cost time.
MIN_SIMILARITY = 0.35


@dataclass(frozen=True)
class Query:
    set: str
    path: str
    group: str
    """Its place or its photographer: what a fold must hold whole."""
    truth: np.ndarray | None
    features: Features
    glances: list[Features]


@dataclass(frozen=True)
class Trial:
    index: str
    query: Query
    is_indexed: bool
    """For Flickr: whether it lies in the city of an indexed place, which it then may show or not."""
    glances: list[Example]
    example: Example | None
    viewpoints: Viewpoints | None
    members: list
    verified: list
    """For each place, the ids of the references that a proof would be sought in."""


@cache
def queries(name):
    def prepare(row):
        pixels = decode((PHOTOS / name / row["path"]).read_bytes(), extractor().area).pixels
        truth = to_points(float(row["lat"]), float(row["lon"])) if row["lat"] else None
        cell = truth is not None and str(truth // (60 if name == "campus" else 1500))
        group = row.get("user") or row.get("true_landmark") or cell or row["path"]
        features = replace(extractor().extract(pixels), witness=extractor().witness(pixels))
        glances = [glance(pixels) for glance in extractor().glances]
        return shows_a_scene(pixels) and Query(name, row["path"], group, truth, features, glances)

    return list(filter(None, map_in_order(prepare, rows_of(name, "queries"), available_cores())))


def street_indexes():
    """Each with its name, its references, whether it is trained, and its queries."""
    for name in ("streets", "campus"):
        photos = [reference for reference, _ in references(name)]
        yield name, photos, True, queries(name)
        yield f"{name}, untrained", photos, False, queries(name)[::3]


def other_indexes():
    random, uploads = np.random.default_rng(0), queries("landmarks") + queries("flickr")
    landmarks = by_landmark()
    distractors, places = landmarks.pop(""), list(landmarks.values())

    def some(count, photos_each):
        return [photo for at in random.permutation(len(places))[:count] for photo in places[at][:photos_each]]

    yield "landmarks", some(44, 100), True, uploads
    yield "3 a landmark", some(44, 3), True, uploads
    yield "landmarks and distractors, ½", some(44, 100) + distractors, True, uploads[1::2]
    yield "3 a landmark and distractors, ½", some(44, 3) + distractors, True, uploads[::2]
    yield "landmarks, untrained, ½", some(44, 100), False, uploads[::2]
    yield "1 a landmark, untrained, ½", some(44, 1), False, uploads[1::2]
    for turn in range(4):
        yield "9 places, ½", some(9, 9), turn < 3, uploads[turn % 2 :: 2]
    for turn in range(16):
        yield (
            "1 to 3 places, ½",
            some((1, 1, 1, 3)[turn % 4], (100, 100, 1, 3)[turn // 4]),
            False,
            uploads[turn % 2 :: 2],
        )
    streets = [reference for reference, _ in references("streets")]
    middle = np.median([photo.position.lon for photo in streets])
    yield "half the streets", [photo for photo in streets if photo.position.lon < middle], True, queries("streets")
    yield "streets", streets, True, queries("flickr")
    yield "campus", [reference for reference, _ in references("campus")], True, queries("flickr")


def trials(indexes, calibration):
    for name, photos, is_trained, asked in indexes:
        released = [replace(photo, details=photo.details.model_copy(update={"private": False})) for photo in photos]
        store = untrained_index(released).store
        corpus, options = load_corpus(store, store.latest()), TrainingOptions()
        everyone = np.ones(len(corpus), bool)
        models = TrainedModels(calibration)
        if is_trained:
            landmarks, landmark_of = Landmarks.discover(corpus.keys, corpus.geotags, ~everyone, options.landmark_users)
            transforms = TransformsTraining(corpus, everyone, landmark_of, options).transforms()
            models = TrainedModels(calibration, landmarks, transforms)
        searcher = Searcher(corpus.preset, Shards([corpus.shard]), corpus.shard.version, models)
        yield from filter(None, (trial(name, query, searcher, corpus.geotags.points) for query in asked))


def trial(index, query, searcher, indexed_points):
    radius_m = CITY_M if query.set == "flickr" else PLACE_M

    def is_right(points):
        return np.zeros(len(points), bool) if query.truth is None else metres(points, query.truth) < radius_m

    def weigh(shortlist):
        verification = verify(shortlist, searcher.preset.rows_to_verify(shortlist))
        return searcher.preset.place_evidence(verification), verification

    glances = [weigh(retrieve(glance, searcher))[0] for glance in query.glances]
    if not all(glances):
        return None
    shortlist, found = retrieve(query.features, searcher), (None, None, [], [])
    if shortlist.hits.similarities.max(initial=0) >= MIN_SIMILARITY:
        places = add_testimony(*weigh(shortlist), query.features.witness)
        ids = [[shortlist.hits.details(row).id for row in rows] for rows in places.verified]
        found = Example(places.evidence, 1.0 * is_right(places.points)), places.viewpoints, places.members, ids
    glanced = [Example(glance.evidence, 1.0 * is_right(glance.points)) for glance in glances]
    return Trial(index, query, bool(is_right(indexed_points).any()), glanced, *found)


def proved(trial, chances):
    """The trial's example, with the geometric proof for its likeliest places."""
    scores = np.zeros(len(chances))
    for place in proof.contenders(chances, chances.argmax()):
        scores[place] = proof_score(trial.query.set, trial.query.path, frozenset(trial.verified[place]))
    return replace(trial.example, evidence={**trial.example.evidence, "proof": scores})


@cache
def proof_score(name, path, ids):
    return proof.proof_score(query_sift(name, path), map(reference_sift, ids))


@cache
def query_sift(name, path):
    return proof.sift_of(decode((PHOTOS / name / path).read_bytes(), proof.PROOF_AREA).pixels)


@cache
def reference_sift(id):
    (photo,) = (photo for photo, _ in references(id.partition("/")[0]) if photo.details.id == id)
    return proof.sift_of(decode_rendition(photo.rendition))
