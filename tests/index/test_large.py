"""Large segments and the inverted index, which the tests force on a few thousand photos."""

import os
import stat
from pathlib import Path

import numpy as np
import pytest

from geotag.arrays import unit
from geotag.errors import SetupError
from geotag.geo import Area, to_points
from geotag.index import compaction, nearest, search_file
from geotag.index.search import Query, Shards, ShotsQuery
from geotag.index.segment import ROW, Segment, checksums, keys_of
from geotag.index.shard import ShardLoader
from geotag.index.sketches import SketchLists, rotate, sketch
from geotag.index.standing import SHARED, pack_standing
from geotag.index.state import NEVER
from geotag.indexing.checking import IndexCheck
from geotag.locating.presets.base import ExtractorOptions
from geotag.training.options import TrainingOptions
from tests.support.references import MODEL, new_writer, put, reference, visible

PHOTOS = 6000
RANDOM = np.random.default_rng(0)
PLACES = RANDOM.normal(size=(150, MODEL.dimension))
NUMBERS = np.arange(PHOTOS)
DESCRIPTORS = unit(PLACES[NUMBERS % 150] + RANDOM.normal(size=(PHOTOS, MODEL.dimension))).astype(np.float16)
LAT, LON = np.degrees(np.arcsin(RANDOM.uniform(-1, 1, PHOTOS))), RANDOM.uniform(-180, 180, PHOTOS)
LAT[:4], LON[:4] = [90, -90, 10, 10], [0, 180, 180, -180]
# Ann has a few photos and Bob has many. No flag marks them, so they are theirs alone.
USERS = np.where(NUMBERS % 1000 == 7, "ann", np.where(NUMBERS % 7 == 5, "bob", ""))


@pytest.fixture(autouse=True)
def forced(monkeypatch):
    monkeypatch.setattr(search_file, "MAX_SMALL_ROWS", 20)
    monkeypatch.setattr(nearest, "MAX_ROWS_SEARCHED_EXACTLY", 20)
    monkeypatch.setattr(nearest, "ROWS_SCANNED", 2000)


def add(writer, numbers):
    """Without renditions, which would take long to write."""
    rows, records = np.zeros(len(numbers), ROW), Segment.of([reference("")], MODEL).records.repeat(len(numbers))
    records["descriptor"], records["codes"][:, 0, 0] = DESCRIPTORS[numbers], numbers
    rows["key"], rows["until"], rows["features_crc"] = keys_of(numbers.astype(str)), NEVER, checksums(records)
    rows["lat"], rows["lon"], rows["rendition"] = LAT[numbers], LON[numbers], "00"
    owners = [f',"user":"{user}","taken":"2020-01-01T00:00:00"' if user else "" for user in USERS[numbers]]
    details = [f'{{"id":"{number}"{owner}}}'.encode() for number, owner in zip(numbers, owners, strict=True)]
    entry = writer.store.write_segment(Segment(rows, np.array(details, object), records).sorted())

    def change(draft):
        draft.segments.append(entry.model_copy(update={"published": draft.version}))
        return True

    return writer.commit(change)


@pytest.fixture
def writer(tmp_path):
    writer = new_writer(tmp_path)
    for numbers in np.split(NUMBERS, [2500, 4500, 5990]):
        add(writer, numbers)
    return writer


def load(store, count=1):
    return Shards([ShardLoader(store, number, count).load(store.latest()) for number in range(count)])


def found(shards, number, limit, version=NEVER - 1, **options):
    hits = shards.search(Query(DESCRIPTORS[number].astype(np.float32), limit, version, **options))
    return [int(hits.details(row).id) for row in range(len(hits))]


def open_to(viewer):
    return np.isin(USERS, ["", viewer or ""])


def test_sketches_estimate_cosines():
    vectors = unit(np.random.default_rng(1).normal(size=(500, 384)).astype(np.float32))
    estimates, rows = SketchLists(sketch(vectors), np.arange(500)).search(rotate(vectors[0]), 500)
    assert rows[0] == 0
    assert estimates[0] == pytest.approx(0.88, abs=0.05)
    assert np.std(estimates - vectors[rows] @ vectors[0]) < 0.02


@pytest.mark.parametrize(("count", "viewer"), [(1, None), (1, "bob"), (3, "ann")])
def test_nearly_all_of_the_nearest_are_found(writer, count, viewer):
    shards, recalled = load(writer.store, count), []
    for number in range(0, PHOTOS, 149):
        exact = np.argsort(-(DESCRIPTORS.astype(np.float32) @ DESCRIPTORS[number] - 2 * ~open_to(viewer)))
        ours = found(shards, number, 10, viewer=viewer)
        assert open_to(viewer)[ours].all()
        recalled.append(np.isin(exact[:10], ours))
    assert np.mean(recalled) >= 0.95


def test_a_users_few_photos_serve_that_user_alone(writer):
    shards, anns = load(writer.store), np.flatnonzero(USERS == "ann")
    for number in anns:
        assert found(shards, number, 5, viewer="ann")[0] == number
        assert number not in found(shards, number, 5) + found(shards, number, 5, viewer="bob")
    (shard,), keys = shards.members, keys_of(anns.astype(str))
    assert [each.elements.codes[0, 0] for each in shard.features(keys, shard.version, "ann")] == anns.tolist()
    assert shard.features(keys, shard.version, "bob") == [None] * len(anns)
    assert sorted(shard.shots(ShotsQuery("ann", 0, 2e9, shard.version)).keys) == sorted(keys)


