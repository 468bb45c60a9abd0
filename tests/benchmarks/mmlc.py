"""MMLC's ablations and Eq. 26's forms against plain nearest neighbours, on the locatable landmarks queries."""

import csv
from dataclasses import replace

import numpy as np

from geotag import Geotagger
from geotag.evaluation.figures import retrieval
from geotag.evaluation.runs import list_queries
from geotag.geo import metres
from geotag.index.search import Query
from geotag.locating.similar import find_similar
from geotag.models.transforms import Transforms
from geotag.options import PLACE_M, SHORTLIST_LENGTH
from geotag.parallel import available_cores, map_in_order
from geotag.photos.decoding import decode
from geotag.training.options import TrainingOptions
from geotag.training.run import load_corpus
from geotag.training.transforms import TransformsTraining
from tests.benchmarks.common import built_index, pick, report
from tests.support.shared_data import PHOTOS

VARIANTS = {
    "MMLC": ({}, "smoothed"),
    "text as sparse codes": ({"text": "codes"}, "smoothed"),
    "without text": ({"text": "none"}, "smoothed"),
    "without refinement": ({"refinement": False}, "smoothed"),
    "without both": ({"text": "none", "refinement": False}, "smoothed"),
    "Eq. 26 as printed": ({}, "candidate"),
    "Eq. 26 with the neighbour": ({}, "neighbour"),
}


def main():
    geotagger = Geotagger.open(built_index("landmarks"))
    snapshot, folder = geotagger.index.snapshot, PHOTOS / "landmarks"
    corpus, landmarks = load_corpus(geotagger.index.store, snapshot.state), snapshot.models.landmarks
    landmark_of = landmarks.of(corpus.keys, corpus.geotags.points, corpus.geotags.accuracies_m)
    with (folder / "index.csv").open(encoding="utf-8") as file:
        shows = {row["path"]: row["true_landmark"] for row in csv.DictReader(file)}
    entries, truths = zip(
        *(q for q in list_queries(str(folder / "queries.csv")) if q[1].kind == "indexed"), strict=True
    )

    def extract(entry):
        return snapshot.extractor.extract(decode(entry.read(), snapshot.extractor.area).pixels)

    queries = list(map_in_order(extract, entries, available_cores()))

    def evaluator(name, rankings, classified):
        ranks = [
            (
                [at for at, id in enumerate(ids, 1) if shows[id] == truth.landmark],
                [*shows.values()].count(truth.landmark),
            )
            for ids, truth in zip(rankings, truths, strict=True)
        ]
        figures = pick(retrieval(ranks), "precision_at_1", "precision_at_10", "map", "map_of_those_found")
        report("mmlc", ranking=name, classified_right=classified, **figures)

    found = (
        snapshot.shards.search(Query(query.descriptor, SHORTLIST_LENGTH, snapshot.state.version)) for query in queries
    )
    evaluator("nearest neighbours", [[hits.details(row).id for row in range(len(hits))] for hits in found], None)
    for name, (options, form) in VARIANTS.items():
        training = TransformsTraining(corpus, np.ones(len(corpus), bool), landmark_of, TrainingOptions(**options))
        classifier = training.transforms().classifier
        models = replace(snapshot.models, transforms=Transforms(None, classifier))
        searcher = replace(snapshot.searcher(geotagger.tuning), models=models)
        best = [classifier.scores(query.descriptor, np.arange(len(classifier.knows))).argmax() for query in queries]
        right = metres(landmarks.centres[best], np.array([truth.position.point for truth in truths])) < PLACE_M
        rankings = [[each.id for each in find_similar(query, searcher, SHORTLIST_LENGTH, form)] for query in queries]
        evaluator(name, rankings, 100 * right.mean())
