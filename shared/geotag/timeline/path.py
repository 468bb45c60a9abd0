"""One traveller's known positions in order of time, and where they were in between."""

import math
from dataclasses import dataclass

import numpy as np

from geotag.arrays import Array
from geotag.geo import Area, Position, metres, to_degrees
from geotag.options import PLACE_M

# Further than this from any known position, one could be anywhere.
MAX_GAP_S = 3 * 3600
# Someone who takes photos strays this far in a minute, as a median, when nothing shows that they were travelling.
_STRAY_M = 10.0
# People stop and turn, so the distance grows more slowly than the time.
_STRAY_POWER = 0.8
# They stray this much further where the next position, which shows where they were heading, is hours away,
_LOOSELY_BRACKETED = 1.5
# and this much where there is none.
_UNBRACKETED = 4.0
# Fixes taken moments apart differ by about this share of their stated accuracy.
_NOISE_SHARE = 0.25
# Errors follow a log-logistic law with this shape, whose heavy tail allows for the bus that was caught meanwhile.
_SHAPE = 1.6
# The share of photos that the radius holds.
_INSIDE_RADIUS = 0.92
# The share of photos within the reach, outside which a visual guess is doubted.
_INSIDE_REACH = 0.995
# For clocks that are wrong and fixes that are stale without showing it.
_MAX_CONFIDENCE = 0.99
# Faster than walking, a vehicle is at work, which keeps going.
_WALKING_M_S = 3.0
# Between positions this close in time, as on a track, the way is taken to be straight.
_DENSE_S = 120
# And it lies off that line by about this share of the distance travelled.
_OFF_THE_LINE = 0.2
# A detour this many times as long as the direct way is suspect.
_SPIKE_RATIO = 3
# A fast train's speed. Only over longer distances can a flight beat it, up to an airliner's with a tailwind.
_GROUND_M_S, _FLIGHT_FROM_M, _AIR_M_S = 100.0, 100_000.0, 330.0


@dataclass(frozen=True)
class Fix:
    """Where time puts a photo."""

    point: Array
    median_m: float
    """Of its error."""
    accuracy_m: float
    """Of the known position that it rests on."""

    @property
    def confidence(self) -> float:
        """The chance that it is right within 1 km."""
        return _MAX_CONFIDENCE / (1 + math.pow(max(self.median_m, self.accuracy_m / 2) / PLACE_M, _SHAPE))

    @property
    def position(self) -> Position:
        return Position(*to_degrees(self.point), round(max(self._quantile_m(_INSIDE_RADIUS), self.accuracy_m), 1))

    @property
    def reach(self) -> Area:
        return Area(*to_degrees(self.point), PLACE_M + self._quantile_m(_INSIDE_REACH))

    def _quantile_m(self, share: float) -> float:
        return self.median_m * math.pow(share / (1 - share), 1 / _SHAPE)


