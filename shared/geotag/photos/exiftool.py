"""What `exiftool -json` and `exiftool -csv` write, with or without `-n` and group names."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from geotag.photos.metadata import Metadata, from_fields, is_void, stated_position

# Composite tags have their sign and their offset already. The other groups rank as in the photo itself.
_GROUPS = ("composite", "gps", "exif", "ifd0", "xmp", "")
_OTHER_NAMES = {
    "DateTimeOriginal": ("SubSecDateTimeOriginal", "DateTimeOriginal"),
    "DateCreated": ("DateTimeCreated", "DateCreated"),
    "Title": ("Title", "XPTitle", "ObjectName", "Headline"),
}


def parse_exiftool(record: Mapping[str, Any]) -> Metadata:
    return from_fields(*_fields(record))


def manifest_fields(record: Mapping[str, Any]) -> dict[str, Any]:
    """One row, under a manifest's own column names."""
    fields, keywords = _fields(record)
    pair = {"lat": "GPSLatitude", "lon": "GPSLongitude"}
    written = {column: fields[name] for column, name in pair.items() if name in fields}
    # A spreadsheet may have saved the table again, with decimal commas.
    fields |= {pair[column]: re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", text) for column, text in written.items()}
    found = from_fields(fields, keywords)
    row = {"tags": list(found.tags) or None, "title": found.title, "taken": found.taken}
    if found.position:
        return row | asdict(found.position)
    # What is neither a void fix nor an estimate of ours goes on as it was written, to be reported.
    return row if is_void(fields) or stated_position(fields) else row | written


def _fields(record: Mapping[str, Any]) -> tuple[dict[str, str], list[str]]:
    """The fields without their groups, and the keywords."""
    fields: dict[str, str] = {}
    keywords: list[str] = []
    for _, name, value in sorted(_tags(record, ""), key=lambda tag: _rank(tag[0])):
        if name in ("Subject", "Keywords", "XPKeywords"):
            keywords += map(str, value) if isinstance(value, list) else re.split(r", |;", str(value))
        elif not isinstance(value, list):
            fields.setdefault(name, str(value))
    for name, others in _OTHER_NAMES.items():
        fields[name] = next((fields[other] for other in others if other in fields), "")
    pair = fields.get("GPSPosition", "")
    if "GPSLatitude" not in fields and len(halves := pair.split(", ") if ", " in pair else pair.split()) == 2:
        fields["GPSLatitude"], fields["GPSLongitude"] = halves
    return fields, keywords


def _tags(record: Mapping[str, Any], group: str) -> Iterator[tuple[str, str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict) and "val" in value:  # from -long or -D
            value = value.get("num", value["val"])
        if isinstance(value, dict) and not group:  # from -g
            yield from _tags(value, key or "?")
        elif value not in (None, "", "-") and not isinstance(value, dict):  # -f gives `-` for a missing tag
            prefix, _, name = key.strip().removesuffix("#").rpartition(":")
            yield (prefix or group).lower(), name, value


def _rank(group: str) -> int:
    return next(rank for rank, start in enumerate(_GROUPS) if group.startswith(start))
