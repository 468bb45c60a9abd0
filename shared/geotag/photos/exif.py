"""EXIF's directories as fields. Only the tags that we use are unpacked."""

import io
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from PIL import ExifTags
from PIL.TiffImagePlugin import ImageFileDirectory_v2

Directory = Mapping[int, Any]

_BASE, _GPS = ExifTags.Base, ExifTags.GPS
# Olympus and Panasonic RAW files are TIFFs with another magic number.
_HEADER = re.compile(rb"II[*+U]\0|IIR[OS]|MM\0[*+]|MMOR")
# The header may follow a label, such as `Exif\0\0`, or an offset.
_LONGEST_PREFIX = 32
_TEXTS = {
    "Make": _BASE.Make,
    "Model": _BASE.Model,
    "SerialNumber": _BASE.BodySerialNumber,
    "DateTimeOriginal": _BASE.DateTimeOriginal,
    "SubSecTimeOriginal": _BASE.SubsecTimeOriginal,
    "OffsetTimeOriginal": _BASE.OffsetTimeOriginal,
    "CreateDate": _BASE.DateTimeDigitized,
    "SubSecTimeDigitized": _BASE.SubsecTimeDigitized,
    "OffsetTimeDigitized": _BASE.OffsetTimeDigitized,
}


def read_directories(block: bytes) -> tuple[Directory, Directory, Directory]:
    """The main, Exif and GPS directories of a TIFF structure. A damaged one is empty, or ends at the damage."""
    if not (start := _HEADER.search(block, 0, _LONGEST_PREFIX)):
        return {}, {}, {}
    file = io.BytesIO(block[start.start() :])
    header = file.read(16) if b"+" in start[0] else (b"II*\0" if b"II" in start[0] else b"MM\0*") + file.read(8)[4:]

    def read(offset: object = None, group: int | None = None) -> Directory:
        with suppress(Exception):  # Pillow fails on damage in many ways
            directory = ImageFileDirectory_v2(header, group=group)
            file.seek(offset if group else directory.next)  # type: ignore[arg-type]
            directory.load(file)
            return directory
        return {}

    main = read()
    exif, gps = (read(_value(main, group), group) for group in (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo))
    return main, exif, gps


def exif_fields(main: Directory, exif: Directory, gps: Directory) -> dict[str, str]:
    fields = {name: _text(_value(exif, tag) or _value(main, tag)) for name, tag in _TEXTS.items()}
    fields["SerialNumber"] = fields["SerialNumber"] or _text(_value(main, _BASE.CameraSerialNumber))
    fields["Title"] = _windows_text(_value(main, _BASE.XPTitle))
    for name in ("GPSStatus", "GPSProcessingMethod", "GPSHPositioningError", "GPSLatitudeRef", "GPSLongitudeRef"):
        fields[name] = _text(_value(gps, _GPS[name]))
    for name in ("GPSLatitude", "GPSLongitude"):
        # Unlike XMP's, EXIF's numbers have no sign, so that without a hemisphere they name no place.
        with suppress(TypeError, ValueError):
            if fields[f"{name}Ref"].strip("\0 "):
                fields[name] = repr(_degrees(_value(gps, _GPS[name])))
    with suppress(TypeError, ValueError, OverflowError):
        hours, minutes, seconds = map(int, map(float, _value(gps, _GPS.GPSTimeStamp)))
        date = _text(_value(gps, _GPS.GPSDateStamp)).strip("\0 ")
        fields["GPSDateTime"] = f"{date} {hours:02}:{minutes:02}:{seconds:02}Z"
    return fields


def windows_keywords(main: Directory) -> list[str]:
    return _windows_text(_value(main, _BASE.XPKeywords)).split(";")


def _value(directory: Directory, tag: int) -> Any:
    try:
        content = directory[tag] if tag in directory else None  # noqa: SIM401 - `get` raises within, which is slow
    except Exception:  # Pillow unpacks a tag only now
        return None
    return content[0] if isinstance(content, tuple) and len(content) == 1 else content


def _degrees(parts: Any) -> float:
    """Degrees, minutes and seconds. Cameras write 0/0 for the parts that they do not use."""
    degrees, *finer = map(float, parts if isinstance(parts, tuple) else [parts])
    return abs(degrees) + sum(abs(part) / 60**place for place, part in enumerate(finer, 1) if not math.isnan(part))


def _text(content: object) -> str:
    return content.decode("latin-1") if isinstance(content, bytes) else "" if content is None else str(content)


def _windows_text(content: object) -> str:
    return content.decode("utf-16-le", "replace") if isinstance(content, bytes) else ""
