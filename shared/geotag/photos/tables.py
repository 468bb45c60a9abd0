"""Rows of a CSV or JSON Lines manifest, as spreadsheets and scripts save them."""

import csv
import io
import json
import math
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import charset_normalizer

from geotag.errors import InputError, SetupError
from geotag.photos.exiftool import manifest_fields
from geotag.photos.folders import PHOTO_SUFFIXES

Row = tuple[int, dict[str, Any] | InputError]

JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_SPELLINGS = {
    "path": "path sourcefile file filename filepath image imagepath photo",
    "id": "id photoid",
    "lat": "lat latitude gpslatitude",
    "lon": "lon lng long longitude gpslongitude",
    "accuracy_m": "accuracym accuracy",
    "tags": "tags keywords",
    "user": "user userid",
    "landmark": "landmark",
    "title": "title",
    "taken": "taken datetaken takenat datetimeoriginal",
    "private": "private isprivate",
    "kind": "kind",
    "true_landmark": "truelandmark",
}
_COLUMNS = {spelling: column for column, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 50
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def read_rows(manifest: Path, required: str = "path") -> Iterator[Row]:
    """Each row's line number and its filled fields under our column names, or why it cannot be read."""
    try:
        readings = charset_normalizer.from_path(manifest, cp_isolation=_ENCODINGS, threshold=math.inf)
    except OSError as error:
        raise SetupError("bad_manifest", f"{manifest} cannot be read: {error.strerror}") from None
    # The library ranks readings by how much they look like prose, and would garble valid UTF-8 with a few symbols.
    decoded = min(readings, key=lambda reading: reading.encoding != "utf_8", default=None)
    if decoded is None:
        raise SetupError("bad_manifest", f"{manifest} is not text in UTF-8, UTF-16 or Windows-1252")
    text = str(decoded)
    is_json = manifest.suffix.lower() in JSON_SUFFIXES or text.lstrip().startswith("{")
    if manifest.suffix.lower() == ".json" and text.lstrip().startswith("["):
        return _json_list_rows(text, manifest)
    return _json_rows(text) if is_json else _csv_rows(text, manifest, required)


def _json_rows(text: str) -> Iterator[Row]:
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if not line.strip():
            continue
        try:
            yield from _json_row(number, json.loads(line))
        except (ValueError, RecursionError) as error:
            yield number, InputError("bad_row", f"the JSON cannot be read: {error}")


def _json_list_rows(text: str, manifest: Path) -> Iterator[Row]:
    """A record's place in the list stands for its line."""
    try:
        records = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise SetupError("bad_manifest", f"{manifest}: the JSON cannot be read: {error}") from None
    for number, record in enumerate(records, 1):
        yield from _json_row(number, record)


def _json_row(number: int, record: object) -> Iterator[Row]:
    try:
        if not isinstance(record, dict):
            raise ValueError("it is not an object")
        yield from _row(number, list(record), list(record.values()), _columns(list(record)))
    except ValueError as error:
        yield number, InputError("bad_row", f"the JSON cannot be read: {error}")


def _row(number: int, headings: list[str], cells: list[Any], columns: dict[str, int]) -> Iterator[Row]:
    fields = _filled({column: cells[at] for column, at in columns.items() if at < len(cells)})
    if any(heading.strip() == "SourceFile" or "GPSLatitude" in heading for heading in headings):
        # exiftool also lists a folder's videos and sidecars.
        if "SourceFile" in headings and _is_no_photo(fields.get("path")):
            return
        ours = {column: fields[column] for column in fields if not _is_tag(headings[columns[column]])}
        fields = _filled(manifest_fields(dict(zip(headings, cells, strict=False)))) | ours
    yield number, fields


def _is_no_photo(path: object) -> bool:
    return isinstance(path, str) and Path(path).suffix.lower() not in {"", *PHOTO_SUFFIXES}


def _is_tag(heading: str) -> bool:
    """Whether this is one of exiftool's columns, and not one that the user added."""
    return heading.strip() in ("GPSLatitude", "GPSLongitude", "Keywords", "Title", "DateTimeOriginal")


def _csv_rows(text: str, manifest: Path, required: str) -> Iterator[Row]:
    lines = io.StringIO(text, newline="").readlines()
    above, separator, header = _find_header(lines, manifest, required)
    try:
        columns = _columns(header)
    except ValueError as error:
        raise SetupError("bad_manifest", f"{manifest}: {error}") from None
    line = above + 1
    while line < len(lines):
        # A reader per row, so that after an unclosed quote we can go on with the next line.
        rest = (lines[at] for at in range(line, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            cells = next(reader)
        except csv.Error as error:
            line += 1
            yield line, InputError("bad_row", f"its quotes do not pair up: {error}")
            continue
        if any(cell.strip() for cell in cells[len(header) :]):
            advice = f"quote the values that contain {separator!r}"
            yield line + 1, InputError("bad_row", f"it has {len(cells)} cells under {len(header)} headings; {advice}")
        elif any(cell.strip() for cell in cells) and cells != header:
            yield from _row(line + 1, header, cells, columns)
        line += reader.line_num


def _find_header(lines: list[str], manifest: Path, required: str) -> tuple[int, str, list[str]]:
    """The line and separator that show the most known headings, the required one among them."""
    best, most = None, 0
    for number, line in enumerate(islice(lines, _LINES_ABOVE_HEADER)):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True), [])
            known = {_COLUMNS[name] for name in map(_simplified, cells) if name in _COLUMNS}
            if required in known and len(known) > most:
                best, most = (number, separator, cells), len(known)
    if best is None:
        where = f"in its first {_LINES_ABOVE_HEADER} lines"
        raise SetupError("bad_manifest", f"{manifest} has no header with a `{required}` column {where}")
    return best


def _columns(headings: list[str]) -> dict[str, int]:
    """Where each of our columns stands. A column's own name wins over its other spellings."""
    names = [_simplified(heading) for heading in headings]
    columns = {}
    for column, spellings in _SPELLINGS.items():
        if spelling := next((spelling for spelling in spellings.split() if spelling in names), None):
            if names.count(spelling) > 1:
                raise ValueError(f"there are two `{column}` columns")
            columns[column] = names.index(spelling)
    return columns


def _simplified(heading: str) -> str:
    return re.sub(r"\([^()]*\)|[\W_]", "", heading.lower())


def _filled(fields: dict[str, Any]) -> dict[str, Any]:
    stripped = {name: value.strip() if isinstance(value, str) else value for name, value in fields.items()}
    return {name: value for name, value in stripped.items() if value not in ("", None)}
