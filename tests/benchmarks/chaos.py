"""The chaos run at full length."""

from geotag_workers.demo.scenes import write_scenes
from tests.benchmarks.common import report, scratch
from tests.support.chaos import Chaos
from tests.support.commands import geotag
from tests.support.servers import Tansu
from tests.support.stack import Stack

PHOTOS = 20_000


def main():
    write_scenes(scenes := scratch())
    geotag("index", "build", scenes / "index.csv", "--index", index := scratch())
    with Stack(scratch(), Tansu, partitions=4) as stack:
        report("chaos", photos=PHOTOS, **Chaos(stack, index, labeled_a_pause=24).run(PHOTOS, rounds=4))
