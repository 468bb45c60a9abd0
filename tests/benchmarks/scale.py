"""One shard on one core at up to 4M references (real features, perturbed), and what small publishes cost."""

import shutil
import time
from dataclasses import replace

import numpy as np

from geotag.geo import Area, Position
from geotag.index import compaction
from geotag.index.columns import from_half
from geotag.index.layouts import layout_of
from geotag.index.search import Query, Shards
from geotag.index.segment import keys_of
from geotag.index.shard import ShardLoader
from geotag.index.state import NEVER
from geotag.index.store import Store
from geotag.index.writer import IndexWriter
from geotag.locating.decision import decide
from geotag.locating.presets import load_models, preset_of
from geotag.locating.retrieval import Searcher, retrieve
from geotag.locating.verification import verify
from geotag.options import SHORTLIST_LENGTH
from geotag.parallel import use_serial_algebra
from geotag.records import Details, Reference
from tests.benchmarks import perturbed
from tests.benchmarks.common import Floors, built_index, in_fresh_process, memory_mb, query_paths, report, scratch
from tests.benchmarks.perturbed import RARE_USER, Collection, position_of

MILLION = Collection(1_000_000, is_labeled=True)
FOUR_MILLION = Collection(4_000_000, is_labeled=True, is_slim=True)
NOISE = Collection(1_000_000, is_labeled=True, is_slim=True, is_noise=True)
AREA_M = 2000


def cpu_s(work, *arguments):
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


def median_ms(work, inputs):
    return 1000 * np.median([cpu_s(work, each) for each in inputs])


def answer(shard, trained, features):
    preset = preset_of(shard.layout.model)
    shortlist = retrieve(features, Searcher(preset, Shards([shard]), shard.version, trained))
    verification = verify(shortlist, preset.rows_to_verify(shortlist))
    decide(verification, preset.place_evidence(verification), "fused")


def search(shard, descriptor, viewer=None, area=None):
    return Shards([shard]).search(Query(descriptor, SHORTLIST_LENGTH, shard.version, area, viewer=viewer))


def load(location, shards=1):
    store = Store(location)
    return ShardLoader(store, 0, shards).load(store.latest())


def recall(shard, descriptors):
    keys, cosines = [], []
    for part in shard.parts:
        rows = np.flatnonzero(part.is_public & (part.until == NEVER))
        exact = descriptors @ from_half(part.resident.descriptors[rows]).T
        best = np.argpartition(exact, -20)[:, -20:]
        keys.append(part.resident.segment.rows["key"][rows[best]])
        cosines.append(np.take_along_axis(exact, best, 1))
    top = np.take_along_axis(np.hstack(keys), np.argsort(-np.hstack(cosines))[:, :20], 1)
    return 100 * np.mean(
        [np.isin(best, search(shard, each).keys[:20]) for best, each in zip(top, descriptors, strict=True)]
    )


def measure(location, descriptors, shards):
    use_serial_algebra()
    before, started = memory_mb(), time.process_time()
    shard = load(location, shards)
    ready_s, resident_mb = time.process_time() - started, memory_mb() - before
    return {
        "segments": len(shard.parts),
        "resident_kb_a_photo": resident_mb * 1024 / sum(len(part.since) for part in shard.parts),
        "ready_s": ready_s,
        "search_ms": median_ms(lambda each: search(shard, each), [*descriptors] * 5),
        "of_exact_top_20": recall(shard, descriptors),
    }


def measure_growth(locations, descriptors):
    """In turns, so that both meet the same load on the machine."""
    use_serial_algebra()
    shards = [load(location) for location in locations]
    turns = [[median_ms(lambda each, s=s: search(s, each), descriptors) for s in shards] for _ in range(7)]
    return float(np.median([larger / smaller for smaller, larger in turns]))


