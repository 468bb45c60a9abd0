"""The landmarks queries against other indexes, each built and calibrated afresh."""

import csv
from collections import Counter
from dataclasses import replace

from geotag import Geotagger
from geotag.features.extractor import Extractor
from geotag.index.store import Store
from geotag.index.writer import IndexWriter
from geotag.indexing.building import add_entries
from geotag.parallel import available_cores, map_in_order
from geotag.photos.sources import list_source
from geotag.training.run import train_index
from tests.benchmarks.accuracy import LANDMARK_FIGURES
from tests.benchmarks.common import pick, report, scratch
from tests.support.shared_data import PHOTOS, score


class RememberingExtractor(Extractor):
    """The same photos go into each index."""

    def __init__(self):
        super().__init__()
        self._known = {}

    def _features(self, picture, kept):
        if (key := hash(picture.tobytes())) not in self._known:
            self._known[key] = super()._features(picture, kept)
        return self._known[key]


def indexes():
    entries = list_source(manifest := PHOTOS / "landmarks" / "index.csv", labeled=True)
    with manifest.open(encoding="utf-8") as file:
        named, seen = list(zip(entries, (row["true_landmark"] for row in csv.DictReader(file)), strict=True)), Counter()
    campus = list_source(PHOTOS / "campus" / "index.csv", labeled=True)
    return {
        "3 references a landmark": [
            entry for entry, name in named if seen.update([name]) or not name or seen[name] <= 3
        ],
        "no tags": [replace(entry, labels=entry.labels.model_copy(update={"tags": ()})) for entry in entries],
        "no distractors": [entry for entry, name in named if name],
        "with campus": entries + [replace(entry, id=f"campus/{entry.id}") for entry in campus],
    }


def main():
    extractor, queries = RememberingExtractor(), list_source(PHOTOS / "landmarks" / "queries.csv", labeled=False)
    for name, entries in indexes().items():
        writer = IndexWriter(Store(scratch()))
        writer.create(extractor.model)
        assert not any(error for _, error in add_entries(writer, extractor, entries, available_cores()))
        train_index(writer)
        geotagger = Geotagger.open(writer.store.location)
        geotagger.index.snapshot = replace(geotagger.index.snapshot, extractor=extractor)
        results = [result.model_dump() for result in map_in_order(geotagger.locate, queries, available_cores())]
        report("robustness", index=name, **pick(score("landmarks", results), *LANDMARK_FIGURES[:4]))
