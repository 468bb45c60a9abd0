"""A photo as the timeline sees it: whose clock timed it, when, and where if that is known."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from geotag.geo import Position

# Clocks that lose power start again in 1970, 1980 or 2000, before any camera had GPS.
_LAST_UNSET_YEAR = 2000
# No camera can be set later than this, so such a time is a damaged tag.
_LAST_YEAR = 2099


class Clock(NamedTuple):
    """Times can be compared only within one of these, unless the offset between two is known."""

    user: str | None
    camera: str | None


@dataclass(frozen=True, slots=True)
class Shot:
    id: str
    clock: Clock
    taken: datetime
    position: Position | None = None
    """Only ever a known position, never an estimate."""


def is_set(taken: datetime) -> bool:
    """Newer cameras start on the first of January of the year they were made, and then know no time zone."""
    return _LAST_UNSET_YEAR < taken.year <= _LAST_YEAR and bool(taken.tzinfo or (taken.month, taken.day) != (1, 1))


def wall_s(taken: datetime) -> float:
    """What the clock showed, in seconds, whatever its time zone."""
    return taken.replace(tzinfo=UTC).timestamp()
