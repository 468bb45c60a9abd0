"""What the benchmarks share."""

import json
import os
import re
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path

from geotag.photos.sources import list_source
from tests.support.commands import geotag
from tests.support.shared_data import PHOTOS

DOCS = Path(__file__).parents[2] / "docs"
_TABLES = defaultdict(list)
_SCRATCH = tempfile.TemporaryDirectory(prefix="geotag-benchmark-")


def scratch():
    """A new folder, deleted when the run ends."""
    return Path(tempfile.mkdtemp(dir=_SCRATCH.name))


@cache
def built_index(name, preset="default"):
    """BENCHMARK_INDEXES names a folder in which to keep them from run to run."""
    index = Path(os.environ.get("BENCHMARK_INDEXES") or scratch()) / f"{name}-{preset}"
    if not index.exists():
        geotag("index", "build", PHOTOS / name / "index.csv", "--index", index, "--preset", preset)
    return index


def report(table, **figures):
    """Print a row, and put the table as far as it has come between its marks in docs/."""
    row = {
        name: f"{value:.{1 if value >= 10 else 2}f}" if isinstance(value, float) else value
        for name, value in figures.items()
    }
    print(json.dumps({"table": table, **row}), flush=True)
    _TABLES[table].append(["" if value is None else value for value in row.values()])
    lines = [[name.replace("_", " ") for name in row], ["---"] * len(row), *_TABLES[table]]
    text = "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
    marks = re.compile(rf"(?<=<!-- table: {table} -->\n).*?(?=\n<!-- end -->)", re.DOTALL)
    (page,) = (page for page in DOCS.glob("*.md") if marks.search(page.read_text()))
    page.write_text(marks.sub(lambda _: text, page.read_text(), count=1))


class Floors:
    """The figures that the product must reach. All are measured and reported before a miss fails the run."""

    def __init__(self):
        self.missed = []

    def hold(self, name, figures, at_least=None, at_most=None):
        self.missed += [f"{name}: {k} {figures[k]} < {v}" for k, v in (at_least or {}).items() if figures[k] < v]
        self.missed += [f"{name}: {k} {figures[k]} > {v}" for k, v in (at_most or {}).items() if figures[k] > v]

    def require(self):
        assert not self.missed, "; ".join(self.missed)


def pick(figures, *names):
    return {name: figures[name] for name in names}


def seconds(work, *arguments, **options):
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


def memory_mb(pid="self", field="VmRSS"):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def in_fresh_process(work, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def warm_up_paths():
    """Half of them get a pin, and so load all that a process loads on first use."""
    return query_paths()[:8]


def query_paths(name="landmarks"):
    return [entry.path for entry in list_source(PHOTOS / name / "queries.csv", labeled=False)]
