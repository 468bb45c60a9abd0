"""Stale writers, a full disk, and damaged files."""

import errno
import shutil

import pytest

from geotag import Geotagger, files
from geotag.errors import SetupError, UnavailableError
from geotag.index import blobs, compaction
from geotag.index.ordering import LogPosition, Origin
from geotag.index.segment import keys_of, rendition_path
from geotag.index.store import SPARE_VERSION, Store, version_path
from geotag.index.writer import IndexWriter
from geotag.indexing.checking import IndexCheck
from geotag.locating.presets.base import ExtractorOptions
from geotag.training.options import TrainingOptions
from geotag_workers.demo.scenes import Scene
from tests.support.commands import geotag_json
from tests.support.pictures import view
from tests.support.references import MODEL, new_writer, put, reference, visible


def publish(writer, done=-1, since=0, **changes):
    """Each change is an offset and a variant, which is None for a removal. Messages are a second apart."""

    def position(offset):
        return LogPosition(offset, since + offset if offset >= 0 else 0)

    origins = {id: Origin("log", position(at), position(at), position(done)) for id, (at, _) in changes.items()}
    references = {id: None if variant is None else reference(id, variant) for id, (_, variant) in changes.items()}
    return writer.publish(references, MODEL, origins)


def stored(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("done", [-1, 7], ids=["recent", "long_ago"])
def test_a_change_older_than_the_one_held_is_refused(tmp_path, done):
    writer = new_writer(tmp_path)
    publish(writer, removed=(5, None), updated=(6, 2), back=(7, 1))
    publish(writer, done, other=(8, 0))
    before = stored(tmp_path)
    publish(writer, removed=(1, 0), updated=(2, 1), back=(3, None))
    assert stored(tmp_path) == before
    state = publish(writer, removed=(1, 0), new=(9, 0), updated=(2, 1))
    compaction.compact(writer, 0)
    assert visible(writer.store) == {
        "updated": "variant-2",
        "back": "variant-1",
        "other": "variant-0",
        "new": "variant-0",
    }
    assert (state.photos, len(state.logs["log"].ahead)) == (4, 5 if done < 0 else 2)


def test_a_slow_photo_may_follow_later_ones_and_a_recreated_topic_starts_again(tmp_path):
    writer = new_writer(tmp_path)
    publish(writer, 3, quick=(9, 0))
    publish(writer, 3, slow=(4, 0))
    publish(writer, since=1000, quick=(0, 1))
    publish(writer, 0, since=1000, slow=(1, None))
    assert visible(writer.store) == {"quick": "variant-1"}


@pytest.mark.parametrize("full_at", ["renditions", ".features", "versions"])
def test_retries_on_a_full_disk_leave_no_files(tmp_path, monkeypatch, full_at):
    put(writer := new_writer(tmp_path), "a")
    put(writer, "b")

    def write(path, data, **options):
        if full_at in str(path.relative_to(tmp_path)) and data != b"pixels of c":
            raise OSError(errno.ENOSPC, "No space left on device")
        files.write_atomically(path, data, **options)

    before = stored(tmp_path)
    monkeypatch.setattr(blobs, "write_atomically", write)
    attempts = [
        lambda: put(writer, "c", "d"),
        lambda: compaction.merge_small(writer),
        lambda: writer.publish_training(writer.store.write_training(b"models", 1), writer.store.latest()),
    ]
    for attempt in attempts[: ["renditions", ".features", "versions"].index(full_at) + 1]:
        with pytest.raises(UnavailableError):
            attempt()
        assert stored(tmp_path) == before


def test_a_disk_that_fills_once_the_version_is_in_place_loses_nothing(tmp_path, monkeypatch):
    def write(path, data, **options):
        files.write_atomically(path, data, **options)
        if path.parent.name == "versions" or path.name == "latest":
            raise OSError(errno.ENOSPC, "No space left on device")

    writer = new_writer(tmp_path)
    monkeypatch.setattr(blobs, "write_atomically", write)
    put(writer, "a")
    assert set(visible(writer.store)) == {"a"}


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def check(folder, repair):
    found = IndexCheck(IndexWriter(Store(folder)), ExtractorOptions(), TrainingOptions(), repair=repair).run()
    return {damage.path: damage.lost for damage in found}


@pytest.fixture
def state(tmp_path):
    put(writer := new_writer(tmp_path), "a", "b", "gone")
    writer.publish({"gone": None}, MODEL)
    put(writer, "c")
    compaction.merge_small(writer)
    return writer.store.latest()


@pytest.mark.parametrize("harm", [flip, lambda path: path.unlink()], ids=["flipped", "missing"])
@pytest.mark.parametrize("file", ["newest", "rows", "text"])
def test_what_has_a_spare_copy_is_restored(tmp_path, state, file, harm):
    rows, text = state.segments[0].paths[:2]
    harm(tmp_path / (path := {"newest": version_path(state.version), "rows": rows, "text": text}[file]))
    before = {file: file.read_bytes() for file in stored(tmp_path)}
    assert check(tmp_path, repair=False) == {path: []}
    assert {file: file.read_bytes() for file in stored(tmp_path)} == before
    assert check(tmp_path, repair=True) == {path: []}
    assert (check(tmp_path, repair=False), set(visible(Store(tmp_path)))) == ({}, {"a", "b", "c"})


def test_without_spare_copies_the_lost_photos_are_named(tmp_path, state):
    writer = IndexWriter(Store(tmp_path))
    rows = put(writer, "d", "e").segments[-1].paths[0]
    newest = version_path(put(writer, "f").version)
    shutil.rmtree(tmp_path / "spares")
    for path in (rows, newest, version_path(2)):
        flip(tmp_path / path)
    found = {path: sorted(lost) for path, lost in check(tmp_path, repair=True).items()}
    assert found == {newest: ["f"], version_path(2): [], rows: ["d", "e"]}
    assert (check(tmp_path, repair=False), set(visible(writer.store))) == ({}, {"a", "b", "c"})
    assert (writer.store.latest().photos, min(writer.store.versions())) == (3, 3)


def test_a_repair_never_goes_back_to_a_version_whose_files_are_gone(tmp_path, state):
    for path in (version_path(state.version), SPARE_VERSION):
        flip(tmp_path / path)
    before = stored(tmp_path)
    with pytest.raises(SetupError, match="from a backup"):
        check(tmp_path, repair=True)
    assert stored(tmp_path) == before


def test_the_command_remakes_features_and_models_and_names_a_photo_without_a_rendition(own_index):
    store, lost = Store(own_index), "index/red-lighthouse-0.jpg"
    (entry,), training = store.latest().segments, store.latest().training
    rows = store.read_rows(entry)
    (row,) = rows[rows["key"] == keys_of([lost])]
    (own_index / rendition_path(row)).unlink()
    flip(own_index / entry.paths[2]), flip(own_index / training.path)
    found = geotag_json("index", "check", "--repair", "--index", own_index, exits=1)
    expected = {entry.paths[2]: [], rendition_path(row): [lost], training.path: []}
    assert {damage["path"]: damage["lost"] for damage in found} == expected
    assert geotag_json("index", "check", "--index", own_index) == []
    assert store.latest().photos == len(visible(store)) == 55
    assert Geotagger.open(own_index).locate(view()).landmark.label == Scene(0).name
