"""What the benchmarks share."""

import json
import os
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path

from geotag.photos.sources import list_source
from tests.support.commands import geotag
from tests.support.shared_data import PHOTOS

_SCRATCH = tempfile.TemporaryDirectory(prefix="geotag-benchmark-")


def scratch():
    """A new folder, deleted when the run ends."""
    return Path(tempfile.mkdtemp(dir=_SCRATCH.name))


@cache
def built_index(name):
    """BENCHMARK_INDEXES names a folder in which to keep them from run to run."""
    index = Path(os.environ.get("BENCHMARK_INDEXES") or scratch()) / name
    if not index.exists():
        geotag("index", "build", PHOTOS / name / "index.csv", "--index", index)
    return index


def report(name, **figures):
    rounded = {key: round(float(value), 2) if isinstance(value, float) else value for key, value in figures.items()}
    print(json.dumps({"benchmark": name, **rounded}), flush=True)


def seconds(work, *arguments, **options):
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


def memory_mb(pid="self", field="VmRSS"):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def in_fresh_process(work, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def query_paths(name="landmarks"):
    return [entry.path for entry in list_source(PHOTOS / name / "queries.csv", labeled=False)]
