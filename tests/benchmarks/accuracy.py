"""The scorer's figures on both sets."""

from tests.benchmarks.common import built_index, pick, report
from tests.support.commands import geotag_json
from tests.support.shared_data import PHOTOS, score

LANDMARK_FIGURES = (
    "hit_rate",
    "recall_at_99_precision",
    "published_precision",
    "published_recall",
    "landmark_named_right",
)
CAMPUS_FIGURES = ("hit_rate", "median_error_m", "published_share", "inside_own_radius", "median_radius_m")


def main():
    for name, shown in (("landmarks", LANDMARK_FIGURES), ("campus", CAMPUS_FIGURES)):
        for preset, *options in (["default"], ["default", "--no-glance"], ["accurate"]):
            results = geotag_json(
                "locate", PHOTOS / name / "queries.csv", "--index", built_index(name, preset), *options
            )
            report(name, configuration=(options or [preset])[0], **pick(score(name, results), *shown))
