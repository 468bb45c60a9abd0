"""Copies of an index's segments with other features, made while the index serves and changes."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from geotag.arrays import Array
from geotag.errors import StoreFullError
from geotag.index.layouts import layout_of
from geotag.index.segment import Segment, checksums
from geotag.index.state import IndexState, SegmentEntry
from geotag.index.store import Store
from geotag.index.tables import Tables
from geotag.indexing.checkpoints import Checkpoints
from geotag.models.sharing import SceneReview
from geotag.parallel import map_in_order
from geotag.records import FeatureModel, Features

Progress = Callable[[Iterator[Array], int], Iterable[Array]]
Remake = Callable[[Any, FeatureModel, Features], Features]
"""From a photo's row, and its present model and features, to its new features."""


def no_progress(records: Iterator[Array], _total: int) -> Iterable[Array]:
    return records


class SegmentCopies:
    """For each segment, one with the same rows in the same order, and new features."""

    def __init__(
        self, store: Store, model: FeatureModel, remake: Remake, threads: int, made: Checkpoints, progress: Progress
    ) -> None:
        self._store, self._layout, self._remake = store, layout_of(model), remake
        self._threads, self._made, self._progress = threads, made, progress
        self.new_files: list[str] = []
        self._of: dict[str, SegmentEntry] = {}

    def start(self) -> None:
        """Give up the copies so far, which a sweep may have deleted. Their features are kept."""
        self._of.clear()
        self.new_files.clear()

    def catch_up(self, state: IndexState) -> IndexState:
        """The state as it would be with the copies."""
        for entry in state.segments:
            if entry.name not in self._of:
                self._of[entry.name] = self._copy(entry, state.model)
                self.new_files += self._of[entry.name].paths
        copies = [
            self._of[entry.name].model_copy(update=entry.model_dump(include={"published", "ended", "standing"}))
            for entry in state.segments
        ]
        return state.model_copy(update={"model": self._layout.model, "segments": copies})

    def switch(self, draft: IndexState) -> None:
        """Put the copies in place of the draft's segments."""
        caught_up, names = self.catch_up(draft), {entry.name for entry in draft.segments}
        unused = [copy for name, copy in self._of.items() if name not in names]
        draft.garbage += [path for entry in [*draft.segments, *unused] for path in entry.paths]
        draft.garbage += self._made.paths
        draft.model, draft.segments = caught_up.model, caught_up.segments
        draft.review = "due"  # other features make other matches
        SceneReview(Tables(self._store))(draft)

    def _copy(self, entry: SegmentEntry, model: FeatureModel) -> SegmentEntry:
        segment, layout = self._store.read_segment(entry, model)[0], layout_of(model)

        def remake(row: int) -> Array:
            return self._layout.pack([self._remake(segment.rows[row], model, layout.unpack(segment.records[row]))])

        names = segment.rows["rendition"]
        new = [row for row, name in enumerate(names) if name not in self._made]
        self._made.add(names[new], self._progress(map_in_order(remake, new, self._threads), len(new)))
        records = self._made.records(names)
        segment.rows["features_crc"] = checksums(records)
        return self._store.write_segment(Segment(segment.rows, segment.details, records))


@contextmanager
def copying(
    store: Store, model: FeatureModel, remake: Remake, threads: int, progress: Progress
) -> Iterator[SegmentCopies]:
    """Takes up what an interrupted run has made for this model."""
    with tempfile.TemporaryFile() as scratch:
        made = Checkpoints(store, model, scratch)
        copies = SegmentCopies(store, model, remake, threads, made, progress)
        with store.discarding(made.paths, on=StoreFullError), store.discarding(copies.new_files, on=StoreFullError):
            yield copies
