"""What the benchmarks share."""

import json
import tempfile
from functools import cache
from pathlib import Path

from tests.support.commands import geotag
from tests.support.shared_data import PHOTOS

_SCRATCH = tempfile.TemporaryDirectory(prefix="geotag-benchmark-")


def scratch():
    """A new folder, deleted when the run ends."""
    return Path(tempfile.mkdtemp(dir=_SCRATCH.name))


@cache
def built_index(name):
    geotag("index", "build", PHOTOS / name / "index.csv", "--index", index := scratch())
    return index


def report(name, **figures):
    rounded = {key: round(float(value), 2) if isinstance(value, float) else value for key, value in figures.items()}
    print(json.dumps({"benchmark": name, **rounded}), flush=True)
