"""Whose a segment's rows are, and who may see them."""

import hashlib
import json
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np

from geotag.arrays import Array

NO_USER = 0


class Owners:
    """From the rows' Details, which every format has."""

    def __init__(self, details: Sequence[bytes] | Array) -> None:
        photos = json.loads(b"[" + b",".join(details) + b"]")
        self.users = np.array([user_hash(photo.get("user")) for photo in photos], np.uint64)
        self.is_private = np.array([photo.get("private") is True for photo in photos], bool)
        is_released = np.array([photo.get("private") is False for photo in photos], bool)
        self.is_public = ~self.is_private & (is_released | (self.users == NO_USER))
        """Whatever other photos there are."""
        times = (photo.get("taken") for photo in photos)
        self.taken = np.array([epoch_s(datetime.fromisoformat(time)) if time else np.nan for time in times])
        self._by_user = np.argsort(self.users, kind="stable")

    def rows_of(self, user: str | None) -> Array:
        """Nobody owns the rows that have no user."""
        if not user:
            return self._by_user[:0]
        hashed = np.uint64(user_hash(user))
        first, end = (np.searchsorted(self.users, hashed, side, self._by_user) for side in ("left", "right"))
        return self._by_user[first:end]


@lru_cache(2**12)
def user_hash(user: str | None) -> int:
    return int.from_bytes(hashlib.sha256(user.encode(errors="surrogatepass")).digest()[:8]) if user else NO_USER


def epoch_s(time: datetime) -> float:
    """A time without an offset is read as UTC."""
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
