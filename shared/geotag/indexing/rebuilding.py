"""Making an index's features again under another model. The old version serves, and may change, until the switch."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from typing import IO

import numpy as np

from geotag.arrays import Array
from geotag.errors import SetupError
from geotag.index.layouts import layout_of
from geotag.index.segment import Segment, checksums
from geotag.index.state import IndexState, SegmentEntry
from geotag.index.writer import IndexWriter
from geotag.locating.presets import load_models, preset_of
from geotag.locating.presets.base import AnyExtractor
from geotag.locating.renditions import features_of_rendition
from geotag.models.trained import TrainedModels
from geotag.parallel import map_in_order
from geotag.training.run import TrainingOptions, TrainingRun, load_corpus

Progress = Callable[[Iterator[Array], int], Iterable[Array]]


def rebuild_index(
    writer: IndexWriter,
    extractor: AnyExtractor,
    threads: int,
    options: TrainingOptions,
    progress: Progress = lambda items, _: items,
) -> IndexState:
    store = writer.store
    if store.require_latest().model.identity == extractor.model.identity:
        raise SetupError("same_model", f"the index already uses {extractor.model.name}; name another with --model")
    with tempfile.TemporaryFile() as scratch:
        copies = _Copies(writer, extractor, threads, scratch, progress)
        staged, old = store.with_latest(lambda latest: (copies.catch_up(latest), load_models(store, latest)))
        corpus = load_corpus(store, staged)
        untrained = TrainedModels(preset_of(staged.model).default_calibration)
        trained = TrainingRun(corpus, old.landmarks, options).trained if corpus else untrained
        training = store.write_training(trained.dumps(), staged.version)

        def switch(draft: IndexState) -> bool:
            caught_up = copies.catch_up(draft)
            draft.garbage = [path for entry in [*draft.segments, *copies.unused_by(draft)] for path in entry.paths]
            draft.garbage += [training.path for training in draft.trainings]
            draft.garbage += preset_of(draft.model).extractor_files(draft.model)
            draft.model, draft.segments, draft.trainings = extractor.model, caught_up.segments, [training]
            return True

        return writer.commit(switch)


class _Copies:
    """For each segment, one with the same rows in the same order, and new features."""

    def __init__(
        self, writer: IndexWriter, extractor: AnyExtractor, threads: int, scratch: IO[bytes], progress: Progress
    ) -> None:
        self._store, self._extractor, self._threads, self._progress = writer.store, extractor, threads, progress
        self._of: dict[str, SegmentEntry] = {}
        # Merges move rows to new segments while we work. Features wait on disk, so that none is made twice.
        self._scratch, self._offsets = scratch.fileno(), dict[bytes, int]()
        self._layout = layout_of(extractor.model)

    def catch_up(self, state: IndexState) -> IndexState:
        for entry in state.segments:
            if entry.name not in self._of:
                self._of[entry.name] = self._copy(self._store.read_segment(entry, state.model)[0])
        lifetimes = [entry.model_dump(include={"published", "ended"}) for entry in state.segments]
        copies = [
            self._of[entry.name].model_copy(update=kept) for entry, kept in zip(state.segments, lifetimes, strict=True)
        ]
        return state.model_copy(update={"model": self._extractor.model, "segments": copies})

    def unused_by(self, state: IndexState) -> list[SegmentEntry]:
        names = {entry.name for entry in state.segments}
        return [copy for name, copy in self._of.items() if name not in names]

    def _copy(self, segment: Segment) -> SegmentEntry:
        def extract(row: Array) -> Array:
            features = features_of_rendition(self._extractor, self._store.read_rendition(row))
            return self._layout.pack([features])

        size, new = self._layout.dtype.itemsize, [row for row in segment.rows if row["rendition"] not in self._offsets]
        for row, record in zip(new, self._progress(map_in_order(extract, new, self._threads), len(new)), strict=True):
            offset = len(self._offsets) * size
            os.pwrite(self._scratch, record.tobytes(), offset)
            self._offsets[row["rendition"]] = offset
        stored = (os.pread(self._scratch, size, self._offsets[name]) for name in segment.rows["rendition"])
        records = np.frombuffer(b"".join(stored), self._layout.dtype)
        segment.rows["features_crc"] = checksums(records)
        return self._store.write_segment(Segment(segment.rows, segment.details, records))
