"""What a shard holds of a segment: all of a small one, and of a large one what search needs."""

import io
import os
import weakref
import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from geotag.arrays import Array
from geotag.errors import UnavailableError
from geotag.geo import to_points
from geotag.index.columns import from_half
from geotag.index.inverted import InvertedFile
from geotag.index.layouts import RecordLayout
from geotag.index.owners import owner_table
from geotag.index.search_file import is_large, search_rows
from geotag.index.segment import share_of
from geotag.index.sketches import sketch
from geotag.index.state import SegmentEntry, damaged
from geotag.index.store import Store


class Lines:
    """A run of a text's lines in one buffer, as an object for each would double their size."""

    def __init__(self, text: bytes, share: slice) -> None:
        starts = np.cumsum([0, *map(len, io.BytesIO(text))])[share.start : share.stop + 1]
        self._text, self._starts = text[starts[0] : starts[-1]], (starts - starts[0]).data

    def line(self, row: int) -> bytes:
        return self._text[self._starts[row] : self._starts[row + 1] - 1]

    def __getitem__(self, rows: Array) -> Array:
        return np.array([self.line(row) for row in rows.tolist()], object)


class RecordFile:
    """Records in a local file, each checked as it is read. It stays readable when compaction deletes the segment."""

    def __init__(self, store: Store, path: str, record: np.dtype[Any], share: slice, checksums: Array) -> None:
        self._path, self._record, self._checksums = path, record, checksums
        self._file = store.blobs.open(path, (share.start * record.itemsize, share.stop * record.itemsize))
        weakref.finalize(self, self._file.close)
        self._start = self._file.tell()
        if os.fstat(self._file.fileno()).st_size < self._start + len(checksums) * record.itemsize:
            raise damaged(path, "is cut short")

    def __getitem__(self, row: int) -> Any:
        size = self._record.itemsize
        try:
            data = os.pread(self._file.fileno(), size, self._start + row * size)
        except OSError as error:  # on a network volume, a file that another machine has deleted is gone
            raise UnavailableError("store_unavailable", f"{self._path}: {error}") from None
        if zlib.crc32(data) != self._checksums[row]:
            raise damaged(self._path)
        return np.frombuffer(data, self._record)[0]


@dataclass(frozen=True)
class SegmentShare:
    rows: Array
    details: Lines
    records: Array | RecordFile


class Resident:
    """One shard's share of a segment. It is passed on from version to version."""

    def __init__(self, store: Store, entry: SegmentEntry, layout: RecordLayout, shard: int, shards: int) -> None:
        rows, model = store.read_rows(entry), layout.model
        share = share_of(rows["key"], shard, shards)
        rows, details = rows[share].copy() if shards > 1 else rows, Lines(store.read_text(entry), share)
        self.first_row = share.start
        self.is_large = len(rows) > 0 and (entry.has_search_file or is_large(entry.rows, layout.dtype))
        self.words: InvertedFile | None = None
        records: Array | RecordFile
        if self.is_large:
            if entry.has_search_file:
                table = store.read_search_rows(entry, model, share)
            else:  # written by an earlier release
                table = search_rows(store.read_segment(entry, model, shard, shards)[0])
            self.descriptors, self.sketches, self.clusters = table["descriptor"], table["sketch"], table["cluster"]
            self.owners = table["owner"]
            records = RecordFile(store, entry.paths[2], layout.dtype, share, rows["features_crc"])
        else:
            records = store.read_records(entry, model, share, rows)
            self.descriptors, self.owners = layout.descriptors(records), owner_table(details[np.arange(len(rows))])
            self.words = InvertedFile(records) if model.kind == "rootsift" else None
        self.segment = SegmentShare(rows, details, records)

    @cached_property
    def sketches(self) -> Array:
        return sketch(from_half(self.descriptors))

    @cached_property
    def keys(self) -> Array:
        return self.segment.rows["key"].copy()

    @cached_property
    def points(self) -> Array:
        return to_points(self.segment.rows["lat"], self.segment.rows["lon"])
