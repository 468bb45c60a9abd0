"""The calls to a shard. A message is a JSON header and named arrays, as one safetensors buffer.

Unknown fields and arrays are ignored, so a call can gain some without breaking an older shard.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import BaseModel
from safetensors.numpy import load, save

from geotag.arrays import Array
from geotag.geo import Area
from geotag.index.search import MOST_HITS, Hits, Query, Words
from geotag.records import AnyElements, Elements, Keypoints

SERVICE = "geotag.v1.Shard"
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


def query_arrays(query: Query) -> Arrays:
    words = {name: array for name, array in vars(query.words).items() if array is not None} if query.words else {}
    return {"descriptor": query.descriptor, **words}


def query_of(call: Call, arrays: Arrays, dimension: int) -> Query:
    words = None
    if "words" in arrays:
        # Compiled loops index by these without a check of their own.
        count, owners = len(arrays["words"]), arrays["owners"].astype(np.uint16).astype(np.int64)
        vocabulary = arrays["words"].astype(np.uint16).astype(np.int64).reshape(count)
        words = Words(vocabulary, arrays["codes"].reshape(count, 2), owners, arrays.get("idf"), arrays.get("bursts"))
    descriptor = arrays["descriptor"].reshape(dimension).astype(np.float32)
    return Query(descriptor, min(max(call.limit, 1), MOST_HITS), call.version, call.area, words)


def pack_hits(hits: Hits) -> bytes:
    arrays = {"keys": hits.keys.view(np.uint8)} | {name: getattr(hits, name) for name in _NUMBERS_OF_HITS}
    return pack([details.decode() for details in hits.details_json], arrays)


def unpack_hits(message: bytes) -> Hits:
    details, arrays = unpack(message)
    texts = np.array([text.encode() for text in details], object)
    return Hits(
        keys=arrays["keys"].view("S16"), details_json=texts, **{name: arrays[name] for name in _NUMBERS_OF_HITS}
    )


def pack_elements(found: list[AnyElements | None]) -> bytes:
    arrays: dict[str, Array] = {}
    for number, elements in enumerate(found):
        names = ("frames", "words", "codes", "owners") if isinstance(elements, Keypoints) else ("codes",)
        arrays |= {f"{number}.{name}": getattr(elements, name) for name in names} if elements else {}
    return pack([getattr(elements, "columns", None) for elements in found], arrays)


def unpack_elements(message: bytes) -> list[AnyElements | None]:
    columns, arrays = unpack(message)

    def elements(number: int) -> AnyElements | None:
        if f"{number}.words" in arrays:
            frames, words, codes, owners = (
                arrays[f"{number}.{name}"] for name in ("frames", "words", "codes", "owners")
            )
            return Keypoints(frames, words, codes, owners)
        return Elements(arrays[f"{number}.codes"], columns[number]) if columns[number] else None

    return [elements(number) for number in range(len(columns))]
