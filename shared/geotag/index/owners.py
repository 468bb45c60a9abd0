"""Whose a segment's rows are, and who may see them."""

import hashlib
import json
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np

from geotag.arrays import Array

NO_USER = 0
OWNER = np.dtype([("is_private", "?"), ("is_public", "?"), ("user", "<u8"), ("taken", "<f8")])


class Owners:
    def __init__(self, details: Sequence[bytes] | Array) -> None:
        table = owner_table(details)
        self.users, self.is_private = table["user"], table["is_private"]
        self.is_public = table["is_public"]
        """Whatever other photos there are."""

    def rows_of(self, user: str | None) -> Array:
        """Nobody owns the rows that have no user."""
        return np.flatnonzero(self.users == np.uint64(user_hash(user))) if user else np.zeros(0, int)


def owner_table(details: Sequence[bytes] | Array) -> Array:
    """From the rows' Details, which every format has."""
    photos = json.loads(b"[" + b",".join(details) + b"]")
    table = np.zeros(len(photos), OWNER)
    table["user"] = np.array([user_hash(photo.get("user")) for photo in photos], np.uint64)
    table["is_private"] = [photo.get("private") is True for photo in photos]
    is_released = np.array([photo.get("private") is False for photo in photos], bool)
    table["is_public"] = ~table["is_private"] & (is_released | (table["user"] == NO_USER))
    times = (photo.get("taken") for photo in photos)
    table["taken"] = [epoch_s(datetime.fromisoformat(time)) if time else np.nan for time in times]
    return table


@lru_cache(2**12)
def user_hash(user: str | None) -> int:
    return int.from_bytes(hashlib.sha256(user.encode(errors="surrogatepass")).digest()[:8]) if user else NO_USER


def epoch_s(time: datetime) -> float:
    """A time without an offset is read as UTC."""
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
