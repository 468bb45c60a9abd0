"""GPX tracks."""

import pathlib
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np

from geotag.errors import SetupError
from geotag.extras import needs_extra
from geotag.geo import to_points, valid_position
from geotag.timeline.path import Fix, Path
from geotag.timeline.shots import wall_s

# A logger that runs all the time is about this accurate, and worse by its dilution of precision where it gives one.
_ACCURACY_M = 10.0


class Track:
    def __init__(self, files: Sequence[pathlib.Path]) -> None:
        rows = [row for file in files for row in _read(file)]
        self._times_s, self._lats, self._lons, self._accuracies_m = np.reshape(rows, (-1, 4)).T

    def at(self, taken: datetime) -> Fix | None:
        """A time without an offset is taken to be the local time where the track then was."""
        return self._in_utc.at(taken.timestamp()) if taken.tzinfo else self._in_local_time.at(wall_s(taken))

    @cached_property
    def _in_utc(self) -> Path:
        return Path(self._times_s, to_points(self._lats, self._lons), self._accuracies_m)

    @cached_property
    def _in_local_time(self) -> Path:
        import tzfpy

        times_s = [
            wall_s(datetime.fromtimestamp(time_s, ZoneInfo(tzfpy.get_tz(lon, lat) or "UTC")))
            for time_s, lat, lon in zip(self._times_s.tolist(), self._lats.tolist(), self._lons.tolist(), strict=True)
        ]
        return Path(np.array(times_s), to_points(self._lats, self._lons), self._accuracies_m)


def _read(file: pathlib.Path) -> list[tuple[float, float, float, float]]:
    from charset_normalizer import from_bytes

    with needs_extra("tracks", "--track"):
        import gpxpy
        from gpxpy.gpx import GPXException

    try:
        gpx = gpxpy.parse(str(from_bytes(file.read_bytes()).best()))
    except (OSError, ValueError, GPXException) as error:
        raise SetupError("bad_setting", f"--track {file} cannot be read as GPX: {error}") from None
    # Waypoints and routes are plans or bookmarks, and their times say when they were saved.
    rows = [
        (
            point.time.replace(tzinfo=point.time.tzinfo or UTC).timestamp(),
            at.lat,
            at.lon,
            _ACCURACY_M * max(1, point.horizontal_dilution or 1),
        )
        for point in gpx.walk(only_points=True)
        if point.time and point.type_of_gpx_fix != "none" and (at := valid_position(point.latitude, point.longitude))
    ]
    if not rows:
        raise SetupError("bad_setting", f"--track {file} has no track point with a time")
    return rows
