"""What a shard needs of a large segment to start: a row a photo, so that it reads no features and parses no text.

All of it can be made again from the segment's other files. The rows are followed by a CRC-32 for each block of them,
so that a shard can check its share alone.
"""

import zlib
from typing import Any

import numpy as np

from geotag.arrays import Array
from geotag.index.cells import cluster
from geotag.index.owners import OWNER, owner_table
from geotag.index.segment import Segment
from geotag.index.sketches import sketch

# A smaller segment is soon merged into another, and is held in memory whole.
MAX_SMALL_ROWS = 8192
BLOCK_ROWS = 256
CRC = np.dtype("<u4")


def is_large(rows: int, record: np.dtype[Any]) -> bool:
    """Keypoints are searched by all their features, so no segment of them counts as large."""
    return rows > MAX_SMALL_ROWS and "descriptor" in (record.names or ())


def search_row(dimension: int) -> np.dtype[Any]:
    vectors = [("descriptor", "<f2", (dimension,)), ("sketch", "u1", (dimension // 4,))]
    return np.dtype([*vectors, ("cluster", "<i2"), ("owner", OWNER)])


def search_rows(segment: Segment) -> Array:
    descriptors = segment.records["descriptor"].astype(np.float32)
    rows = np.zeros(len(descriptors), search_row(descriptors.shape[1]))
    rows["descriptor"], rows["owner"] = segment.records["descriptor"], owner_table(segment.details)
    rows["sketch"], rows["cluster"] = sketch(descriptors), cluster(descriptors)
    return rows


def block_checksums(rows: Array, segment_name: str) -> bytes:
    """They start from the segment's name, so that another segment's file does not pass."""
    seed = zlib.crc32(segment_name.encode())
    blocks = (rows[start : start + BLOCK_ROWS].view(np.uint8) for start in range(0, len(rows), BLOCK_ROWS))
    return np.array([zlib.crc32(block.data, seed) for block in blocks], CRC).tobytes()
