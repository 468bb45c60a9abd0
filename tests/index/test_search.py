import numpy as np
import pytest

from geotag.arrays import unit
from geotag.geo import Area
from geotag.index.search import shard_of
from geotag.index.segment import find_rows, keys_of, share_of
from geotag.locating.snapshots import LocalShards
from tests.support.references import MODEL, new_writer, put, reference, search

IDS = [f"photo-{number}" for number in range(600)]
DESCRIPTORS = np.array([reference(id).features.descriptor for id in IDS], np.float16).astype(np.float32)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    writer = new_writer(tmp_path_factory.mktemp("index"))
    put(writer, "removed", *IDS[:400])
    put(writer, *IDS[400:])
    writer.publish({"removed": None}, MODEL)
    return writer.store


def found(store, descriptor, limit, **options):
    hits = search(store, descriptor, limit, **options)
    return [hits.details(row).id for row in range(len(hits))]


@pytest.mark.parametrize("shards", [1, 4, 7])
def test_any_sharding_gives_the_exact_nearest(store, shards):
    for query in unit(np.random.default_rng(0).normal(size=(5, MODEL.dimension)).astype(np.float32)):
        assert found(store, query, 20, shards=shards) == [IDS[row] for row in np.argsort(-DESCRIPTORS @ query)[:20]]


def test_an_area_restricts_the_search(store):
    where = reference(IDS[5]).position
    assert found(store, DESCRIPTORS[0], 10, area=Area(where.lat, where.lon, 100)) == [IDS[5]]


def test_elements_come_from_the_shard_that_owns_them(store):
    latest = store.latest()
    gone, *kept = LocalShards(store, 5)(latest).features(keys_of(["removed", *IDS[::40]]), latest.version)
    assert gone is None
    for id, features in zip(IDS[::40], kept, strict=True):
        assert np.array_equal(features.elements.codes, reference(id).features.elements.codes)


@pytest.mark.parametrize("shards", [1, 2, 3, 64])
def test_shares_cover_each_key_once_where_its_shard_looks_for_it(shards):
    keys = np.sort(np.concatenate([keys_of(IDS), np.array([b"", b"\x80", b"\xff" * 16], "S16")]))
    owners = [shard for shard in range(shards) for _ in keys[share_of(keys, shard, shards)]]
    assert owners == [shard_of(key, shards) for key in keys]


def test_find_rows_finds_every_repeat():
    rows, which = find_rows(np.array([1, 3, 3, 3, 7]), np.array([7, 2, 3]))
    assert (rows.tolist(), which.tolist()) == ([4, 1, 2, 3], [0, 2, 2, 2])
