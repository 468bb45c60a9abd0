"""When a user or a photo was removed, so that older messages from any topic or partition cannot bring it back.

Each record is a file that is named by a hash and holds a time. Versions would grow with every account that is deleted.
"""

import math
from typing import Literal

from geotag.index.store import Store, sha256_of

Subject = tuple[Literal["user", "photo"], str]


def record_removal(store: Store, subject: Subject, time_s: float) -> None:
    store.blobs.write(_path(subject), repr(max(time_s, removed_at(store, subject))).encode())


def removed_at(store: Store, subject: Subject) -> float:
    try:
        return float(store.blobs.read(_path(subject)))
    except FileNotFoundError:
        return -math.inf
    except ValueError:  # damaged, and a guess at the time might be too early
        return math.inf


def _path(subject: Subject) -> str:
    return f"forgotten/{sha256_of(':'.join(subject).encode(errors='surrogatepass'))[:32]}"
