"""VisNN, GVR, DVEM and the fused answer side by side, on both sets and both kinds of element."""

from tests.benchmarks.common import built_index, report
from tests.support.commands import geotag_json
from tests.support.shared_data import PHOTOS


def main():
    for preset in ("default", "paper"):
        landmarks, campus = (
            geotag_json(
                "evaluate", PHOTOS / name / "queries.csv", "--index", built_index(name, preset), "--radius-m", radius
            )[0]["methods"]
            for name, radius in (("landmarks", 1000), ("campus", 25))
        )
        for method in ("visnn", "gvr", "dvem", *["fused"] * (preset == "default")):
            figures = {
                "landmarks: hit rate": landmarks[method]["hit_rate"],
                "recall at 99 precision": landmarks[method]["recall_at_99_precision"],
                "calibration error": landmarks[method]["calibration_error"],
                "campus: hit rate": campus[method]["hit_rate"],
            }
            report("methods", preset=preset, method=method, **figures)
