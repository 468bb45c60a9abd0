"""Metadata kept beside a photo: XMP from photo managers, and JSON from Google Takeout, Flickr and exiftool."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import Any

from geotag.errors import InputError
from geotag.limits import MAX_SIDECAR_BYTES
from geotag.photos import flickr, takeout
from geotag.photos.decoding import read_file
from geotag.photos.exiftool import parse_exiftool
from geotag.photos.folders import names_in, spellings, usual_suffix
from geotag.photos.metadata import Metadata
from geotag.photos.xmp import Xmp, parse_xmp


def read_sidecars(photo: Path) -> Metadata:
    found = Metadata()
    for path, _, xmp in xmp_sidecars(photo):
        metadata = xmp.metadata
        if xmp.damage and not metadata.position:
            raise InputError("bad_sidecar", f"{path.name}: the XMP cannot be read: {xmp.damage}")
        found = found.completed_by(metadata)
    return found.completed_by(_read_json_sidecars(photo))


def xmp_sidecars(photo: Path) -> Iterator[tuple[Path, bytes, Xmp]]:
    """`X.jpg.xmp`, then `X.xmp` unless it says that it belongs to another file of that stem."""
    for path in xmp_paths(photo.parent, photo.name, photo.stem + photo.suffix.swapcase()):
        yield path, *_read_xmp(path)
    for path in xmp_paths(photo.parent, photo.stem):
        data, xmp = _read_xmp(path)
        owner = xmp.get("photoshop:SidecarForExtension", "crs:RawFileName").rpartition(".")[2]
        if not owner or usual_suffix(f".{owner}") == usual_suffix(photo.suffix):
            yield path, data, xmp


def xmp_paths(folder: Path, *bases: str) -> list[Path]:
    """The first that exists, since on macOS and Windows all of these spellings lead to one file."""
    names = (name + suffix for base in bases for name in spellings(base) for suffix in (".xmp", ".XMP"))
    # Path.is_file raises when the suffix makes the name too long.
    return [folder / name for name in names if os.path.isfile(os.path.join(folder, name))][:1]  # noqa: PTH113, PTH118


def parse_json_sidecar(data: bytes, photo_name: str, candidate: takeout.Candidate) -> Metadata | None:
    """None where the file is about something else."""
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError("bad_sidecar", f"the JSON cannot be read: {error}") from None
    records = [each for each in (document if isinstance(document, list) else [document]) if isinstance(each, dict)]
    for record in records:
        if takeout.is_takeout(record):
            return takeout.parse_takeout(record) if candidate.fits(record) else None
        if flickr.is_flickr(record):
            return flickr.parse_flickr(record)
        if _is_exiftools(record, photo_name, is_named_after_it=len(records) == 1 and not candidate.title_suffix):
            return parse_exiftool(record)
    return None


def _is_exiftools(record: dict[str, Any], photo_name: str, is_named_after_it: bool) -> bool:
    source = PureWindowsPath(str(record.get("SourceFile", ""))).name
    has_groups = any(key.startswith(("EXIF:", "XMP:")) for key in record)
    if not source:
        return has_groups
    # A photo and its sidecar may have been renamed together.
    return is_named_after_it or source.lower() in spellings(photo_name.lower())


def _read_json_sidecars(photo: Path) -> Metadata:
    candidates = [(photo.parent / each.name, each) for each in takeout.candidates(photo.name, names_in(photo.parent))]
    candidates += [(path, takeout.Candidate(path.name)) for path in flickr.record_paths(photo)]
    for path, candidate in candidates:
        try:
            with _blamed_on(path):
                metadata = parse_json_sidecar(_read(path), photo.name, candidate)
        except InputError:
            if path.stem != photo.stem:  # `X.json` beside `X.jpg` may be any program's
                raise
            continue
        # The later candidates may be another photo's, so they do not fill what this one leaves empty.
        if metadata:
            return metadata
    return Metadata()


def _read_xmp(path: Path) -> tuple[bytes, Xmp]:
    with _blamed_on(path):
        data = _read(path)
        # Sync programs leave empty files, which hide nothing.
        return data, parse_xmp(data) if data.strip() else Xmp({}, None)


def _read(path: Path) -> bytes:
    if path.is_file() and path.stat().st_size > MAX_SIDECAR_BYTES:
        raise InputError("bad_sidecar", f"it is larger than the limit of {MAX_SIDECAR_BYTES} bytes")
    return read_file(path)


@contextmanager
def _blamed_on(sidecar: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError("bad_sidecar", f"{sidecar.name}: {error.message}") from None
