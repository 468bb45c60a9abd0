"""What is known of a photo, and how it follows from tags, whichever format held them."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from unicodedata import normalize

from geotag.geo import Position, valid_position
from geotag.limits import MAX_TAGS, MAX_TEXT_LENGTH
from geotag.photos.coordinates import parse_coordinate, parse_fraction
from geotag.photos.times import fuller_time, parse_time, with_gps_offset

Fields = Mapping[str, str]
"""Values under the names that exiftool gives their tags."""

_ESTIMATE_MARK = re.compile(r"geotag estimate (-?\d+\.\d+) (-?\d+\.\d+)")
# As far as another program's rounding may move a position.
_ROUNDING_DEGREES = 1e-4
# Each time with the tags that hold its fraction and its offset. ModifyDate is left out: editors set it.
_TIMES = (
    ("DateTimeOriginal", "SubSecTimeOriginal", "OffsetTimeOriginal"),
    ("DateCreated", "", ""),
    ("CreateDate", "SubSecTimeDigitized", "OffsetTimeDigitized"),
)


@dataclass(frozen=True)
class Metadata:
    position: Position | None = None
    tags: tuple[str, ...] = ()
    taken: datetime | None = None
    """Aware where the offset is known, else the camera's local time."""
    camera: str | None = None
    """Make, model and serial number."""
    title: str | None = None

    def completed_by(self, other: "Metadata") -> "Metadata":
        return Metadata(
            self.position or other.position,
            _tidy_tags((*self.tags, *other.tags)),
            fuller_time(self.taken, other.taken),
            # A copy often lacks the serial number.
            other.camera if (other.camera or "").startswith(self.camera or "") else self.camera,
            self.title or other.title,
        )


def from_fields(fields: Fields, keywords: Iterable[str] = ()) -> Metadata:
    """A broken tag loses that tag and nothing else."""
    position = stated_position(fields)
    if position and (mark := _ESTIMATE_MARK.search(fields.get("GPSProcessingMethod", ""))):
        moved = max(abs(float(mark[1]) - position.lat), abs((float(mark[2]) - position.lon + 180) % 360 - 180))
        position = Position(position.lat, position.lon) if moved > _ROUNDING_DEGREES else None
    title = _tidy(fields.get("Title", "")) or None
    return Metadata(position, _tidy_tags(keywords), _taken(fields), _camera(fields), title)


def stated_position(fields: Fields) -> Position | None:
    """The position, even where it is an estimate of ours."""
    if is_void(fields):
        return None
    try:
        lat = parse_coordinate(fields["GPSLatitude"], "NS", fields.get("GPSLatitudeRef", ""))
        lon = parse_coordinate(fields["GPSLongitude"], "EW", fields.get("GPSLongitudeRef", ""))
    except (KeyError, ValueError):
        return None
    accuracy = None
    with suppress(KeyError, ValueError):
        accuracy = parse_fraction(fields["GPSHPositioningError"].removesuffix("m"))
    return valid_position(lat, lon, accuracy)


def is_void(fields: Fields) -> bool:
    """The receiver had no fix, and wrote its last one."""
    return fields.get("GPSStatus", "").strip("\0 ").upper() in ("V", "MEASUREMENT VOID")


def estimate_mark(lat: float, lon: float) -> str:
    """For GPSProcessingMethod. It repeats the position, so that a pin which its owner then moves counts as known."""
    return f"geotag estimate {lat:.6f} {lon:.6f}"


def is_estimate_mark(text: str) -> bool:
    return bool(_ESTIMATE_MARK.search(text))


def _taken(fields: Fields) -> datetime | None:
    for name, fraction_name, offset_name in _TIMES:
        if not (time := _time(fields.get(name, ""))):
            continue
        if not time.microsecond and re.fullmatch(r"[0-9]+", fraction := fields.get(fraction_name, "").strip("\0 ")):
            time = time.replace(microsecond=int(fraction[:6].ljust(6, "0")))
        if not time.tzinfo and (offset := fields.get(offset_name, "")).startswith(("+", "-", "Z")):
            time = _time(time.isoformat() + offset) or time
        if not time.tzinfo and not is_void(fields) and (fix := _time(fields.get("GPSDateTime", ""))):
            time = with_gps_offset(time, fix.replace(tzinfo=fix.tzinfo or UTC))
        return time
    return None


def _time(text: str) -> datetime | None:
    try:
        return parse_time(text)
    except ValueError:
        return None


def _camera(fields: Fields) -> str | None:
    make, model, serial = (_tidy(fields.get(name, "")) for name in ("Make", "Model", "SerialNumber"))
    # Some makers repeat their name in the model.
    repeats = model.lower().startswith(make.lower().partition(" ")[0])
    return " ".join(filter(None, ("" if repeats else make, model, serial))) or None


def _tidy(text: str) -> str:
    text = text.partition("\0")[0].strip()[:MAX_TEXT_LENGTH]
    # JSON can hold half of a surrogate pair, which could not be stored or printed.
    return normalize("NFC", text.encode(errors="replace").decode())[:MAX_TEXT_LENGTH]


def _tidy_tags(tags: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(_tidy, tags))))[:MAX_TAGS]
