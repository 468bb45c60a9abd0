"""The records of a Flickr export: `photo_ID.json` for the photo with that ID in its name."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from geotag.photos.folders import names_in
from geotag.photos.labels import Labels
from geotag.photos.metadata import Metadata, from_fields

# `title_ID_o.jpg`, or `ID_secret_o.jpg` for a photo without a title.
_PHOTO_ID = re.compile(r"(?<![^_])\d{5,}(?![^_])")
_RECORD = re.compile(r"photo_\d+\.json")
# Flickr's levels of accuracy run from 1, the world, to 16, a street. Each halves the scale of the map.
_STREET_LEVEL = 16
_STREET_M = 30


def record_paths(photo: Path) -> Iterator[Path]:
    """The records come in an archive of their own, so they may lie in a folder beside the photo's."""
    ids = _PHOTO_ID.findall(photo.stem)[::-1]
    folders = [photo.parent]
    if ids and photo.stem.endswith("_o"):
        above = photo.absolute().parent.parent
        folders += [above, *_record_folders(above, names_in(above))]
    for folder in folders:
        yield from (folder / name for id in ids if (name := f"photo_{id}.json") in names_in(folder))


@lru_cache(16)
def _record_folders(above: Path, names: frozenset[str]) -> list[Path]:
    return [above / name for name in sorted(names) if any(map(_RECORD.fullmatch, names_in(above / name)))]


def is_flickr(record: dict[str, Any]) -> bool:
    return "id" in record and ("geo" in record or "date_taken" in record)


def parse_flickr(record: dict[str, Any]) -> Metadata:
    fields = {"Title": record.get("name"), "DateTimeOriginal": record.get("date_taken")}
    # Where Flickr knows no capture time, it gives that of the upload.
    if record.get("date_taken") == record.get("date_imported"):
        del fields["DateTimeOriginal"]
    found = from_fields({name: text for name, text in fields.items() if isinstance(text, str)})
    geo = record.get("geo")
    point = geo[0] if isinstance(geo, list) and geo else geo
    if not isinstance(point, dict):
        return found
    level = next((level for level in range(1, _STREET_LEVEL) if str(level) == str(point.get("accuracy"))), None)
    lat, lon = _degrees(point.get("latitude"), point.get("longitude"))
    accuracy_m = level and _STREET_M * 2 ** (_STREET_LEVEL - level)
    labels = Labels.check({"lat": lat, "lon": lon, "accuracy_m": accuracy_m}, "bad_sidecar")
    return replace(found, position=labels.position)


def _degrees(*pair: Any) -> list[Any]:
    """Most exports give millionths of a degree, and some give degrees."""
    are_whole = all(re.fullmatch(r"-?\d{1,9}", str(value)) for value in pair)
    return [int(value) / 1e6 for value in pair] if are_whole and any(abs(int(v)) > 180 for v in pair) else list(pair)
