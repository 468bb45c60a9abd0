"""The shots and the track of one command or user, and which of them may place a photo."""

from bisect import bisect
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta

import numpy as np

from geotag.geo import to_points
from geotag.options import DEFAULT_THRESHOLD
from geotag.timeline.offsets import Offset
from geotag.timeline.path import Fix, Path
from geotag.timeline.shots import Clock, Shot, is_set, wall_s
from geotag.timeline.tracks import Track

# Two cameras that saw the same thing were together then. Later they may have parted, or a phone changed time zone.
_TOGETHER_S = 1800
# An offset from matching shots is about this accurate, since the two were not taken at one instant.
_FOUND_WITHIN_S = 60
# A clock that was never set still runs, and a given offset makes it right.
_CORRECTABLE_YEARS = range(1900, 2100)


class Timeline:
    def __init__(
        self,
        shots: Iterable[Shot],
        track: Track | None = None,
        given: Mapping[str | None, timedelta] | None = None,
        found: Iterable[Offset] = (),
    ) -> None:
        """`given` has what to add to a camera's clock. Under None, it is for all cameras that know no position."""
        self._track, self._given = track, given or {}
        self._located: dict[str | None, dict[str | None, list[Shot]]] = {}
        for shot in shots:
            if shot.position and is_set(shot.taken):
                self._located.setdefault(shot.clock.user, {}).setdefault(shot.clock.camera, []).append(shot)
        self._found: dict[Clock, list[Offset]] = {}
        for offset in found:
            self._found.setdefault(offset.clock, []).append(offset)
        self._paths: dict[tuple[Clock, bool], Path | None] = {}

    def fixes(self, clock: Clock, taken: datetime) -> list[Fix]:
        """One from each camera and track that can say where this clock was at this time."""
        fixes = [self._on_path_of(clock, taken)] if is_set(taken) else []
        true_times = []
        if (given := self.given_offset(clock)) is not None and taken.year in _CORRECTABLE_YEARS:
            true_times.append(taken + given)
            others = (Clock(clock.user, camera) for camera in self._located.get(clock.user, ()))
            fixes += [
                self._on_path_of(other, taken + given - (self.given_offset(other) or timedelta()))
                for other in others
                if other != clock
            ]
        for offset in self._found.get(clock, ()):
            if _is_within(offset.matched_s, wall_s(taken), _TOGETHER_S):
                true_times.append(taken.replace(tzinfo=None) + timedelta(seconds=offset.seconds))
                fixes.append(self._on_path_of(offset.reference, true_times[-1], _FOUND_WITHIN_S))
        if self._track:
            fixes += [self._track.at(time) for time in true_times or [taken] if is_set(time)]
        return [fix for fix in fixes if fix]

    def given_offset(self, clock: Clock) -> timedelta | None:
        knows_positions = clock.camera in self._located.get(clock.user, ())
        named = self._given.get(clock.camera) if clock.camera else None
        return named if named is not None or knows_positions else self._given.get(None)

    def _on_path_of(self, clock: Clock, taken: datetime, slack_s: float = 0) -> Fix | None:
        """A camera may note its time zone only in the shots that have GPS, so others go by what its clock showed."""
        if taken.tzinfo and (path := self._path(clock, in_utc=True)):
            return path.at(taken.timestamp(), slack_s)
        path = self._path(clock, in_utc=False)
        return path.at(wall_s(taken), slack_s) if path else None

    def _path(self, clock: Clock, *, in_utc: bool) -> Path | None:
        if (clock, in_utc) not in self._paths:
            rows = [
                (shot.taken.timestamp() if in_utc else wall_s(shot.taken), at.lat, at.lon, at.radius_m)
                for shot in self._located.get(clock.user, {}).get(clock.camera, ())
                if (at := shot.position) and (shot.taken.tzinfo or not in_utc)
            ]
            times_s, lats, lons, accuracies_m = np.reshape(rows, (-1, 4)).T
            self._paths[clock, in_utc] = Path(times_s, to_points(lats, lons), accuracies_m) if rows else None
        return self._paths[clock, in_utc]


def agreed(fixes: Sequence[Fix]) -> Fix | None:
    """The sharpest, unless another is sure of somewhere else."""
    best = min(fixes, key=lambda fix: fix.median_m, default=None)
    rivals = (fix for fix in fixes if fix is not best and fix.confidence >= DEFAULT_THRESHOLD)
    return None if best and any(not fix.reach.contains(best.point) for fix in rivals) else best


def _is_within(ordered: Sequence[float], value: float, distance: float) -> bool:
    return bisect(ordered, value - distance) != bisect(ordered, value + distance)
