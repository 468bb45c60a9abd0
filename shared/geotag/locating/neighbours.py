"""The shots near a photo in time: among a command's sources, or among its user's references."""

from bisect import bisect
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import timedelta

from geotag.errors import InputError
from geotag.geo import Position, to_degrees
from geotag.locating.snapshots import Snapshot
from geotag.photos.headers import read_header
from geotag.photos.labels import Authorship
from geotag.photos.precedence import known_metadata
from geotag.photos.sources import Entry
from geotag.timeline.path import MAX_GAP_S
from geotag.timeline.shots import Clock, Shot, is_set, wall_s

# The index orders a time without an offset as if it were UTC, so a neighbour may lie a time zone further away.
_WINDOW = timedelta(seconds=MAX_GAP_S, hours=14)
# Enough to check the nearest against their neighbours, and it bounds the work for each upload.
_EACH_WAY = 12


def shots_of_sources(entries: Iterable[Entry], said: Authorship) -> Iterator[tuple[Shot, Entry]]:
    """Those that have a time. A photo that cannot be read is reported when its own turn comes."""
    for entry in entries:
        with suppress(InputError):
            if not entry.error:
                labels = said.completed_by(entry.labels).as_labels()
                known = known_metadata(read_header(entry.path), entry.path, labels)
                if known.taken:
                    yield Shot(entry.id, Clock(labels.user or None, known.camera), known.taken, known.position), entry


def shots_of_user(index: Snapshot, shot: Shot) -> list[Shot]:
    """Without the photo itself, and without references whose position their matches contradict."""
    if not (shot.clock.user and index.state.photos and is_set(shot.taken)):
        return []
    hits = index.shards.shots(shot.clock.user, shot.taken - _WINDOW, shot.taken + _WINDOW, index.state.version)
    hits = hits.take(~index.models.landmarks.is_misplaced(hits.keys, hits.points))
    photos = [hits.details(row) for row in range(len(hits))]
    times = {
        row: each.taken
        for row, each in enumerate(photos)
        if each.taken and each.camera == shot.clock.camera and each.id != shot.id
    }

    def gap_s(row: int) -> float:
        are_aware = times[row].tzinfo and shot.taken.tzinfo
        return (times[row] - shot.taken).total_seconds() if are_aware else wall_s(times[row]) - wall_s(shot.taken)

    rows = sorted(times, key=gap_s)
    after = bisect(rows, 0.0, key=gap_s)
    return [
        Shot(
            photos[row].id,
            shot.clock,
            times[row],
            Position(*to_degrees(hits.points[row]), float(hits.accuracies_m[row])),
        )
        for row in rows[max(0, after - _EACH_WAY) : after + _EACH_WAY]
    ]
