"""The scorer's figures on both sets, with default settings."""

from tests.benchmarks.common import built_index, report
from tests.support.commands import geotag_json
from tests.support.shared_data import PHOTOS, score


def main():
    for name in ("landmarks", "campus"):
        report(name, **score(name, geotag_json("locate", PHOTOS / name / "queries.csv", "--index", built_index(name))))
