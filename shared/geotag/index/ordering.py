"""Refusing a change that is older than one which the index holds, such as from a writer that was paused.

Changes come from logs, which are Kafka's partitions, and may be published in any order. For each log, a version keeps
the point below which everything is done, and the latest change of each photo beyond that point.
"""

from dataclasses import dataclass
from typing import NamedTuple

from pydantic import BaseModel


class LogPosition(NamedTuple):
    offset: int = -1
    timestamp: float = 0

    def covers(self, other: "LogPosition") -> bool:
        """A restored or recreated log uses its offsets again. Its messages are told apart by their later times."""
        return other.offset <= self.offset and other.timestamp <= self.timestamp

    def followed_by(self, message: "LogPosition") -> "LogPosition":
        """Keeps the latest time so far, since senders' clocks differ."""
        return LogPosition(message.offset, max(self.timestamp, message.timestamp))


@dataclass(frozen=True)
class Origin:
    """Where a change was read."""

    log: str
    message: LogPosition
    read: LogPosition
    """Covers this message and all that its reader saw before it."""
    done: LogPosition
    """Covers only messages that are finished."""


class LogProgress(BaseModel):
    done: LogPosition = LogPosition()
    ahead: dict[str, LogPosition] = {}
    """By the hash of the photo's id."""

    def admit(self, key: str, origin: Origin) -> bool:
        """Records the change, unless it or a later one has been published."""
        if self.done.covers(origin.message) or self.ahead.get(key, LogPosition()).covers(origin.message):
            return False
        self.ahead[key] = origin.read
        return True

    def advance(self, done: LogPosition) -> None:
        if done.offset > self.done.offset or done.timestamp > self.done.timestamp:
            self.done = self.done.followed_by(done)
            self.ahead = {key: position for key, position in self.ahead.items() if not self.done.covers(position)}
