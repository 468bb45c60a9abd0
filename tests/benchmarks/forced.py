"""Accuracy on the real sets when they are searched as a large index is, beside exact search of the same index."""

from dataclasses import replace
from unittest.mock import patch

from geotag import Geotagger
from geotag.index import nearest, search_file
from tests.benchmarks.accuracy import photos_of
from tests.benchmarks.common import Floors, report
from tests.benchmarks.remembering import extractor, geotagger_on, results
from tests.support.shared_data import score

# Of a thousand rows, this scans the share that is scanned of a million. A search then widens until it has a shortlist.
ROWS_SCANNED = 40


def figures_of(geotagger, name):
    figures = score(name, results(geotagger, name))
    row = {"hit_rate": figures["hit_rate"]}
    if name == "landmarks":
        uploads = score("flickr", results(geotagger, "flickr"))
        row |= {each: figures[each] for each in ("published_precision", "published_recall")}
        row |= {f"flickr: {each}": uploads[each] for each in ("right_pins", "wrong_pins")}
    return row


def main():
    floors, columns = Floors(), {}
    for name in ("landmarks", "streets", "campus"):
        with (
            patch.object(search_file, "MAX_SMALL_ROWS", 0),
            patch.multiple(nearest, MAX_ROWS_SEARCHED_EXACTLY=0, ROWS_SCANNED=ROWS_SCANNED),
        ):
            geotagger = geotagger_on(photos_of(name))
            forced = figures_of(geotagger, name)
        geotagger = Geotagger.open(geotagger.index.store.location)
        geotagger.index.snapshot = replace(geotagger.index.snapshot, extractor=extractor())
        exact = figures_of(geotagger, name)
        columns |= dict.fromkeys(exact)
        for search, figures in (("exact", exact), ("inverted", forced)):
            report("forced", set=name, search=search, **columns | figures)
        # A point, or a pin, is what rounding moves between processors.
        at_least = {each: value - 1 for each, value in exact.items() if "wrong" not in each}
        floors.hold(name, forced, at_least, {each: value + 1 for each, value in exact.items() if "wrong" in each})
    floors.require()
