"""How each row of a segment stood when the scenes were last reviewed. A version holds it, a byte a row, compressed."""

import base64
import zlib

import numpy as np

from geotag.arrays import Array
from geotag.index.state import SegmentEntry

# Left out of the review; counted as an uploader's photo; and also public, since enough uploaders share its scene.
UNCOUNTED, COUNTED, SHARED = range(3)


def standing_of(entry: SegmentEntry) -> Array:
    if not entry.standing:
        return np.full(entry.rows, UNCOUNTED, np.uint8)
    return np.frombuffer(zlib.decompress(base64.b64decode(entry.standing)), np.uint8)


def pack_standing(standing: Array) -> str:
    return base64.b64encode(zlib.compress(standing.astype(np.uint8).tobytes())).decode() if standing.any() else ""
