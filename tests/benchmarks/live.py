"""How soon a labeled photo matches and a removed one stops, under steady queries; and the score of a streamed index."""

import itertools
import shutil
import time

from geotag.index.store import Store
from tests.benchmarks.accuracy import LANDMARK_FIGURES
from tests.benchmarks.common import Floors, built_index, pick, query_paths, report, scratch, seconds, warm_up_paths
from tests.benchmarks.remembering import rows_of
from tests.support.commands import eventually, geotag, geotag_json
from tests.support.pictures import labeled, view
from tests.support.servers import Noida
from tests.support.shared_data import PHOTOS, part_of, score
from tests.support.stack import Stack

LANDMARKS = 4
PLACES = 5
TRICKLE, TRICKLE_EVERY_S = 20, 0.4


def streamed_beside_built(floors):
    landmarks = sorted({row["true_landmark"] for row in rows_of("landmarks", "index")} - {""})[:LANDMARKS]
    references, queries = (
        part_of(PHOTOS / "landmarks" / name, scratch(), lambda _, row: row["true_landmark"] in landmarks)
        for name in ("index.csv", "queries.csv")
    )
    indexes, scores = {"built": scratch() / "index", "streamed": scratch()}, {}
    geotag("index", "build", references, "--index", indexes["built"])
    with Stack(scratch(), Noida) as stack:
        stack.environment["GEOTAG_INDEX"] = str(indexes["streamed"])
        stack.start("indexer").ready(), stack.start("trainer", train_after_s=2)
        geotag("send", references, "--labeled", env=stack.environment)
        latest, count = Store(indexes["streamed"]).latest, Store(indexes["built"]).latest().photos
        eventually(lambda: latest().photos == count and not latest().changes_since_training, 600)
    for name, index in indexes.items():
        figures = score("landmarks", geotag_json("locate", queries, "--index", index), queries)
        scores[name] = pick(figures, *LANDMARK_FIGURES)
        report("streamed", index=name, **scores[name])
    floors.hold("streamed", scores["streamed"], at_least={name: built - 1 for name, built in scores["built"].items()})


def additions_and_removals(floors):
    store = Store(shutil.copytree(built_index("landmarks"), scratch() / "index"))
    with Stack(scratch(), Noida) as stack:
        stack.environment["GEOTAG_INDEX"] = store.location
        for worker in (stack.start("indexer"), stack.start("tagger")):
            worker.ready()
        for path in warm_up_paths():
            stack.ask(path.read_bytes())
        others = itertools.cycle(query_paths("flickr"))

        def wait_until(scene, status):
            def ask():
                stack.send(None, next(others).read_bytes(), wait=False)
                return stack.ask(view(scene, 1))["status"] == status

            eventually(ask)

        def change(scene, message, status):
            stack.send("new", message, "labeled")
            wait_until(scene, status)

        added, removed = [], []
        for scene in range(PLACES):
            wait_until(scene, "unlocated")
            added.append(seconds(change, scene, labeled("new", scene, 0), "located"))
            removed.append(seconds(change, scene, None, "unlocated"))
        results = stack.records("located")

        # Too slow to make a backlog, which is when publishes are the most frequent.
        before = store.latest().photos
        for number, message in enumerate([labeled(f"t{number}", 0, number) for number in range(TRICKLE)]):
            stack.send(f"t{number}", message, "labeled")
            time.sleep(TRICKLE_EVERY_S)
        eventually(lambda: store.latest().photos == before + TRICKLE)
    figures = {
        "slowest_addition_s": max(added),
        "slowest_removal_s": max(removed),
        "most_segments": max(len(store.state(version).segments) for version in store.versions()),
        "queries": len(results),
        "failed": sum(b'"failed"' in record.value for record in results),
    }
    report("live", **figures)
    # The built segment, the merged small ones, the newest, and one that arrives during a merge.
    limits = {"slowest_addition_s": 1.5, "slowest_removal_s": 1.5, "most_segments": 4, "failed": 0}
    floors.hold("live", figures, at_most=limits)


def main():
    floors = Floors()
    additions_and_removals(floors)
    streamed_beside_built(floors)
    floors.require()
