"""Finding rows by key, user or place in several segments at once, in a time that grows with neither."""

from collections.abc import Sequence

import numpy as np

from geotag.arrays import Array
from geotag.geo import EARTH_RADIUS_M, Area, to_points
from geotag.index.columns import Column
from geotag.index.owners import user_hash
from geotag.index.resident import Resident
from geotag.index.segment import find_rows

# Rows are sorted by longitude within bands of latitude, each about a kilometre wide.
_BAND_DEGREES = 0.01
# More than the longitudes span, so that bands do not overlap.
_BAND_STRIDE = 512
# About 10 m: more than any rounding, here or in `Area.contains`.
_MARGIN_DEGREES = 1e-4


class _Sorted:
    def __init__(self, values: Array) -> None:
        self._rows = np.argsort(values).astype(np.int32)
        self._values = values[self._rows]

    def find(self, values: Array, up_to: Array | None = None) -> tuple[Array, Array]:
        positions, which = find_rows(self._values, values, up_to)
        return self._rows[positions], which


class Lookup:
    """Rows are numbered through the segments, and given in ascending order."""

    def __init__(self, residents: Sequence[Resident]) -> None:
        tables = [resident.segment.rows for resident in residents]
        self._table = Column(tables)
        lat, lon = (np.concatenate([table[name] for table in tables]) for name in ("lat", "lon"))
        self._points = to_points(lat, lon)
        self._by_place = _Sorted(_band(lat) * _BAND_STRIDE + _wrapped(lon))
        self._by_key = _Sorted(np.concatenate([_prefixes(table["key"]) for table in tables]))
        self._by_user = _Sorted(np.concatenate([resident.owners["user"] for resident in residents]))

    def with_keys(self, keys: Array) -> tuple[Array, Array]:
        """The rows that hold one of the keys, and which. An updated photo may have several."""
        rows, which = self._by_key.find(_prefixes(keys))
        rows, which = rows[order := np.argsort(rows)], which[order]
        is_same = self._table.take(rows)["key"] == keys[which]
        return rows[is_same], which[is_same]

    def of_user(self, user: str | None) -> Array:
        """Nobody owns the rows that have no user."""
        if not user:
            return np.zeros(0, np.int32)
        return np.sort(self._by_user.find(np.array([user_hash(user)], np.uint64))[0])

    def within(self, area: Area) -> Array:
        reach = np.degrees(area.radius_m / EARTH_RADIUS_M) + _MARGIN_DEGREES
        south, north = _band(np.clip([area.lat - reach, area.lat + reach], -90, 90))
        bands = np.arange(south, north + 1)[:, None] * _BAND_STRIDE
        wests, easts = np.transpose(_longitudes(area, reach))
        rows = np.sort(self._by_place.find((bands + wests).ravel(), (bands + easts).ravel())[0])
        return rows[area.contains(self._points[rows])] if len(rows) else rows


def _band(lat: Array) -> Array:
    return np.asarray(np.floor(lat / _BAND_DEGREES))


def _wrapped(lon: Array) -> Array:
    return np.asarray((lon + 180) % 360 - 180)


def _longitudes(area: Area, reach: float) -> list[tuple[float, float]]:
    """The ranges that a circle touches: all where it holds a pole, and two where it crosses the antimeridian."""
    if abs(area.lat) + reach >= 90:
        return [(-180, 180)]
    half = np.degrees(np.arcsin(min(1, np.sin(np.radians(reach)) / np.cos(np.radians(area.lat)))))
    west, east = _wrapped(area.lon + np.array([-half, half]))
    return [(west, east)] if west <= east else [(-180, east), (west, 180)]


def _prefixes(keys: Array) -> Array:
    """Numbers sort far quicker than strings."""
    return np.ascontiguousarray(keys, "S16").view(np.uint64)[::2]
