"""Finding the damage in an index's files, and repairing it from spare copies and renditions."""

import io
import json
import zlib
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from geotag.arrays import Array
from geotag.errors import SetupError
from geotag.index.compaction import replace_segments
from geotag.index.layouts import layout_of
from geotag.index.segment import Segment, checksums, lifetimes, rendition_path
from geotag.index.state import NEVER, IndexState, SegmentEntry, spare_path
from geotag.index.store import SPARE_VERSION, sha256_of, version_path, vocabulary_path
from geotag.index.writer import IndexWriter
from geotag.locating.presets import load_extractor, preset_of
from geotag.locating.presets.base import ExtractorOptions
from geotag.locating.renditions import features_of_rendition
from geotag.parallel import map_in_order
from geotag.training.options import TrainingOptions
from geotag.training.run import train_index

# Renditions are small, so reading them is mostly waiting for the store.
_READ_THREADS = 8
# Handing a thread a task costs more than reading one small file.
_RENDITIONS_A_TASK = 64


@dataclass(frozen=True)
class Damage:
    path: str
    remedy: str
    """What a repair does about it."""
    lost: list[str] = field(default_factory=list)
    """The ids of the photos that a repair cannot keep."""
    is_repairable: bool = True


class IndexCheck:
    """Reads every file of the latest version. Unless `repair` is set, it writes nothing."""

    def __init__(
        self, writer: IndexWriter, extraction: ExtractorOptions, training: TrainingOptions, *, repair: bool
    ) -> None:
        self._writer, self._store, self._training, self._repair = writer, writer.store, training, repair
        self._threads = extraction.threads
        self._extractor = cache(lambda: load_extractor(self._store, self._state.model, extraction))

    def run(self) -> Iterator[Damage]:
        """With `repair`, each damage is mended by the time that the iterator ends."""
        self._state = yield from self._check_versions()
        yield from self._check_vocabulary()
        unreadable = []
        for entry in self._state.segments:
            rows = yield from self._check_table(entry, entry.paths[0], entry.rows_sha256)
            details = yield from self._check_table(entry, entry.paths[1], entry.details_sha256)
            if rows and details:
                yield from self._check_photos(entry, np.load(io.BytesIO(rows), allow_pickle=False), details)
            elif self._is_current(entry):
                unreadable.append(entry)
                lost = _ids(details or self._read(entry.paths[1]))
                yield Damage(entry.paths[1 if rows else 0], "drop the segment, which has no spare copy", lost)
        if unreadable and self._repair:
            self._drop(unreadable)
        yield from self._check_trainings()

    def _check_versions(self) -> Generator[Damage, None, IndexState]:
        spare = self._parse(SPARE_VERSION)
        numbers = sorted({*self._store.versions(), *([spare.version] if spare else [])})
        if not numbers:
            return self._store.require_latest()
        newest, damaged = numbers[-1], [number for number in numbers if not self._parse(version_path(number))]
        if newest not in damaged:
            state = self._store.state(newest) or self._store.require_latest()
        elif spare and spare.version == newest:
            state = spare
            yield Damage(version_path(newest), "restore it from its spare copy")
        else:
            state = self._earlier_version(newest, sorted(set(numbers) - set(damaged)))
            remedy = f"go back to version {state.version}; removals since then must be made again"
            yield Damage(version_path(newest), remedy, self._added_since(state))
            state = state.model_copy(update={"version": newest, "garbage": []})
        kept = self._store.versions()  # some may have expired while we read
        expiring = [number for number in damaged if number != newest and number in kept]
        yield from (Damage(version_path(number), "expire it, and the versions before it") for number in expiring)
        if self._repair:
            if newest in damaged:
                self._store.blobs.write(version_path(newest), state.dumps())
            for number in (number for number in numbers if number <= max(expiring, default=0)):
                self._store.blobs.delete([version_path(number)])
            if newest in damaged or spare != state:
                self._writer.commit(lambda _: True)  # running workers load it, and it gets a spare copy
        return state

    def _earlier_version(self, newest: int, intact: list[int]) -> IndexState:
        try:
            self._store.state(newest)
        except SetupError as error:
            if error.code != "damaged_index":  # a later release's version must not be undone
                raise
        state, files = self._store.state(intact[-1]) if intact else None, self._store.blobs.list("segments")
        if state and all(entry.paths[0] in files for entry in state.segments):
            return state
        reason = f"{version_path(newest)} is damaged, and has neither a spare copy nor a whole predecessor"
        raise SetupError("damaged_index", f"{reason}; restore that file from a backup")

    def _added_since(self, state: IndexState) -> list[str]:
        named = {entry.paths[1] for entry in state.segments}
        others = [path for path in self._store.blobs.list("segments") if path.endswith(".jsonl") and path not in named]
        return [id for path in others for id in _ids(self._read(path))]

    def _check_vocabulary(self) -> Iterator[Damage]:
        model = self._state.model
        path = vocabulary_path(model.sha256)
        if path in preset_of(model).extractor_files(model) and sha256_of(self._read(path)) != model.sha256:
            yield Damage(path, "run `geotag index rebuild --preset paper` for a new one", is_repairable=False)

    def _check_table(self, entry: SegmentEntry, path: str, sha256: str) -> Generator[Damage, None, bytes | None]:
        """Gives the content of a file that has a spare copy, if either is intact."""
        copies = {name: self._read(name) for name in (path, spare_path(path))}
        intact = next((data for data in copies.values() if sha256_of(data) == sha256), None)
        for name, data in copies.items():
            if intact and data != intact and self._is_current(entry):
                if data or name == path:  # format 1 has no spare copies
                    yield Damage(name, "restore it from its other copy")
                if self._repair:
                    self._store.blobs.write(name, intact)
        return intact

    def _check_photos(self, entry: SegmentEntry, rows: Array, details: bytes) -> Iterator[Damage]:
        layout, lines = layout_of(self._state.model), np.array(details.split(b"\n")[:-1], object)
        size = len(rows) * layout.dtype.itemsize
        records = np.frombuffer(bytearray(self._read(entry.paths[2])[:size].ljust(size, b"\0")), layout.dtype)
        has_features = checksums(records) == rows["features_crc"]
        parts = np.array_split(rows, _READ_THREADS * (1 + len(rows) // _RENDITIONS_A_TASK // _READ_THREADS))
        has_rendition = np.concatenate([*map_in_order(self._have_renditions, parts, _READ_THREADS)])
        has_search_rows = self._has_search_rows(entry)
        if (has_features.all() and has_rendition.all() and has_search_rows) or not self._is_current(entry):
            return
        is_live = lifetimes(rows, entry)[1] == NEVER
        if not has_search_rows:
            yield Damage(entry.search_path, "make it again from the features")
        if not has_features.all():
            yield Damage(entry.paths[2], f"make the features of {np.sum(~has_features)} photos from their renditions")
        for row in np.flatnonzero(~has_rendition):
            yield Damage(rendition_path(rows[row]), "drop the photo", _ids(lines[row]) if is_live[row] else [])
        if not self._repair:
            return

        def extract(row: int) -> Array:
            return layout.pack([features_of_rendition(self._extractor(), self._store.read_rendition(rows[row]))])

        if due := np.flatnonzero(has_rendition & ~has_features).tolist():
            self._extractor()  # loaded once, before the threads ask for it
            records[due] = np.concatenate([*map_in_order(extract, due, self._threads)])
        rows["features_crc"] = checksums(records)
        rows["since"], rows["until"] = lifetimes(rows, entry)
        replace_segments(self._writer, [entry], Segment(rows, lines, records), has_rendition)

    def _drop(self, unreadable: list[SegmentEntry]) -> None:
        """Their renditions can no longer be named, and are left to the sweep."""
        names = {entry.name for entry in unreadable}

        def change(draft: IndexState) -> bool:
            draft.segments = [entry for entry in draft.segments if entry.name not in names]
            draft.garbage = [path for entry in unreadable for path in entry.paths]
            ends = (lifetimes(self._store.read_rows(entry), entry)[1] for entry in draft.segments)
            photos = sum(int(np.sum(until == NEVER)) for until in ends)
            draft.changes_since_training += draft.photos - photos
            draft.photos = photos
            if draft.review == "done":  # scenes may have lost an uploader
                draft.review = "due"
            return True

        self._writer.commit(change)

    def _check_trainings(self) -> Iterator[Damage]:
        state = self._store.require_latest() if self._repair else self._state
        damaged = [entry.path for entry in state.trainings if sha256_of(self._read(entry.path)) != entry.sha256]
        in_use = state.training.path if state.training else None
        yield from (Damage(path, "train again" if path == in_use else "drop these earlier models") for path in damaged)

        def change(draft: IndexState) -> bool:
            draft.trainings = [training for training in draft.trainings if training.path not in damaged]
            draft.garbage = damaged
            if not draft.training:  # so that a trainer takes over if we are interrupted
                draft.changes_since_training = draft.photos
            return True

        if damaged and self._repair:
            self._writer.commit(change)
            if in_use in damaged:
                train_index(self._writer, self._training)

    def _is_current(self, entry: SegmentEntry) -> bool:
        """False where a writer has merged the segment away, and deleted its files, while we read."""
        latest = self._parse(version_path(max(self._store.versions(), default=0))) or self._state
        return any(current.name == entry.name for current in latest.segments)

    def _have_renditions(self, rows: Array) -> Array:
        found = np.fromiter((zlib.crc32(self._read(rendition_path(row))) for row in rows), np.uint32)
        return np.asarray(found == rows["rendition_crc"])

    def _has_search_rows(self, entry: SegmentEntry) -> bool:
        try:
            if entry.has_search_file:
                self._store.read_search_rows(entry, self._state.model, slice(0, entry.rows))
        except (FileNotFoundError, SetupError):
            return False
        return True

    def _parse(self, path: str) -> IndexState | None:
        data = self._read(path)
        try:
            return IndexState.loads(data, path)
        except SetupError:
            return None

    def _read(self, path: str) -> bytes:
        """A missing file is empty, and so fails its checksum."""
        try:
            return self._store.blobs.read(path)
        except FileNotFoundError:
            return b""


def _ids(details: bytes) -> list[str]:
    """Those that can still be read."""
    ids = []
    for line in details.splitlines():
        with suppress(ValueError, LookupError, TypeError):
            ids.append(json.loads(line)["id"])
    return ids