def test_an_area_gives_all_that_lies_in_it_and_nothing_else(writer):
    shards, random, points = load(writer.store), np.random.default_rng(2), to_points(LAT, LON)
    for number in [0, 1, 2, 3] * 4 + list(range(4, 60)):
        area, viewer = Area(LAT[number], LON[number], 10 ** random.uniform(2, 7.4)), random.choice(["ann", "bob"])
        inside = np.flatnonzero(area.contains(points) & open_to(viewer))
        ours = found(shards, 0, 1000, area=area, viewer=viewer)
        assert len(set(ours) & set(inside)) == len(ours) == min(1000, len(inside))


def test_a_running_shard_follows_additions_removals_and_sharing(tmp_path):
    writer = new_writer(tmp_path)
    loader = ShardLoader(writer.store)
    first = loader.load(add(writer, NUMBERS[:4000]))
    assert found(loader.load(add(writer, NUMBERS[4000:])), 5000, 1) == [5000]
    shard = loader.load(writer.publish({"100": None, "200": reference("200")}, MODEL))
    assert not {100, 200} & {*found(shard, 100, 5), *found(shard, 200, 5)}
    assert [found(shard, n, 1, first.version) == [n] for n in (100, 200, 5000)] == [False, True, False]

    def share(draft):
        draft.segments[0].standing = pack_standing(np.full(4000, SHARED))
        return True

    shard = loader.load(writer.commit(share))
    assert [found(shard, n, 1) == [n] for n in (1007, 5007)] == [True, False]
    shard = loader.load(compaction.compact(writer, 0, merge_all=True))
    assert [found(shard, n, 1) == [n] for n in (100, 1007, 5000, 5007)] == [False, True, True, False]
    assert first.features(keys_of(["300"]), first.version)[0].elements.codes[0, 0] == 300  # its file is deleted


def test_a_large_segment_of_an_earlier_release_needs_no_search_file(tmp_path, monkeypatch):
    writer = new_writer(tmp_path)
    with monkeypatch.context() as earlier:
        earlier.setattr(search_file, "MAX_SMALL_ROWS", PHOTOS)
        assert not add(writer, NUMBERS).segments[0].has_search_file
    (shard,) = load(writer.store).members
    assert shard.parts[0].resident.is_large
    assert found(shard, 100, 1) == [100]


def flip(path):
    path.write_bytes(bytes([path.read_bytes()[0] ^ 1]) + path.read_bytes()[1:])


def test_damaged_features_are_noticed_when_they_are_read(writer, tmp_path):
    entry = writer.store.latest().segments[0]
    flip(tmp_path / entry.paths[2])
    (shard,), key = load(writer.store).members, writer.store.read_rows(entry)["key"][:1]
    with pytest.raises(SetupError, match=f"{entry.paths[2]} does not match"):
        [shard.features(key, shard.version, viewer) for viewer in ("ann", "bob")]
    os.truncate(tmp_path / entry.paths[2], 1000)
    with pytest.raises(SetupError, match="is cut short"):
        load(writer.store)


@pytest.mark.parametrize("harm", [flip, Path.unlink])
def test_a_damaged_search_file_is_refused_and_made_again(tmp_path, harm):
    writer, ids = new_writer(tmp_path), set(map(str, range(30)))
    path = put(writer, *ids).segments[0].search_path
    harm(tmp_path / path)
    with pytest.raises(SetupError, match=path):
        visible(writer.store)
    damages = IndexCheck(writer, ExtractorOptions(), TrainingOptions(), repair=True).run()
    assert [damage.path for damage in damages] == [path]
    assert set(visible(writer.store)) == ids


def deleted_files():
    """Those that this process holds open."""
    links = [link for link in Path("/proc/self/fd").iterdir() if link.is_file()]
    return {link.stat().st_ino: link for link in links if not link.stat().st_nlink}


@pytest.mark.parametrize("is_s3", [False, True])
def test_an_erased_photo_is_left_in_no_file(tmp_path, request, is_s3):
    if is_s3:
        request.getfixturevalue("s3")
    writer, others = new_writer("s3://photos/index" if is_s3 else tmp_path / "index"), deleted_files()
    loader, erased = ShardLoader(writer.store), reference("0").features.descriptor.astype(np.float16).tobytes()

    def copies():
        stored = [writer.store.blobs.read(path) for path in writer.store.blobs.list("segments")]
        local = [link for inode, link in deleted_files().items() if inode not in others]
        assert all(stat.S_IMODE(link.stat().st_mode) == 0o600 for link in local)
        return sum(erased in data for data in [*stored, *map(Path.read_bytes, local)])

    shard = loader.load(put(writer, *map(str, range(30))))
    assert copies() == 2 + is_s3
    writer.publish({"0": None}, MODEL)
    shard = loader.load(compaction.compact(writer, 0))
    assert copies() == 0
    kept = shard.features(keys_of(["1"]), shard.version)[0]
    assert np.array_equal(kept.elements.codes, reference("1").features.elements.codes)
