"""Positions on the globe. Sums and means are taken on points in space, so the antimeridian and poles need no care."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from geotag.arrays import Array, unit

EARTH_RADIUS_M = 6_371_000.0
# Assumed where a position states no accuracy: a phone's GPS between buildings.
DEFAULT_ACCURACY_M = 30.0
# The pole or the antimeridian, overshot by a rounding error.
_ROUNDING_DEGREES = 1e-3


@dataclass(frozen=True, slots=True)
class Position:
    lat: float
    lon: float
    accuracy_m: float | None = None

    @property
    def radius_m(self) -> float:
        return self.accuracy_m or DEFAULT_ACCURACY_M

    @property
    def point(self) -> Array:
        return to_points(self.lat, self.lon)


def valid_position(lat: float, lon: float, accuracy_m: float | None = None) -> Position | None:
    """The position, or None where the numbers name no place. Devices without a fix write 0, 0."""
    if not (abs(lat) <= 90 + _ROUNDING_DEGREES and abs(lon) <= 360) or lat == lon == 0:
        return None
    if abs(lon) > 180:
        lon = (lon + 180) % 360 - 180
    known = accuracy_m is not None and 0 < accuracy_m < np.inf
    return Position(max(-90.0, min(90.0, lat)), lon, accuracy_m if known else None)


def to_points(lat: ArrayLike, lon: ArrayLike) -> Array:
    """Degrees to (..., 3) metres from the Earth's centre."""
    phi, lam = np.radians(lat), np.radians(lon)
    x, y, z = np.cos(phi) * np.cos(lam), np.cos(phi) * np.sin(lam), np.sin(phi)
    return np.asarray(EARTH_RADIUS_M * np.stack([x, y, z], axis=-1))


def to_degrees(point: Array) -> tuple[float, float]:
    """Latitude and longitude of the ground above a point, to about 10 cm."""
    x, y, z = point.tolist()
    return round(math.degrees(math.atan2(z, math.hypot(x, y))), 6), round(math.degrees(math.atan2(y, x)), 6)


def metres(a: Array, b: Array) -> Array:
    """Great-circle distance between (..., 3) points."""
    chord = np.linalg.norm(unit(a) - unit(b), axis=-1)
    distance: Array = 2 * EARTH_RADIUS_M * np.arcsin(np.minimum(chord / 2, 1))
    return distance


@dataclass(frozen=True, slots=True)
class Area:
    lat: float
    lon: float
    radius_m: float

    def contains(self, points: Array) -> Array:
        angle = min(self.radius_m / EARTH_RADIUS_M, np.pi)
        inside: Array = points @ to_points(self.lat, self.lon) >= EARTH_RADIUS_M**2 * np.cos(angle)
        return inside
