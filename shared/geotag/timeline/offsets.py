"""How far one camera's clock is from another's, from the times of their shots that show the same thing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from geotag.arrays import Array
from geotag.timeline.shots import Clock

# Two cameras that are carried together take the same view within about this long of each other.
_SPREAD_S = 90.0
# The shots within this long are one moment, which votes once however many of them there are.
_MOMENT_S = 45.0
# Beyond this, an offset is a rival of the best one, and no longer a part of its peak.
_RIVAL_FROM_S = 300.0
# Two matches agree by chance too easily.
MIN_MATCHES = 3
# A view that is passed again, or stayed at, gives rival offsets. The best must lead by this many standard errors.
_LEAD = 3.0
# Of the mean shift to the peak's top, which has settled by then.
_STEPS = 5
_OFFSET = re.compile(
    r"([+-]?)(?:(\d{1,6}):([0-5]\d)(?::([0-5]\d))?|(?=\d)(?:(\d{1,5})d)?(?:(\d{1,6})h)?(?:(\d{1,6})m)?(?:(\d{1,9})s)?)"
)


@dataclass(frozen=True)
class Offset:
    clock: Clock
    reference: Clock
    seconds: float
    """To add to the clock's times."""
    matched_s: Sequence[float]
    """The clock's times of the shots that show it, in order."""


def find_offset(ours_s: Array, theirs_s: Array, weights: Array) -> tuple[float, list[float]] | None:
    """From the times of matching pairs: the seconds to add to ours, and our times that bear it out."""
    if len(ours_s) < MIN_MATCHES:
        return None
    gaps_s = theirs_s - ours_s

    def pull(offsets_s: Array) -> Array:
        return np.asarray(weights * np.exp(-np.square((offsets_s[..., None] - gaps_s) / _SPREAD_S) / 2))

    pulls = pull(gaps_s)
    support = np.minimum(_votes(pulls, ours_s), _votes(pulls, theirs_s))
    offset_s = gaps_s[support.argmax()]
    for _ in range(_STEPS):
        offset_s = np.average(gaps_s, weights=pull(offset_s))
    agree, rival = (
        abs(gaps_s - offset_s) <= 2 * _SPREAD_S,
        support[abs(gaps_s - offset_s) > _RIVAL_FROM_S].max(initial=0),
    )
    moments = min(len(np.unique(times_s[agree] // _MOMENT_S)) for times_s in (ours_s, theirs_s))
    if moments < MIN_MATCHES or support.max() < (1 + _LEAD / np.sqrt(moments)) * rival:
        return None
    return float(offset_s), np.unique(ours_s[agree]).tolist()


def _votes(pulls: Array, times_s: Array) -> Array:
    """For each offset, the sum over the moments of their strongest pull."""
    moments = times_s // _MOMENT_S
    return np.asarray(np.sum([pulls[:, moments == moment].max(axis=1) for moment in np.unique(moments)], axis=0))


def parse_offset(text: str) -> timedelta:
    """`-1:07`, `+1:07:30` or `1h7m30s`."""
    if not (match := _OFFSET.fullmatch(text.strip())):
        raise ValueError("write it like -1:07:00, with hours first, or like +2d1h7m30s")
    hours, minutes, seconds, days, *spelt = (int(part or 0) for part in match.groups()[1:])
    offset = timedelta(days, hours=hours + spelt[0], minutes=minutes + spelt[1], seconds=seconds + spelt[2])
    return -offset if match[1] == "-" else offset


def format_offset(seconds: float) -> str:
    minutes, rest = divmod(round(abs(seconds)), 60)
    return f"{'-' if seconds < 0 else '+'}{minutes // 60}:{minutes % 60:02}:{rest:02}"
