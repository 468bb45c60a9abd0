"""A SOURCE (a photo, a folder or a manifest) as a list of entries."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from geotag.errors import InputError, SetupError
from geotag.limits import MAX_URI_LENGTH
from geotag.photos.decoding import read_file
from geotag.photos.folders import PHOTO_SUFFIXES, on_disk
from geotag.photos.labels import Authorship, Checked, Labels, Latitude, Longitude, Text
from geotag.photos.tables import JSON_SUFFIXES, Row, read_rows

MANIFEST_SUFFIXES = {".csv", ".tsv", ".txt", *JSON_SUFFIXES}
_SIDECAR_SUFFIXES = {".xmp", ".json"}
_THUMBNAIL_FOLDERS = {"@eaDir", "__MACOSX"}


@dataclass(frozen=True, slots=True)
class Entry:
    id: str
    path: Path
    labels: Labels = field(default_factory=Labels)
    error: InputError | None = None
    origin: str = ""
    """The manifest and line that listed it."""
    from_folder: bool = False
    """It was found in a folder, rather than asked for by name."""
    is_id_given: bool = False
    """A manifest's row has an `id`. Otherwise the id is a path."""

    def read(self) -> bytes:
        if self.error:
            raise self.error
        return read_file(self.path)

    def blame(self, error: InputError) -> InputError:
        return InputError(error.code, f"{self.origin}: {error.message}") if self.origin else error


@dataclass(frozen=True, slots=True)
class PassedOver:
    """What a folder holds besides photos and sidecars."""

    id: str
    reason: str


class _Names(Checked):
    path: Annotated[str, Field(max_length=MAX_URI_LENGTH)]
    id: Text | None = None


class _Coordinates(Checked):
    lat: Latitude
    lon: Longitude


def list_source(source: str | Path, *, labeled: bool, passed_over: list[PassedOver] | None = None) -> list[Entry]:
    """Unless `labeled`, what a manifest says of positions is never looked at. `passed_over` is added to."""
    path = Path(source)
    if path.is_dir():
        photos = _walk(path, [] if passed_over is None else passed_over)
        return [Entry(_printable(photo), photo, from_folder=True) for photo in photos]
    if path.suffix.lower() not in MANIFEST_SUFFIXES:
        return [photo_entry(source)]
    rows = list(read_rows(path))
    if labeled:
        refuse_swapped_columns(rows, path)
    return [_entry(path, line, fields, labeled) for line, fields in rows]


def content_id(data: bytes) -> str:
    """The id of a photo that came with none."""
    return hashlib.sha256(data).hexdigest()[:16]


def photo_entry(path: str | os.PathLike[str]) -> Entry:
    return Entry(_printable(path), on_disk(Path(path)))


def _walk(folder: Path, passed_over: list[PassedOver]) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise SetupError("unreadable", f"{error.filename} cannot be listed: {error.strerror}")

    def is_taken(path: Path, is_folder: bool) -> bool:
        if reason := _reason_to_pass_over(path, is_folder):
            passed_over.append(PassedOver(_printable(path), reason))
        return not reason

    for parent, folders, files in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in sorted(folders) if is_taken(Path(parent, name), is_folder=True)]
        paths = (Path(parent, name) for name in sorted(files))
        yield from (p for p in paths if p.suffix.lower() not in _SIDECAR_SUFFIXES and is_taken(p, is_folder=False))


def _reason_to_pass_over(path: Path, is_folder: bool) -> str | None:
    if path.name.startswith("."):
        return "hidden"
    if is_folder:
        return "thumbnail folder" if path.name in _THUMBNAIL_FOLDERS else "linked folder" if path.is_symlink() else None
    return None if path.suffix.lower() in PHOTO_SUFFIXES else _printable(path.suffix.lower()) or "no extension"


def _printable(path: str | os.PathLike[str]) -> str:
    """A file's name may hold bytes that are not UTF-8, and an id may not."""
    return os.fsencode(path).decode(errors="backslashreplace")


def _entry(manifest: Path, line: int, fields: dict[str, Any] | InputError, labeled: bool) -> Entry:
    id, origin = f"{_printable(manifest.name)}:{line}", f"{_printable(manifest)}, line {line}"
    try:
        if isinstance(fields, InputError):
            raise fields
        names = _Names.check(fields, "bad_row")
        id = names.id or names.path
        labels = Labels.check(fields, "bad_row") if labeled else Authorship.check(fields, "bad_row").as_labels()
        path = _listed_path(manifest.parent, Path(names.path.replace("\\", "/")))
        return Entry(id, path, labels, origin=origin, is_id_given=bool(names.id))
    except InputError as error:
        return Entry(id, manifest, error=error, origin=origin)


def _listed_path(folder: Path, listed: Path) -> Path:
    """After `exiftool -csv trip > trip/list.csv`, each path starts with the manifest's own folder."""
    path = on_disk(folder / listed)
    if len(listed.parts) > 1 and not os.path.lexists(path):
        above = folder.absolute().parts
        for depth in range(1, len(listed.parts)):
            if above[-depth:] == listed.parts[:depth]:
                shorter = on_disk(folder.joinpath(*listed.parts[depth:]))
                return shorter if os.path.lexists(shorter) else path
    return path


def refuse_swapped_columns(rows: list[Row], manifest: Path) -> None:
    """One impossible latitude is a typing error. Many, with every longitude fit to be a latitude, are a swap."""
    positions = []
    for _, fields in rows:
        try:
            positions.append(_Coordinates.check(fields, "bad_row"))
        except InputError:
            continue
        if abs(positions[-1].lon) > 90:
            return
    impossible = sum(90 < abs(position.lat) <= 180 for position in positions)
    many = impossible == len(positions) or impossible >= max(2, len(positions) / 20)
    if impossible and many:
        reason = f"{impossible} latitudes lie beyond 90 and no longitude does"
        raise SetupError("bad_manifest", f"{manifest}: the lat and lon columns look swapped: {reason}")
