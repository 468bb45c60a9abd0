"""Positions and keywords kept beside a photo, by photo managers (XMP) and by Google Takeout (JSON)."""

import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from geotag.errors import InputError
from geotag.limits import MAX_SIDECAR_BYTES
from geotag.photos.decoding import read_file
from geotag.photos.labels import Labels
from geotag.photos.metadata import Metadata, parse_xmp

_TAKEOUT_NAME_LENGTH = 46


def read_sidecars(photo: Path) -> Metadata:
    found = Metadata()
    for path, parse in _candidates(photo):
        if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises when the suffix makes the name too long
            continue
        try:
            if path.stat().st_size > MAX_SIDECAR_BYTES:
                raise InputError("bad_sidecar", f"it is larger than the limit of {MAX_SIDECAR_BYTES} bytes")
            found = found.completed_by(parse(read_file(path)))
        except InputError as error:
            raise InputError("bad_sidecar", f"{path.name}: {error.message}") from None
    return found


def parse_takeout(data: bytes, photo_name: str) -> Metadata:
    try:
        record = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError("bad_sidecar", f"the JSON cannot be read: {error}") from None
    if not isinstance(record, dict):
        return Metadata()
    # Names cut to the same 46 characters can belong to different photos. The title tells them apart.
    title = record.get("title")
    if (
        len(photo_name) > _TAKEOUT_NAME_LENGTH
        and isinstance(title, str)
        and not title.startswith(Path(photo_name).stem)
    ):
        return Metadata()
    # geoData holds the owner's corrections, so it comes first.
    for point in (record.get("geoData"), record.get("geoDataExif")):
        if isinstance(point, dict):
            labels = Labels.check({"lat": point.get("latitude"), "lon": point.get("longitude")}, "bad_sidecar")
            if labels.position:
                return Metadata(labels.position)
    return Metadata()


def xmp_paths(photo: Path) -> list[Path]:
    return [photo.parent / (base + suffix) for base in (photo.name, photo.stem) for suffix in (".xmp", ".XMP")]


def _candidates(photo: Path) -> Iterator[tuple[Path, Callable[[bytes], Metadata]]]:
    yield from ((path, parse_xmp) for path in xmp_paths(photo))
    # Takeout moves a duplicate's number to the end, and gives an edited copy no sidecar of its own.
    names = [(photo.name, "")]
    if copy := re.fullmatch(r"(.*?)(?:-edited)?(\(\d+\))?", photo.stem):
        names.append((copy[1] + photo.suffix, copy[2] or ""))
    for name, number in dict.fromkeys(names):
        for base in (name, f"{name}.supplemental-metadata"):
            path = photo.parent / f"{base[:_TAKEOUT_NAME_LENGTH]}{number}.json"
            yield path, lambda data, name=name: parse_takeout(data, name)  # type: ignore[misc]
