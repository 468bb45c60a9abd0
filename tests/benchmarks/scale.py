"""One shard on one core at 10k, 100k and 1M references (real features, perturbed), and what small publishes cost."""

import shutil
import time
from dataclasses import replace

import numpy as np

from geotag.features.extractor import Extractor
from geotag.index import compaction
from geotag.index.search import Query, Shards
from geotag.index.shard import ShardLoader
from geotag.index.store import Store
from geotag.index.writer import IndexWriter
from geotag.indexing.references import make_reference
from geotag.locating.decision import decide
from geotag.locating.presets import load_models, preset_of
from geotag.locating.retrieval import Searcher, retrieve
from geotag.locating.verification import verify
from geotag.options import SHORTLIST_LENGTH
from geotag.parallel import use_serial_algebra
from geotag.photos.labels import Labels
from tests.benchmarks.common import built_index, in_fresh_process, memory_mb, query_paths, report, scratch, seconds
from tests.benchmarks.perturbed import perturbed_index
from tests.support.commands import geotag


def answer_ms(shard, trained, features):
    preset, started = preset_of(shard.layout.model), time.perf_counter()
    shortlist = retrieve(features, Searcher(preset, Shards([shard]), shard.version, trained))
    verification = verify(shortlist, preset.rows_to_verify(shortlist))
    decide(verification, preset.place_evidence(verification), "fused")
    return 1000 * (time.perf_counter() - started)


def load(store):
    return ShardLoader(store).load(store.latest())


def measure(location, queries, trained):
    use_serial_algebra()
    before, started = memory_mb(), time.perf_counter()
    shard = load(Store(location))
    ready_s, resident_mb = time.perf_counter() - started, memory_mb() - before
    times = [answer_ms(shard, trained, features) for features in queries]
    descriptors = np.array([features.descriptor for features in queries])
    exact = np.concatenate(
        [part.resident.segment.records["descriptor"].astype(np.float32) @ descriptors.T for part in shard.parts]
    )
    keys = np.concatenate([part.resident.keys for part in shard.parts])
    found = [shard.search(Query(descriptor, SHORTLIST_LENGTH, shard.version)).keys[:20] for descriptor in descriptors]
    recall = np.mean(
        [np.isin(keys[np.argpartition(-column, 20)[:20]], ours) for column, ours in zip(exact.T, found, strict=True)]
    )
    return {
        "resident_kb_a_photo": resident_mb * 1024 / len(keys),
        "ready_s": ready_s,
        "search_and_verify_ms": np.median(times),
        "of_exact_top_20": 100 * recall,
    }


def small_publishes(references, model, trained):
    """One photo a version, merged as the indexer does, against a compacted copy."""
    writer = IndexWriter(Store(scratch()))
    writer.create(model)
    for number in range(2000):
        reference = references[number % len(references)]
        writer.publish(
            {str(number): replace(reference, details=reference.details.model_copy(update={"id": str(number)}))}, model
        )
        compaction.merge_small(writer)
    stores = writer.store, Store(shutil.copytree(writer.store.location, scratch() / "compacted"))
    compaction.compact(IndexWriter(stores[1]), 0, merge_all=True)
    shards = [load(store) for store in stores]
    start_up = np.median([[seconds(load, store) for store in stores] for _ in range(30)], axis=0)
    search = np.median([[answer_ms(shard, trained, each.features) for shard in shards] for each in references], axis=0)
    segments = len(stores[0].latest().segments)
    report(
        "small publishes",
        segments=segments,
        search_ratio=search[0] / search[1],
        start_up_ratio=start_up[0] / start_up[1],
    )


def main():
    extractor, paths, real = Extractor(), query_paths()[:200], Store(built_index("landmarks"))
    references = [
        make_reference(extractor, path.name, path.read_bytes(), Labels(lat=n % 80 + 1, lon=n % 7))
        for n, path in enumerate(paths)
    ]
    trained = load_models(real, real.latest())
    small_publishes(references, extractor.model, trained)
    (additions := scratch() / "add.csv").write_text("path,lat,lon\n" + "".join(f"{path},1,2\n" for path in paths[:100]))
    for photos in (10_000, 100_000, 1_000_000):
        store = perturbed_index(photos)
        figures = in_fresh_process(measure, store.location, [each.features for each in references], trained)
        report(
            "scale",
            photos=photos,
            **figures,
            add_100_s=seconds(geotag, "index", "add", additions, "--index", store.location),
        )
        shutil.rmtree(store.location)
