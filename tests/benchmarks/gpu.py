"""Photos a second on a GPU, beside the same machine's CPU, and whether both give the same pins."""

from geotag import Geotagger
from geotag.features.devices import uses_gpu
from geotag.indexing.references import make_reference
from geotag.parallel import available_cores, map_in_order
from geotag.photos.sources import list_source
from tests.benchmarks.common import built_index, query_paths, report, seconds
from tests.support.shared_data import PHOTOS

STRIDES = {"flickr": 4, "landmarks": 12}
REFERENCES = 128


def rate(work, items, threads):
    outcomes = []
    return len(items) / seconds(lambda: outcomes.extend(map_in_order(work, items, threads))), outcomes


def pins(results):
    return {(result.id, round(result.location.lat, 1)) for result in results if result.location}


def measure(geotagger, threads):
    """Every reference needs both models in full, so indexing shows the batches best."""
    row, pinned = {}, set()
    for name, stride in STRIDES.items():
        row[name], results = rate(geotagger.locate, query_paths(name)[::stride], threads)
        pinned |= pins(results)
    entries = list(list_source(PHOTOS / "landmarks" / "index.csv", labeled=True))[:REFERENCES]
    extractor = geotagger.index.snapshot.extractor
    row["references"], _ = rate(
        lambda each: make_reference(extractor, each.id, each.read(), each.labels), entries, threads
    )
    return row, pinned


def main():
    if not uses_gpu("auto"):
        print("gpu: skipped, since torch finds no GPU")
        return
    on_cpu = None
    for device, thread_counts in (("cpu", [available_cores()]), ("cuda", [1, available_cores(), 64])):
        geotagger = Geotagger.open(built_index("landmarks"), device=device)
        measure(geotagger, available_cores())  # loads the witness, and lets each device choose its kernels
        for threads in thread_counts:
            row, pinned = measure(geotagger, threads)
            on_cpu = on_cpu or pinned
            report("gpu", device=device, threads=threads, **row, pins=len(pinned), as_on_the_cpu=len(pinned & on_cpu))