def measure_uses(location, queries, trained, rare_views, additions):
    use_serial_algebra()
    writer, descriptor = IndexWriter(Store(location)), queries[0].descriptor
    loader, model = ShardLoader(writer.store), writer.store.latest().model
    shard, rare = loader.load(writer.store.latest()), keys_of([f"copy-{n}" for n in MILLION.rare_numbers])
    # The made-up places end at 60 degrees.
    empty, held = [Area(61, lon, AREA_M) for lon in range(170)], position_of(np.arange(0, 50_000, 250)).T

    def rare_found(viewer):
        return sum(key in search(shard, view, viewer).keys for key, view in zip(rare, rare_views, strict=True))

    return {
        "search_and_verify_ms": median_ms(lambda each: answer(shard, trained, each), queries),
        "search_as_a_user_ms": median_ms(lambda each: search(shard, each.descriptor, "u5"), queries),
        "empty_area_ms": median_ms(lambda area: search(shard, descriptor, "u5", area), empty),
        "area_of_one_place_ms": median_ms(lambda at: search(shard, descriptor, "u5", Area(*at, AREA_M)), held),
        "own_found_of_5": rare_found(RARE_USER),
        "found_by_others": rare_found(None) + rare_found("u5"),
        "publish_and_load_100_s": cpu_s(lambda: loader.load(writer.publish(additions, model))),
        "load_a_large_segment_s": cpu_s(loader.load, with_a_segment_rewritten(writer)),
    }


def with_a_segment_rewritten(writer):
    state = writer.store.latest()
    entry = next(entry for entry in state.segments if not entry.ended)
    segment, _ = writer.store.read_segment(entry, state.model)
    compaction.replace_segments(writer, [entry], segment, np.ones(entry.rows, bool))
    return writer.store.latest()


def made_up_references(count):
    model, records = perturbed.real_features()
    return {
        str(n): Reference(Details(id=str(n)), Position(n % 80 + 1, n % 7), layout_of(model).unpack(record), b"")
        for n, record in enumerate(np.resize(records, count))
    }


def small_publishes(queries, trained):
    """One photo a version, merged as the indexer does, against a compacted copy."""
    writer, model = IndexWriter(Store(scratch())), perturbed.real_features()[0]
    writer.create(model)
    for id, reference in made_up_references(2000).items():
        writer.publish({id: reference}, model)
        compaction.merge_small(writer)
    locations = writer.store.location, shutil.copytree(writer.store.location, scratch() / "compacted")
    compaction.compact(IndexWriter(Store(locations[1])), 0, merge_all=True)
    shards = [load(location) for location in locations]
    start_up = np.median([[cpu_s(load, location) for location in locations] for _ in range(30)], axis=0)
    answering = np.median([[cpu_s(answer, shard, trained, each) for shard in shards] for each in queries], axis=0)
    ratios = {"search_ratio": answering[0] / answering[1], "start_up_ratio": start_up[0] / start_up[1]}
    report("small publishes", segments=len(writer.store.latest().segments), **ratios)


def main():
    use_serial_algebra()
    floors, real = Floors(), Store(built_index("landmarks"))
    trained = load_models(real, real.latest())
    # None of these went into the collections. Most of the uploads resemble nothing, which is the hard case.
    queries = perturbed.features_of(query_paths("flickr")[1::14] + query_paths("landmarks")[::16])
    descriptors = np.array([features.descriptor for features in queries])

    def written(collection):
        writer = IndexWriter(collection.write())
        writer.publish({"copy-2": None}, collection.model)  # so that searches pay for a mask, as in a live index
        return writer.store.location

    def measured(name, location, shards=1):
        figures = in_fresh_process(measure, location, descriptors, shards)
        report("scale", photos=name, **figures)
        return figures

    measured("100,000", written(replace(MILLION, photos=100_000)))
    figures = measured("1 million", million := written(MILLION))
    limits = {"resident_kb_a_photo": 1.5, "search_ms": 2, "ready_s": 5}
    floors.hold("1M", figures, at_least={"of_exact_top_20": 95}, at_most=limits)
    rare_views = MILLION.descriptors(MILLION.rare_numbers // MILLION.photos_a_place, np.random.default_rng(1))
    uses = in_fresh_process(measure_uses, million, queries, trained, rare_views, made_up_references(100))
    report("a million", **uses)
    floors.hold("1M", uses, at_least={"own_found_of_5": 5}, at_most={"found_by_others": 0, "empty_area_ms": 0.5})

    figures = measured("4 million", four_million := written(FOUR_MILLION))
    figures["times_1M"] = in_fresh_process(measure_growth, [million, four_million], descriptors)
    report("growth", **{"search at 4M, as a multiple of 1M": figures["times_1M"]})
    floors.hold("4M", figures, at_least={"of_exact_top_20": 95}, at_most={"times_1M": 1.5})
    measured("one of its 4 shards", four_million, shards=4)
    for location in (million, four_million):
        shutil.rmtree(location)
    measured("1 million of pure noise", noise := written(NOISE))
    shutil.rmtree(noise)
    small_publishes(queries, trained)
    floors.require()
