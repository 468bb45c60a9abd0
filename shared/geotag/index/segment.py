"""A segment: references sorted by the hash of their id, so that any shard's share is one run of rows."""

import hashlib
import secrets
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from geotag.arrays import Array
from geotag.index.layouts import layout_of
from geotag.index.state import NEVER, SegmentEntry
from geotag.records import FeatureModel, Reference

ROW = np.dtype(
    [
        ("key", "S16"),
        ("since", "<i8"),
        ("until", "<i8"),
        ("lat", "<f8"),
        ("lon", "<f8"),
        ("accuracy_m", "<f4"),
        ("features_crc", "<u4"),
        ("rendition", "S32"),
        ("rendition_crc", "<u4"),
    ]
)


@dataclass(frozen=True)
class Segment:
    rows: Array
    details: Array
    """Each row's Details as JSON, parsed only when it is shown."""
    records: Array

    @classmethod
    def of(cls, references: Sequence[Reference], model: FeatureModel) -> Self:
        """In the order given; `sorted` makes it fit to store."""
        records = layout_of(model).pack([reference.features for reference in references])
        rows = np.zeros(len(references), ROW)
        rows["key"] = keys_of([reference.details.id for reference in references])
        rows["until"] = NEVER
        rows["lat"] = [reference.position.lat for reference in references]
        rows["lon"] = [reference.position.lon for reference in references]
        rows["accuracy_m"] = [min(reference.position.radius_m, 2e7) for reference in references]
        rows["features_crc"] = checksums(records)
        rows["rendition"] = [secrets.token_hex(16) for _ in references]
        rows["rendition_crc"] = [zlib.crc32(reference.rendition) for reference in references]
        details = [reference.details.model_dump_json(exclude_defaults=True).encode() for reference in references]
        return cls(rows, np.array(details, object), records)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        columns = zip(*((part.rows, part.details, part.records) for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def take(self, which: Array) -> Self:
        return type(self)(self.rows[which], self.details[which], self.records[which])

    def sorted(self) -> Self:
        return self.take(np.argsort(self.rows["key"], kind="stable"))


def keys_of(ids: Sequence[str]) -> Array:
    return np.array([hashlib.sha256(id.encode(errors="surrogatepass")).digest()[:16] for id in ids], "S16")


def find_rows(stored: Array, keys: Array, up_to: Array | None = None) -> tuple[Array, Array]:
    """The rows of the sorted `stored` that hold one of `keys`, and which. An updated photo may have several.

    With `up_to`, each key starts a closed range.
    """
    first = np.searchsorted(stored, keys, "left")
    counts = np.searchsorted(stored, keys if up_to is None else up_to, "right") - first
    which = np.repeat(np.arange(len(keys)), counts)
    return first[which] + np.arange(len(which)) - (np.cumsum(counts) - counts)[which], which


def share_of(keys: Array, shard: int, shards: int) -> slice:
    """The run of sorted keys that one of `shards` serves."""

    def start(number: int) -> int:
        if number == shards:
            return len(keys)
        return int(np.searchsorted(keys, np.array((number * 2**128 // shards).to_bytes(16), "S16")))

    return slice(start(shard), start(shard + 1))


def lifetimes(rows: Array, entry: SegmentEntry, first_row: int = 0) -> tuple[Array, Array]:
    """`since` and `until` for a run of a segment's rows, with what the state adds to its file."""
    until = rows["until"].copy()
    ended = np.array(list(entry.ended.items()), np.int64).reshape(-1, 2) - (first_row, 0)
    ended = ended[(ended[:, 0] >= 0) & (ended[:, 0] < len(rows))]
    until[ended[:, 0]] = ended[:, 1]
    return np.where(rows["since"] > 0, rows["since"], entry.published), until


def checksums(records: Array) -> Array:
    as_bytes = records.view(np.uint8).reshape(len(records), records.itemsize)
    return np.fromiter((zlib.crc32(record.data) for record in as_bytes), np.uint32, len(records))


def rendition_path(row: Any) -> str:
    name = row["rendition"].decode()
    return f"renditions/{name[:2]}/{name}.jpg"
