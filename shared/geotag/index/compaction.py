"""Keeping an index small and quick: merging segments, erasing removed photos, and expiring versions."""

import time
from dataclasses import replace
from functools import partial

import numpy as np

from geotag.arrays import Array
from geotag.index.segment import Segment, lifetimes, rendition_path
from geotag.index.standing import UNCOUNTED, pack_standing, standing_of
from geotag.index.state import NEVER, IndexState, SegmentEntry
from geotag.index.store import SPARE_VERSION, Store, version_path
from geotag.index.writer import IndexWriter

# Bounds the memory of a merge, and what one removal makes us write again.
MAX_ROWS = 65_536
# Segments below this are merged at once: writing them again costs less than searching them apart.
_SMALL_ROWS = 512
# Each segment is kept this many times the smaller ones together, so their number grows with the logarithm.
_GROWTH = 4
_TRAININGS_KEPT = 4
# A file that no version names may belong to a writer that has not finished. After this long, it has crashed.
_ORPHAN_AGE_S = 7 * 24 * 3600


def merge_small(writer: IndexWriter) -> None:
    """Cheap enough to run after every publish."""

    def step(state: IndexState) -> bool:
        entries = sorted(state.segments, key=lambda entry: entry.rows)
        for start in range(len(entries)):
            if len(run := _run_from(entries[start:], _GROWTH)) > 1:
                _rewrite(writer, state, run, oldest_version=0)
                return True
        return False

    while writer.store.with_latest(step):
        pass


def compact(writer: IndexWriter, keep_versions_s: float, *, merge_all: bool = False) -> IndexState:
    """Expire old versions, and erase every row that no kept version sees."""
    oldest = _expire_versions(writer, keep_versions_s)
    # Only these: under steady removals, the work would otherwise never end.
    due = {entry.name for entry in writer.store.require_latest().segments}

    def step(state: IndexState) -> bool:
        entries = sorted((entry for entry in state.segments if entry.name in due), key=lambda entry: entry.rows)
        run = _run_from(entries, MAX_ROWS) if merge_all else []
        if len(run) < 2:
            run = [entry for entry in entries if min([entry.first_ended, *entry.ended.values()]) <= oldest][:1]
        if run:
            _rewrite(writer, state, run, oldest)
        return bool(run)

    while writer.store.with_latest(step):
        pass
    return writer.commit(lambda draft: _forget_trainings(draft, oldest))


def sweep(writer: IndexWriter) -> None:
    """Delete what crashed writers left long ago. This lists every file, so it is for rare use."""
    store, deadline = writer.store, time.time() - _ORPHAN_AGE_S
    if old := {path for path, written in _files(store).items() if written < deadline}:
        store.blobs.delete(store.with_latest(partial(_unnamed, store, old)))


def sweep_now(writer: IndexWriter) -> None:
    """Delete every file that the index does not name. Writers that are still at work find out, and start again."""
    store, files, unnamed = writer.store, set(_files(writer.store)), set[str]()

    def change(draft: IndexState) -> bool:
        nonlocal unnamed
        unnamed, draft.swept_at = _unnamed(store, files, draft), draft.version
        return True

    writer.commit(change)
    store.blobs.delete(unnamed)


def _files(store: Store) -> dict[str, float]:
    folders = ("segments", "spares", "trained", "renditions")
    return {path: written for folder in folders for path, written in store.blobs.list(folder).items()}


def _unnamed(store: Store, files: set[str], state: IndexState) -> set[str]:
    left = files - {SPARE_VERSION, *(training.path for training in state.trainings)}
    for entry in state.segments:
        left.difference_update(entry.paths, map(rendition_path, store.read_rows(entry)))
    return left


def _run_from(entries: list[SegmentEntry], growth: int) -> list[SegmentEntry]:
    run, rows = entries[:1], sum(entry.rows for entry in entries[:1])
    for entry in entries[1:]:
        if entry.rows > max(_SMALL_ROWS, growth * rows) or rows + entry.rows > MAX_ROWS:
            break
        run.append(entry)
        rows += entry.rows
    return run


def _rewrite(writer: IndexWriter, state: IndexState, sources: list[SegmentEntry], oldest_version: int) -> None:
    """Replace segments by one that lacks the rows which ended by `oldest_version`."""
    store = writer.store
    joined = Segment.join([_with_lifetimes(store.read_segment(entry, state.model)[0], entry) for entry in sources])
    replace_segments(writer, sources, joined, joined.rows["until"] > oldest_version)


def replace_segments(writer: IndexWriter, sources: list[SegmentEntry], joined: Segment, is_kept: Array) -> None:
    """`joined` has the sources' rows in their order, with their lifetimes. Those that are not kept are erased."""
    writer.writing(partial(_replace_segments, writer, sources, joined, is_kept))


def _replace_segments(
    writer: IndexWriter, sources: list[SegmentEntry], joined: Segment, is_kept: Array, begun: IndexState
) -> None:
    store = writer.store
    order = np.flatnonzero(is_kept)[np.argsort(joined.rows["key"][is_kept], kind="stable")]
    merged = store.write_segment(joined.take(order)) if len(order) else None
    new_row: Array = np.full(len(is_kept), -1)
    new_row[order] = np.arange(len(order))

    def change(draft: IndexState) -> bool:
        current = {entry.name: entry for entry in draft.segments}
        if any(source.name not in current for source in sources):
            return False
        standing = np.concatenate([standing_of(current[source.name]) for source in sources])
        if draft.review == "done" and (standing[~is_kept] != UNCOUNTED).any():
            draft.review = "due"  # the next review could not tell which photos had relied on these
        # Photos may have been removed or updated while we were writing.
        ended, first, is_live = dict[int, int](), 0, joined.rows["until"] == NEVER
        for source in sources:
            later = current.pop(source.name).ended.items() - source.ended.items()
            ended |= {int(new_row[first + row]): until for row, until in later if new_row[first + row] >= 0}
            is_live[[first + row for row, _ in later]] = False
            first += source.rows
        draft.photos -= int(np.sum(is_live & ~is_kept))
        carried = {"ended": ended, "standing": pack_standing(standing[order])}
        draft.segments = [*current.values(), *([merged.model_copy(update=carried)] if merged else [])]
        draft.garbage = [path for source in sources for path in source.paths]
        draft.garbage += map(rendition_path, joined.rows[~is_kept])
        return True

    published = writer.commit(change, merged.paths if merged else [], begun)
    if merged and all(entry.name != merged.name for entry in published.segments):
        store.blobs.delete(merged.paths)


def _with_lifetimes(segment: Segment, entry: SegmentEntry) -> Segment:
    rows = segment.rows.copy()
    rows["since"], rows["until"] = lifetimes(rows, entry)
    return replace(segment, rows=rows)


def _expire_versions(writer: IndexWriter, keep_s: float) -> int:
    """Keep every version that was the latest at some moment of the last `keep_s`. Returns the oldest of them."""
    versions, deadline = writer.store.versions(), time.time() - keep_s
    oldest = max((version for version, when in versions.items() if when <= deadline), default=min(versions, default=0))
    for version in sorted(versions):
        if version < oldest:
            writer.store.blobs.delete([version_path(version)])  # one by one: Store.latest relies on their order
    return oldest


def _forget_trainings(draft: IndexState, oldest_version: int) -> bool:
    unused = [training for training in draft.trainings[:-_TRAININGS_KEPT] if training.until <= oldest_version]
    draft.trainings = [training for training in draft.trainings if training not in unused]
    draft.garbage = [training.path for training in unused]
    return bool(unused)
