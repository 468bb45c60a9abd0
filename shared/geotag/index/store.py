"""Reading and writing an index's files, each checked against its checksum."""

import hashlib
import io
import math
import re
import time
import uuid
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from geotag.arrays import Array
from geotag.errors import SetupError, StoreFullError, UnavailableError
from geotag.index.blobs import open_blobs
from geotag.index.layouts import layout_of
from geotag.index.search_file import BLOCK_ROWS, CRC, block_checksums, is_large, search_row, search_rows
from geotag.index.segment import Segment, checksums, rendition_path, share_of
from geotag.index.state import IndexState, SegmentEntry, TrainingEntry, damaged
from geotag.records import FeatureModel

Loaded = TypeVar("Loaded")
_LATEST_HINT = "latest"
SPARE_VERSION = "spares/latest.json"


def version_path(version: int) -> str:
    return f"versions/{version:012d}.json"


def vocabulary_path(sha256: str) -> str:
    return f"vocabularies/{sha256}.safetensors"


class Store:
    def __init__(self, location: str | Path) -> None:
        self.location = str(location)
        self.blobs = open_blobs(location)

    def latest(self) -> IndexState | None:
        """Starts from a hint, since listing every kept version is slow. The hint may be stale or absent."""
        state = None
        with suppress(ValueError):
            state = self.state(int(self.hint() or b""))
        while state is None:
            if not (versions := self.versions()):
                return None
            state = self.state(max(versions))
        while newer := self.state(state.version + 1):
            state = newer
        return state

    def hint(self) -> bytes | None:
        """One small read that changes after each publish, unless its writer fails at the last step."""
        try:
            return self.blobs.read(_LATEST_HINT)
        except FileNotFoundError:
            return None

    def require_latest(self) -> IndexState:
        if state := self.latest():
            return state
        raise SetupError("no_index", f"there is no index at {self.location}; make one with `geotag index build`")

    def state(self, version: int) -> IndexState | None:
        try:
            return IndexState.loads(self.blobs.read(version_path(version)), version_path(version))
        except FileNotFoundError:
            return None

    def versions(self) -> dict[int, float]:
        """The kept versions, and when each was published."""
        files = self.blobs.list("versions").items()
        return {int(name[1]): when for path, when in files if (name := re.fullmatch(r"versions/(\d+)\.json", path))}

    def with_latest(self, load: Callable[[IndexState], Loaded]) -> Loaded:
        """Run `load`, and again on a newer version if compaction deletes a file under it."""
        while True:
            state = self.require_latest()
            try:
                return load(state)
            except FileNotFoundError as error:
                if self.require_latest().version == state.version:
                    raise damaged(error.filename, "is missing") from None

    def claim(self, state: IndexState) -> bool:
        """Publish a version, unless another writer has taken its number."""
        state.created = time.time()
        path, data = version_path(state.version), state.dumps()
        try:
            self.blobs.write(path, data, replace=False)
        except FileExistsError:
            # A store's client may repeat a write whose answer got lost, and find its own file there.
            if self.state(state.version) != state:
                return False
        except StoreFullError:
            # The disk may have filled up after the file was in place.
            if self.state(state.version) != state:
                raise
        # Versions expire oldest first. Without its predecessor, ours may be a number that was used and has expired.
        if self.state(state.version - 1) is None and max(self.versions()) > state.version:
            return False
        # The version is published, and no reader depends on these two. A sweep may take their drafts.
        with suppress(UnavailableError, FileNotFoundError):
            self.blobs.write(_LATEST_HINT, str(state.version).encode())
            self.blobs.write(SPARE_VERSION, data)
        return True

    @contextmanager
    def discarding(
        self, paths: Sequence[str], on: type[Exception] | tuple[type[Exception], ...] = Exception
    ) -> Iterator[None]:
        """Deletes new files if the block fails. Otherwise each retry would leave its own, and fill the disk."""
        try:
            yield
        except on:
            with suppress(UnavailableError):
                self.blobs.delete(paths)
            raise

    def write_segment(self, segment: Segment) -> SegmentEntry:
        rows = io.BytesIO()
        np.save(rows, segment.rows, allow_pickle=False)
        details = b"".join(line + b"\n" for line in segment.details)
        entry = SegmentEntry(
            name=uuid.uuid4().hex,
            rows=len(segment.rows),
            rows_sha256=sha256_of(rows.getvalue()),
            details_sha256=sha256_of(details),
            first_ended=int(segment.rows["until"].min()),
            has_search_file=is_large(len(segment.rows), segment.records.dtype),
        )
        contents = [rows.getvalue(), details, segment.records.tobytes(), rows.getvalue(), details]
        if entry.has_search_file:
            table = search_rows(segment)
            contents.append(table.tobytes() + block_checksums(table, entry.name))
        with self.discarding(entry.paths):
            for path, data in zip(entry.paths, contents, strict=True):
                self.blobs.write(path, data)
        return entry

    def read_rows(self, entry: SegmentEntry) -> Array:
        rows: Array = np.load(io.BytesIO(self._read_checked(entry.paths[0], entry.rows_sha256)), allow_pickle=False)
        return rows

    def read_details(self, entry: SegmentEntry) -> list[bytes]:
        """Each row's Details, as JSON."""
        return self.read_text(entry).split(b"\n")[:-1]

    def read_text(self, entry: SegmentEntry) -> bytes:
        return self._read_checked(entry.paths[1], entry.details_sha256)

    def read_segment(
        self, entry: SegmentEntry, model: FeatureModel, shard: int = 0, shards: int = 1
    ) -> tuple[Segment, int]:
        """One shard's share of a segment, and the row at which it starts. Others' features are not fetched."""
        rows = self.read_rows(entry)
        share = share_of(rows["key"], shard, shards)
        details, records = self.read_details(entry)[share], self.read_records(entry, model, share, rows[share])
        return Segment(rows[share].copy(), np.array(details, object), records), share.start

    def read_records(self, entry: SegmentEntry, model: FeatureModel, share: slice, rows: Array) -> Array:
        """The features of a run of rows."""
        records = self._read_array(entry.paths[2], layout_of(model).dtype, share.start, share.stop)
        if not np.array_equal(checksums(records), rows["features_crc"]):
            raise damaged(entry.paths[2])
        return records

    def read_search_rows(self, entry: SegmentEntry, model: FeatureModel, share: slice) -> Array:
        path, row = entry.search_path, search_row(model.dimension)
        first, end = share.start // BLOCK_ROWS, math.ceil(share.stop / BLOCK_ROWS)
        blocks = self._read_array(path, row, first * BLOCK_ROWS, min(end * BLOCK_ROWS, entry.rows))
        stored = self._read_array(path, CRC, first, end, offset=entry.rows * row.itemsize)
        if block_checksums(blocks, entry.name) != stored.tobytes():
            raise damaged(path)
        rows = blocks[share.start - first * BLOCK_ROWS : share.stop - first * BLOCK_ROWS]
        return rows if len(rows) == len(blocks) else rows.copy()

    def read_record(self, entry: SegmentEntry, model: FeatureModel, number: int, row: Any) -> Any:
        """The features of one row, which stands at `number` in its segment."""
        record = layout_of(model).dtype
        data = self.blobs.read(entry.paths[2], (number * record.itemsize, (number + 1) * record.itemsize))
        if zlib.crc32(data) != row["features_crc"]:
            raise damaged(entry.paths[2])
        return np.frombuffer(data, record)[0]

    def read_rendition(self, row: Any) -> bytes:
        data = self.blobs.read(rendition_path(row))
        if zlib.crc32(data) != row["rendition_crc"]:
            raise damaged(rendition_path(row))
        return data

    def write_training(self, data: bytes, data_version: int) -> TrainingEntry:
        path = f"trained/{uuid.uuid4().hex}.safetensors"
        self.blobs.write(path, data)
        return TrainingEntry(path=path, sha256=sha256_of(data), data_version=data_version, has_members=True)

    def read_training(self, training: TrainingEntry) -> bytes:
        return self._read_checked(training.path, training.sha256)

    def write_vocabulary(self, data: bytes) -> None:
        self.blobs.write(vocabulary_path(sha256_of(data)), data)

    def read_vocabulary(self, model: FeatureModel) -> bytes:
        return self._read_checked(vocabulary_path(model.sha256), model.sha256)

    def _read_array(self, path: str, dtype: np.dtype[Any], first: int, end: int, offset: int = 0) -> Array:
        span = offset + first * dtype.itemsize, offset + end * dtype.itemsize
        data = self.blobs.read(path, span) if end > first else b""
        if len(data) != span[1] - span[0]:
            raise damaged(path, "is cut short")
        return np.frombuffer(data, dtype)

    def _read_checked(self, path: str, sha256: str) -> bytes:
        data = self.blobs.read(path)
        if sha256_of(data) != sha256:
            raise damaged(path)
        return data


def sha256_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
