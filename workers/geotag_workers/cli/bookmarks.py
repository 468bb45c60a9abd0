"""How far a command has read a topic, kept in a file so that no group's offsets are touched."""

import hashlib
import json
import time
from typing import Self

from geotag.files import write_atomically
from geotag.state import state_folder
from geotag_workers.streaming.messages import Message
from geotag_workers.streaming.ranges import Spans

# The work that a killed command does again.
_SAVE_EVERY_S = 2.0


class Bookmark:
    """As a block: it is kept where the block is broken off, and deleted where it ends."""

    def __init__(self, *job: object) -> None:
        self._path = state_folder() / "bookmarks" / f"{hashlib.sha256(repr(job).encode()).hexdigest()[:32]}.json"
        self.offsets: dict[str, int] = json.loads(self._path.read_bytes()) if self._path.exists() else {}
        self._saved_at = 0.0

    def rest_of(self, spans: Spans) -> Spans:
        return {
            each: range(max(span.start, self.offsets.get(str(each.partition), 0)), span.stop)
            for each, span in spans.items()
        }

    def move_past(self, message: Message) -> None:
        self.offsets[str(message.partition)] = message.offset + 1
        if time.monotonic() - self._saved_at > _SAVE_EVERY_S:
            self._save()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_details: object) -> None:
        if error:
            self._save()
        else:
            self._path.unlink(missing_ok=True)

    def _save(self) -> None:
        write_atomically(self._path, json.dumps(self.offsets).encode())
        self._saved_at = time.monotonic()
