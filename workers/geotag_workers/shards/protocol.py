"""The calls to a shard. A message is a JSON header and named arrays, as one safetensors buffer.

Unknown fields and arrays are ignored, so a call can gain some, such as an inverted file's statistics over all shards.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import BaseModel
from safetensors.numpy import load, save

from geotag.arrays import Array
from geotag.geo import Area
from geotag.index.search import Hits
from geotag.records import Elements

SERVICE = "geotag.v1.Shard"
MOST_ASKED = 1000
_NUMBERS_OF_HITS = ("similarities", "descriptors", "points", "accuracies_m")
Arrays = Mapping[str, Array]


class Call(BaseModel):
    """What the caller believes the shard to be. A shard that is something else refuses."""

    index: str
    model: str
    shard: int
    shards: int
    latest: int
    """The shard must have loaded this version, or a later one."""
    version: int
    """The version to answer for."""
    limit: int = 0
    area: Area | None = None


def pack(header: Any, arrays: Arrays) -> bytes:
    tensors = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    return save({"header": np.frombuffer(json.dumps(header).encode(), np.uint8), **tensors})


def unpack(message: bytes) -> tuple[Any, Arrays]:
    arrays = load(message)
    return json.loads(arrays.pop("header").tobytes()), arrays


def pack_hits(hits: Hits) -> bytes:
    arrays = {"keys": hits.keys.view(np.uint8)} | {name: getattr(hits, name) for name in _NUMBERS_OF_HITS}
    return pack([details.decode() for details in hits.details_json], arrays)


def unpack_hits(message: bytes) -> Hits:
    details, arrays = unpack(message)
    texts = np.array([text.encode() for text in details], object)
    return Hits(
        keys=arrays["keys"].view("S16"), details_json=texts, **{name: arrays[name] for name in _NUMBERS_OF_HITS}
    )


def pack_elements(found: list[Elements | None]) -> bytes:
    columns = [elements.columns if elements else None for elements in found]
    return pack(columns, {str(number): elements.codes for number, elements in enumerate(found) if elements})


def unpack_elements(message: bytes) -> list[Elements | None]:
    columns, arrays = unpack(message)
    return [Elements(arrays[str(number)], count) if count else None for number, count in enumerate(columns)]
