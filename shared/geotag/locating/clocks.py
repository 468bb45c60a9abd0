"""Finding the offsets between cameras' clocks, by matching their shots."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from geotag.arrays import unit
from geotag.dvem.verification import patch_matcher
from geotag.options import DEFAULT_THRESHOLD
from geotag.parallel import map_in_order
from geotag.records import Features
from geotag.timeline.offsets import MIN_MATCHES, Offset, find_offset
from geotag.timeline.shots import Clock, Shot, is_set, wall_s
from geotag.timeline.timeline import Timeline

# No two time zones are further apart.
_MAX_OFFSET_S = 26 * 3600
# A pause this long ends an outing. Each gets its own offset, since a phone changes time zone and a camera does not.
_PAUSE_S = 4 * 3600
# Of one outing, and of the other camera's shots around it. They bound the time and the memory.
_MAX_OURS, _MAX_THEIRS = 200, 800
# The phones of a family. Each costs a comparison of its own.
_MAX_REFERENCES = 3
# The most similar of their shots, which are verified against each of ours.
_VERIFIED = 4
# Patches that match and agree on the geometry. Photos of different places rarely have this many.
_MIN_AGREEING = 12

Describe = Callable[[Shot], Features | None]
"""None for a photo that cannot be decoded, or shows no scene."""


def find_offsets(
    shots: Sequence[Shot], timeline: Timeline, describe: Describe, threads: int
) -> Iterator[Offset | Clock]:
    """For each outing that needs another camera's positions: its offsets, or its clock where none was found."""
    by_user: defaultdict[str | None, defaultdict[Clock, list[Shot]]] = defaultdict(lambda: defaultdict(list))
    for shot in sorted((shot for shot in shots if is_set(shot.taken)), key=_time):
        by_user[shot.clock.user][shot.clock].append(shot)
    describe = lru_cache(_MAX_REFERENCES * _MAX_THEIRS)(describe)

    def described(shots: Sequence[Shot], most: int) -> list[tuple[float, Features]]:
        sample = [shots[at] for at in np.linspace(0, len(shots) - 1, min(most, len(shots))).round().astype(int)]
        found = zip(sample, map_in_order(describe, sample, threads), strict=True)
        return [(_time(shot), features) for shot, features in found if features]

    for clocks in by_user.values():
        located = {clock: own for clock, own in clocks.items() if any(shot.position for shot in own)}
        for clock, own in clocks.items():
            if timeline.given_offset(clock) is not None or not located.keys() - {clock}:
                continue
            for outing in _outings(own):
                around = {other: _around(outing, theirs) for other, theirs in located.items() if other != clock}
                counts = {other: sum(bool(shot.position) for shot in theirs) for other, theirs in around.items()}
                references = sorted(filter(counts.get, counts), key=lambda other: -counts[other])[:_MAX_REFERENCES]
                if not references or not _needs_help(outing, Timeline(_around(outing, own))):
                    continue
                offsets = [
                    Offset(clock, other, *found)
                    for other in references
                    if min(len(outing), len(around[other])) >= MIN_MATCHES
                    and (found := _offset(described(outing, _MAX_OURS), described(around[other], _MAX_THEIRS)))
                ]
                yield from offsets
                if not offsets:
                    yield clock


def _time(shot: Shot) -> float:
    return wall_s(shot.taken)


def _outings(shots: list[Shot]) -> Iterator[list[Shot]]:
    starts = np.flatnonzero(np.diff([_time(shot) for shot in shots], prepend=-np.inf, append=np.inf) > _PAUSE_S)
    return (shots[start:end] for start, end in pairwise(starts))


def _around(outing: list[Shot], shots: list[Shot]) -> list[Shot]:
    start_s, end_s = _time(outing[0]) - _MAX_OFFSET_S, _time(outing[-1]) + _MAX_OFFSET_S
    return shots[bisect(shots, start_s, key=_time) : bisect(shots, end_s, key=_time)]


def _needs_help(outing: list[Shot], own: Timeline) -> bool:
    """Its own GPS places less than half of it."""
    placed = sum(
        bool(shot.position) or any(fix.confidence >= DEFAULT_THRESHOLD for fix in own.fixes(shot.clock, shot.taken))
        for shot in outing
    )
    return 2 * placed < len(outing)


def _offset(
    ours: list[tuple[float, Features]], theirs: list[tuple[float, Features]]
) -> tuple[float, list[float]] | None:
    if not (ours and theirs):
        return None
    own, other = (np.array([features.descriptor for _, features in side]) for side in (ours, theirs))
    # The photos of one outing have much in common. What is left without that tells their views apart.
    mean, pairs = np.vstack([own, other]).mean(axis=0), []
    for (time_s, features), similarities in zip(ours, unit(own - mean) @ unit(other - mean).T, strict=True):
        match = patch_matcher(features)
        for rank, row in enumerate(np.argsort(-similarities)[:_VERIFIED], 1):
            if similarities[row] > 0 and match(theirs[row][1].elements).scores.max(initial=0) >= _MIN_AGREEING:
                pairs.append((time_s, theirs[row][0], similarities[row] ** 2 / rank))
    return find_offset(*np.reshape(pairs, (-1, 3)).T)
