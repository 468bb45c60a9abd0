"""The layout of the gazetteer's tables. Names are kept as hashes, so that a file is searched without being parsed."""

from enum import IntEnum
from hashlib import blake2b
from pathlib import Path

import numpy as np

SIGHTS = Path(__file__).with_name("sights.txt")


class Kind(IntEnum):
    TOWN = 0
    SIGHT = 1
    COUNTRY = 2
    PROVINCE = 3


PLACE = np.dtype(
    [
        *(("kind", "u1"), ("name", "S96"), ("country", "S2"), ("province", "S3")),
        *(("lat", "f8"), ("lon", "f8"), ("radius_m", "f4"), ("people", "i8"), ("spellings", "i4")),
    ]
)
NAME = np.dtype([("hash", "u8"), ("place", "i4"), ("is_main", "?")])
WORD = np.dtype([("hash", "u8"), ("english", "f4"), ("highest", "f4"), ("median", "f4")])


def name_hash(key: str) -> int:
    return int.from_bytes(blake2b(key.encode(), digest_size=8).digest())
