"""DVEM's parameters under the paper preset, one changed at a time, on the locatable landmarks queries."""

from dataclasses import replace

import numpy as np

from geotag import Geotagger
from geotag.evaluation.runs import list_queries
from geotag.geo import metres, to_points
from geotag.locating.decision import decide
from geotag.locating.retrieval import Tuning
from geotag.options import PLACE_M
from geotag.parallel import available_cores, map_in_order
from tests.benchmarks.common import built_index, report
from tests.support.shared_data import PHOTOS

GRID = {
    "a": (0, 5, 10, 20),
    "b": (0, 10, 20, 30),
    "delta": (1, 3, 5, 10),
    "theta": (2, 4, 6, 10),
    "d": (25, 100, 1000, 10_000),
    "smoothed": (False, True),
}


def main():
    geotagger = Geotagger.open(built_index("landmarks", "paper"))
    snapshot = geotagger.index.snapshot
    settings = [(name, value) for name, values in GRID.items() for value in values]

    def hits(query):
        attempt, row = geotagger.examine(query[0]).attempt, []
        for name, value in settings if attempt else []:
            tuning = Tuning(location_m=value) if name == "d" else Tuning({name: value})
            verification = attempt.estimate.verification
            shortlist = replace(verification.shortlist, searcher=snapshot.searcher(tuning))
            verification = replace(verification, shortlist=shortlist)
            places = snapshot.preset.place_evidence(verification)
            best = decide(verification, places, "dvem").candidates[:1]
            row.append(any(metres(to_points(c.lat, c.lon), query[1].position.point) < PLACE_M for c in best))
        return row or [False] * len(settings)

    queries = [query for query in list_queries(str(PHOTOS / "landmarks" / "queries.csv")) if query[1].kind == "indexed"]
    rates = dict(
        zip(settings, 100 * np.mean(list(map_in_order(hits, queries, available_cores())), axis=0), strict=True)
    )
    for name, values in GRID.items():
        report("dvem grid", parameter=name, hit_rate_by_value="; ".join(f"{v}: {rates[name, v]:.1f}" for v in values))
