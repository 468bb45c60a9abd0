"""How soon a labeled photo matches and a removed one stops, under steady queries; and the score of a streamed index."""

import itertools

from geotag.index.store import Store
from tests.benchmarks.accuracy import LANDMARK_FIGURES
from tests.benchmarks.common import pick, query_paths, report, scratch, seconds
from tests.support.commands import eventually, geotag, geotag_json
from tests.support.pictures import labeled, view
from tests.support.servers import Noida
from tests.support.shared_data import PHOTOS, score
from tests.support.stack import Stack


def main():
    index = scratch()
    with Stack(scratch(), Noida) as stack:
        stack.environment["GEOTAG_INDEX"] = str(index)
        stack.start("indexer").ready(), stack.start("trainer", train_after_s=5)
        geotag("send", PHOTOS / "landmarks" / "index.csv", "--labeled", env=stack.environment)
        eventually(
            lambda: stack.committed("-indexer") == 1022 and not Store(index).latest().changes_since_training, 600
        )
        figures = score("landmarks", geotag_json("locate", PHOTOS / "landmarks" / "queries.csv", "--index", index))
        report("streamed", **pick(figures, *LANDMARK_FIGURES))

        stack.start("tagger").ready()
        others = itertools.cycle(query_paths())

        def wait_until(scene, status):
            def ask():
                stack.send(None, next(others).read_bytes())
                return stack.ask(view(scene, 1))["status"] == status

            eventually(ask)

        added, removed = [], []
        for scene in range(5):
            wait_until(scene, "unlocated")
            stack.send("new", labeled("new", scene, 0), "labeled")
            added.append(seconds(wait_until, scene, "located"))
            stack.send("new", None, "labeled")
            removed.append(seconds(wait_until, scene, "unlocated"))
        results = stack.records("located")
        failed = sum(b'"failed"' in record.value for record in results)
        report(
            "live", slowest_addition_s=max(added), slowest_removal_s=max(removed), queries=len(results), failed=failed
        )
