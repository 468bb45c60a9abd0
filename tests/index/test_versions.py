"""Publishing, on a folder and on a real S3 server."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from geotag.errors import SetupError, UnavailableError
from geotag.index import compaction
from geotag.index.segment import rendition_path
from geotag.index.state import IndexState
from geotag.index.store import Store, version_path
from geotag.index.writer import IndexWriter
from tests.support.references import MODEL, new_writer, put, reference, visible

DAY = 86_400


@pytest.fixture(params=["folder", "s3"])
def writer(request, tmp_path):
    if request.param == "s3":
        request.getfixturevalue("s3")
    return new_writer("s3://photos/an/index" if request.param == "s3" else tmp_path / "index")


def everything(store):
    files = [path for folder in ("segments", "spares", "renditions", "versions") for path in store.blobs.list(folder)]
    return b"".join(map(store.blobs.read, files))


def test_an_update_spares_older_versions_and_a_removal_does_not(writer):
    first = put(writer, "kept", "updated", "removed").version
    put(writer, "updated", "removed", "new", variant=1)
    assert writer.publish({"removed": None, "never there": None}, MODEL).photos == 3
    for _ in range(2):
        assert visible(writer.store) == {"kept": "variant-0", "updated": "variant-1", "new": "variant-1"}
        assert visible(writer.store, first) == {"kept": "variant-0", "updated": "variant-0"}
        compaction.compact(writer, DAY, merge_all=True)
    assert writer.holds(["kept", "removed"]) == [True, False]


def test_compaction_erases_every_trace_of_a_removed_photo(writer):
    put(writer, "kept", "private")
    writer.publish({"private": None}, MODEL)
    features = reference("private").features
    traces = [b"private", features.elements.codes.tobytes(), features.descriptor.astype("<f2").tobytes()]
    assert all(trace in everything(writer.store) for trace in traces)
    compaction.compact(writer, DAY)
    assert not any(trace in everything(writer.store) for trace in traces)
    (row,) = writer.store.read_rows(*writer.store.latest().segments)
    assert writer.store.read_rendition(row) == b"pixels of kept"


def test_expiry_drops_old_versions_and_the_rows_only_they_saw(writer):
    put(writer, "a")
    last = put(writer, "a", variant=1).version
    compaction.compact(writer, -5)
    assert min(writer.store.versions()) == last
    assert sum(entry.rows for entry in writer.store.latest().segments) == 1


def test_two_writers_never_both_win_a_version(writer):
    def work(name):
        own, won = IndexWriter(Store(writer.store.location)), []
        for number in range(8):
            won.append(put(own, f"{name}{number}", "contested").version)
            compaction.merge_small(own)
        return won

    with ThreadPoolExecutor(4) as pool:
        won = [version for versions in pool.map(work, "abcd") for version in versions]
    assert len(set(won)) == 32
    assert len(visible(writer.store)) == writer.store.latest().photos == 33


def test_a_writer_that_slept_through_expiry_cannot_claim_a_used_number(writer):
    stale = put(writer, "a")
    for id in "bcd":
        put(writer, id)
    compaction.compact(writer, -5)
    assert not writer.store.claim(stale.model_copy(update={"version": stale.version + 1}))
    assert set(visible(writer.store)) == set("abcd")


def test_a_removal_during_a_merge_is_not_lost(writer, monkeypatch):
    put(writer, "a", "b")
    put(writer, "c")
    write_segment = writer.store.write_segment

    def write_while_another_removes(segment):
        IndexWriter(Store(writer.store.location)).publish({"b": None}, MODEL)
        return write_segment(segment)

    monkeypatch.setattr(writer.store, "write_segment", write_while_another_removes)
    compaction.merge_small(writer)
    assert set(visible(writer.store)) == {"a", "c"}


@pytest.mark.parametrize("suffix", ["npy", "jsonl", "features", "json"])
@pytest.mark.parametrize("harm", ["flip", "cut", "empty"])
def test_damage_is_refused_by_the_files_name(tmp_path, suffix, harm):
    state = put(writer := new_writer(tmp_path), "a", "b")
    (path,) = [path for path in [*state.segments[0].paths[:3], version_path(2)] if path.endswith(f".{suffix}")]
    data = bytearray((tmp_path / path).read_bytes())
    data[len(data) // 2] ^= 1
    (tmp_path / path).write_bytes({"flip": data, "cut": data[: len(data) // 2], "empty": b""}[harm])
    with pytest.raises(SetupError, match=f"damaged: {path}"):
        visible(writer.store)


def test_a_missing_file_or_a_damaged_rendition_is_named(writer):
    (entry,) = put(writer, "a").segments
    (row,) = writer.store.read_rows(entry)
    writer.store.blobs.write(rendition_path(row), b"other")
    with pytest.raises(SetupError, match=rendition_path(row)):
        writer.store.read_rendition(row)
    writer.store.blobs.delete(entry.paths[2:])
    with pytest.raises(SetupError, match=f"{entry.paths[2]} is missing"):
        visible(writer.store)


def test_another_format_or_model_is_refused_by_name(tmp_path):
    writer = new_writer(tmp_path)
    with pytest.raises(SetupError, match=r"made with made-up .* not other"):
        writer.publish({"a": reference("a")}, MODEL.model_copy(update={"name": "other", "sha256": "cd" * 32}))
    (tmp_path / version_path(2)).write_text(json.dumps({"format": 3}))
    with pytest.raises(SetupError, match="index format 3"):
        writer.store.latest()


def test_a_manifest_cannot_make_us_delete_outside_the_store():
    hostile = IndexState(model=MODEL).model_copy(update={"garbage": ["../precious.jpg"]})
    with pytest.raises(SetupError, match="damaged"):
        IndexState.loads(hostile.dumps(), "versions/1.json")


def test_the_sweep_takes_only_old_files_that_no_version_names(writer, monkeypatch):
    put(writer, "a")
    writer.store.blobs.write("segments/dead.npy", b"left by a crash")
    compaction.sweep(writer)
    assert "segments/dead.npy" in writer.store.blobs.list("segments")
    monkeypatch.setattr(compaction, "_ORPHAN_AGE_S", -5)
    compaction.sweep(writer)
    assert b"left by a crash" not in everything(writer.store)
    assert b"pixels of a" in everything(writer.store)
    assert set(visible(writer.store)) == {"a"}


def test_s3_trouble_is_told_apart_from_an_empty_store(s3, monkeypatch):
    with pytest.raises(SetupError, match="NoSuchBucket"):
        Store("s3://absent/index").latest()
    store = Store("s3://photos/index")
    assert store.latest() is None
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(SetupError, match="credentials"):
        Store("s3://photos/index").latest()
    s3.kill()
    with pytest.raises(UnavailableError):
        store.latest()


@pytest.mark.parametrize("seed", range(6))
def test_any_history_reads_back_like_a_dictionary(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(compaction, "_SMALL_ROWS", 2)
    monkeypatch.setattr(compaction, "MAX_ROWS", 12)
    random, writer, now, history = np.random.default_rng(seed), new_writer(tmp_path), {}, {}
    for step in range(30):
        ids = [f"p{number}" for number in random.choice(25, random.integers(1, 6), replace=False)]
        changes = {id: reference(id, step) if random.random() < 0.75 else None for id in ids}
        state = writer.publish(changes, MODEL)
        now |= dict.fromkeys(ids, f"variant-{step}")
        for seen in (now, *history.values()):
            for id in (id for id in ids if changes[id] is None):
                seen.pop(id, None)
        history[state.version] = dict(now)
        assert state.photos == len(now)
        random.choice([compaction.merge_small, lambda w: compaction.compact(w, DAY), lambda _: None])(writer)
    for version, seen in history.items():
        assert visible(writer.store, version, shards=int(random.integers(1, 6))) == seen


def test_small_publishes_leave_few_segments(tmp_path, monkeypatch):
    monkeypatch.setattr(compaction, "_SMALL_ROWS", 1)
    writer = new_writer(tmp_path)
    for number in range(120):
        put(writer, str(number))
        compaction.merge_small(writer)
        assert len(writer.store.latest().segments) <= 4
