"""Indexes made of parts of the real sets. The same photos go into many, so each meets the models only once."""

import csv
from dataclasses import replace
from functools import cache

from geotag import Geotagger
from geotag.features.extractor import Extractor
from geotag.index.store import Store
from geotag.index.writer import IndexWriter
from geotag.indexing.references import make_reference
from geotag.parallel import available_cores, map_in_order
from geotag.photos.sources import list_source
from geotag.training.run import train_index
from tests.benchmarks.common import scratch
from tests.support.shared_data import PHOTOS


def remembering(function):
    known = {}

    def remembered(*arguments):
        if (key := (*arguments[:-1], hash(arguments[-1].tobytes()))) not in known:
            known[key] = function(*arguments)
        return known[key]

    return remembered


@cache
def extractor():
    real = Extractor()
    real.extract, real._glance, real.witness._run = map(remembering, (real.extract, real._glance, real.witness._run))
    return real


def rows_of(name, part):
    with (PHOTOS / name / f"{part}.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@cache
def references(name):
    """Each with the landmark that it truly shows, or an empty name."""

    def make(entry):
        return make_reference(extractor(), f"{name}/{entry.id}", entry.read(), entry.labels)

    made = map_in_order(make, list_source(PHOTOS / name / "index.csv", labeled=True), available_cores())
    return list(zip(made, (row.get("true_landmark", "") for row in rows_of(name, "index")), strict=True))


def by_landmark():
    """The landmarks set's references. The distractors are under the empty name."""
    grouped = {}
    for reference, landmark in references("landmarks"):
        grouped.setdefault(landmark, []).append(reference)
    return grouped


def untrained_index(photos):
    writer = IndexWriter(Store(scratch()))
    writer.create(extractor().model)
    writer.publish({photo.details.id: photo for photo in photos}, extractor().model)
    return writer


def geotagger_on(photos, *, trained=True):
    writer = untrained_index(photos)
    if trained:
        train_index(writer)
    geotagger = Geotagger.open(writer.store.location)
    geotagger.index.snapshot = replace(geotagger.index.snapshot, extractor=extractor())
    return geotagger


def results(geotagger, name):
    """For the set's queries, as `geotag locate --json` gives them."""
    queries = list_source(PHOTOS / name / "queries.csv", labeled=False)
    return [result.model_dump() for result in map_in_order(geotagger.locate, queries, available_cores())]
