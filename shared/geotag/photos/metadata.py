"""A photo's own position and keywords, from EXIF, XMP and IPTC. A broken tag loses that tag and nothing else."""

import io
import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, cast
from xml.etree.ElementTree import Element

from defusedxml import ElementTree
from PIL import ExifTags, Image, ImageFile, IptcImagePlugin

from geotag.errors import InputError
from geotag.geo import Position, valid_position
from geotag.limits import MAX_TAGS, MAX_TEXT_LENGTH
from geotag.photos.times import fuller_time

_GPS = ExifTags.GPS
_IPTC_KEYWORDS = (2, 25)
_XMP_EXIF = "{http://ns.adobe.com/exif/1.0/}"
_XMP_KEYWORDS = ".//{http://purl.org/dc/elements/1.1/}subject//{http://www.w3.org/1999/02/22-rdf-syntax-ns#}li"
_NUMBER = r"\d{1,12}(?:\.\d{1,30})?(?:/\d{1,12})?"
_XMP_COORDINATE = re.compile(rf"(-?)({_NUMBER}(?:[, ]{{1,2}}{_NUMBER}){{0,2}}) ?([NSEWnsew]?)")
_ESTIMATE_MARK = re.compile(r"geotag estimate (-?\d+\.\d+) (-?\d+\.\d+)")
# As far as another program's rounding may move a position.
_ROUNDING_DEGREES = 1e-4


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
            _tidy((*self.tags, *other.tags)),
            fuller_time(self.taken, other.taken),
            self.camera or other.camera,
            self.title or other.title,
        )


def estimate_mark(lat: float, lon: float) -> str:
    """For GPSProcessingMethod. It repeats the position, so that a pin which its owner then moves counts as known."""
    return f"geotag estimate {lat:.6f} {lon:.6f}"


def read_metadata(image: Image.Image) -> Metadata:
    found = Metadata()
    with suppress(Exception):  # Pillow parses EXIF lazily, and fails on damage in many ways
        found = _from_exif(image.getexif(), image.info.get("xmp"))
    with suppress(Exception):
        keywords = (IptcImagePlugin.getiptcinfo(cast(ImageFile.ImageFile, image)) or {}).get(_IPTC_KEYWORDS, [])
        words = [keywords] if isinstance(keywords, bytes) else keywords
        found = found.completed_by(Metadata(tags=tuple(word.decode(errors="replace") for word in words)))
    return found


def read_tiff_metadata(data: bytes) -> Metadata:
    """For files laid out as TIFF whose pixels Pillow cannot read."""
    with suppress(Exception):
        exif = Image.Exif()
        exif.load_from_fp(io.BytesIO(data))
        return _from_exif(exif, exif.get(ExifTags.Base.XMLPacket))
    return Metadata()


def parse_xmp(packet: bytes | str) -> Metadata:
    try:
        root = ElementTree.fromstring(packet)
    except (SyntaxError, ValueError, LookupError) as error:
        raise InputError("bad_sidecar", f"the XMP cannot be read: {error}") from None
    tags = _tidy(item.text or "" for item in root.iterfind(_XMP_KEYWORDS))
    fields = _xmp_exif_fields(root)
    lat = _xmp_coordinate(fields.get("GPSLatitude", ""), fields.get("GPSLatitudeRef", ""), "NS")
    lon = _xmp_coordinate(fields.get("GPSLongitude", ""), fields.get("GPSLongitudeRef", ""), "EW")
    if _letter(fields.get("GPSStatus")) == "V":
        return Metadata(tags=tags)
    accuracy = fields.get("GPSHPositioningError", "")
    position = valid_position(lat, lon, _fraction(accuracy) if re.fullmatch(_NUMBER, accuracy) else None)
    return Metadata(_unless_estimated(position, fields.get("GPSProcessingMethod")), tags)


def _unless_estimated(position: Position | None, method: object) -> Position | None:
    if position is None or not (mark := _ESTIMATE_MARK.search(str(method))):
        return position
    moved = max(abs(float(mark[1]) - position.lat), abs(float(mark[2]) - position.lon))
    return Position(position.lat, position.lon) if moved > _ROUNDING_DEGREES else None


def _from_exif(exif: Image.Exif, xmp: bytes | str | None) -> Metadata:
    gps = exif.get_ifd(ExifTags.IFD.GPSInfo)
    windows_keywords = exif.get(ExifTags.Base.XPKeywords)
    tags = windows_keywords.decode("utf-16-le", "replace").split(";") if isinstance(windows_keywords, bytes) else []
    found = Metadata(_exif_position(gps), _tidy(tags))
    if xmp:
        with suppress(InputError):
            found = found.completed_by(parse_xmp(xmp.rstrip(b"\0") if isinstance(xmp, bytes) else xmp))
    # Editors copy a void fix into XMP without its status.
    return Metadata(tags=found.tags) if _letter(gps.get(_GPS.GPSStatus)) == "V" else found


def _exif_position(gps: Mapping[int, Any]) -> Position | None:
    try:
        lat = _degrees(gps[_GPS.GPSLatitude]) * _sign(gps[_GPS.GPSLatitudeRef], "NS")
        lon = _degrees(gps[_GPS.GPSLongitude]) * _sign(gps[_GPS.GPSLongitudeRef], "EW")
    except (KeyError, TypeError, ValueError):
        return None
    accuracy = None
    with suppress(KeyError, TypeError, ValueError):
        accuracy = float(gps[_GPS.GPSHPositioningError])
    return _unless_estimated(valid_position(lat, lon, accuracy), gps.get(_GPS.GPSProcessingMethod))


def _degrees(parts: Any) -> float:
    """Degrees, minutes and seconds. Cameras write 0/0 for the parts that they do not use."""
    degrees, *finer = map(float, parts if isinstance(parts, tuple | list) else [parts])
    return abs(degrees) + sum(part / 60**place for place, part in enumerate(finer, 1) if not math.isnan(part))


def _sign(hemisphere: object, letters: str) -> float:
    return {letters[0]: 1.0, letters[1]: -1.0}.get(_letter(hemisphere), math.nan)


def _letter(value: object) -> str:
    return (value.decode("latin-1") if isinstance(value, bytes) else str(value or "")).strip()[:1].upper()


def _xmp_exif_fields(root: Element) -> dict[str, str]:
    """XMP writes a field as an element or as an attribute."""
    fields = [pair for element in root.iter() for pair in [(element.tag, element.text), *element.items()]]
    return {name.removeprefix(_XMP_EXIF): (text or "").strip() for name, text in fields if name.startswith(_XMP_EXIF)}


def _xmp_coordinate(text: str, hemisphere: str, letters: str) -> float:
    if not (match := _XMP_COORDINATE.fullmatch(text)):
        return math.nan
    minus, numbers, suffix = match.groups()
    sign = -1.0 if minus else _sign(suffix or hemisphere, letters)
    return sign * _degrees([_fraction(number) for number in re.findall(_NUMBER, numbers)])


def _fraction(text: str) -> float:
    top, _, bottom = text.partition("/")
    return float(top) / (float(bottom or 1) or math.nan)


def _tidy(tags: Iterable[str]) -> tuple[str, ...]:
    stripped = (tag.strip("\0 \t\r\n")[:MAX_TEXT_LENGTH] for tag in tags)
    return tuple(dict.fromkeys(filter(None, stripped)))[:MAX_TAGS]