class Path:
    """Made in O(n log n), and asked in O(log n)."""

    def __init__(self, times_s: Array, points: Array, accuracies_m: Array) -> None:
        order = np.argsort(times_s, kind="stable")
        order = order[accuracies_m[order] <= PLACE_M]
        self._times_s, self._points, self._accuracies_m = times_s[order], points[order], accuracies_m[order]
        self._legs_m, self._legs_s = self._legs(1)
        self._is_doubtful, self._contradictions_s = self._check()

    def at(self, time_s: float, slack_s: float = 0) -> Fix | None:
        """`slack_s` is how far off the time itself may be."""
        if np.diff(self._contradictions_s.searchsorted([time_s - MAX_GAP_S, time_s + MAX_GAP_S]))[0]:
            return None
        after = int(self._times_s.searchsorted(time_s))
        rows = [row for row in (after - 1, after) if 0 <= row < len(self._times_s)]
        rows = [row for row in rows if abs(self._times_s[row] - time_s) <= MAX_GAP_S]
        if any(self._is_doubtful[row] for row in rows):
            return None
        fixes = [self._from(row, time_s, slack_s, 1 if row < after else -1) for row in rows]
        return min(fixes, key=lambda fix: fix.median_m, default=None)

    def _from(self, row: int, time_s: float, slack_s: float, step: int) -> Fix:
        """From one known position. The photo lies a `step` from it, forwards or backwards in time."""
        gap_s, point, accuracy_m = abs(time_s - self._times_s[row]), self._points[row], self._accuracies_m[row]
        (ahead_m, ahead_s), (behind_m, behind_s) = self._leg(row, step), self._leg(row, -step)
        share = gap_s / ahead_s
        stray_m = _STRAY_M * ((gap_s + slack_s) / 60) ** _STRAY_POWER
        stray_m *= 1 if ahead_s <= MAX_GAP_S else _UNBRACKETED if ahead_s == math.inf else _LOOSELY_BRACKETED
        # Photos are taken at stops, so a slow leg is mostly travelled in its middle, and a fast one all along.
        is_riding = ahead_m > _WALKING_M_S * ahead_s and ahead_s <= MAX_GAP_S
        travel_m = ahead_m * (share if is_riding else 2 * share**2)
        if behind_m > _WALKING_M_S * behind_s and behind_s <= MAX_GAP_S and (is_riding or ahead_s > behind_s):
            travel_m = max(travel_m, behind_m / behind_s * gap_s)
        if ahead_s <= _DENSE_S:
            point, travel_m = point + share * (self._points[row + step] - point), _OFF_THE_LINE * travel_m
        travel_m += ahead_m * min(slack_s / ahead_s, 1) if is_riding else 0
        return Fix(point, math.hypot(_NOISE_SHARE * accuracy_m, stray_m, travel_m), float(accuracy_m))

    def _leg(self, row: int, step: int) -> tuple[float, float]:
        """Its metres and seconds. Beyond the path's ends, nothing is known to have moved."""
        leg = row if step > 0 else row - 1
        return (self._legs_m[leg], self._legs_s[leg]) if 0 <= leg < len(self._legs_m) else (0, math.inf)

    def _legs(self, step: int) -> tuple[Array, Array]:
        """From each position to the one `step` later: the metres that accuracy cannot explain, and the seconds."""
        slack_m = _NOISE_SHARE * (self._accuracies_m[:-step] + self._accuracies_m[step:])
        distances_m = metres(self._points[:-step], self._points[step:])
        # Clocks count whole seconds.
        return (distances_m - slack_m).clip(0), (self._times_s[step:] - self._times_s[:-step]).clip(1)

    def _check(self) -> tuple[Array, Array]:
        """Which positions may be bad fixes, and the times at which they cannot all be one person's."""
        legs_m, speeds = self._legs_m, self._legs_m / self._legs_s
        is_ride = (legs_m > PLACE_M) & (speeds > _WALKING_M_S)
        is_impossible = is_ride & (speeds > np.where(legs_m > _FLIGHT_FROM_M, _AIR_M_S, _GROUND_M_S))
        # A spike lies far from both its neighbours, which lie near each other.
        is_spike, shorter_m = np.zeros(len(self._times_s), bool), np.minimum(legs_m[:-1], legs_m[1:])
        is_spike[1:-1] = (shorter_m > PLACE_M + _SPIKE_RATIO * self._legs(2)[0]) & (is_ride[:-1] | is_ride[1:])
        if len(legs_m) > 1:  # a receiver's first fix is often the last one of its previous trip
            is_spike[[0, -1]] = is_impossible[[0, -1]] & ~is_ride[[1, -2]]
        # One spike is a receiver's slip. Two close together may be another person's photos.
        spikes_s, unexplained = self._times_s[is_spike], is_impossible & ~is_spike[:-1] & ~is_spike[1:]
        repeated_s = spikes_s[1:][np.diff(spikes_s) <= MAX_GAP_S]
        ends_s = self._times_s[:-1][unexplained], self._times_s[1:][unexplained]
        return is_spike, np.sort(np.concatenate([repeated_s, *ends_s]))
