"""The ids of files that came without one. A path as it was typed may name two photos, and a photo has many paths."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from urllib.parse import unquote, urlsplit

import numpy as np

from geotag.index.state import IndexState
from geotag.index.store import Store
from geotag.index.tables import Tables
from geotag.photos.sources import Entry
from geotag.records import Details, Reference


@dataclass(frozen=True)
class _Held:
    details: Details
    rendition_crc: int


class FileIds:
    """What an index holds of some entries' files and ids, and what is added to it from them."""

    def __init__(self, store: Store, entries: Sequence[Entry]) -> None:
        self._by_id: dict[str, _Held] = {}
        self._by_file: dict[Path, str] = {}
        ids = {entry.id for entry in entries}
        names = {name for entry in entries for name in (entry.path.name, entry.path.resolve().name)}
        store.with_latest(partial(self._read, Tables(store), ids, names))

    def _read(self, tables: Tables, ids: set[str], names: set[str], state: IndexState) -> None:
        table = tables.of(state)
        rows = np.flatnonzero(table.is_live)
        for crc, photo in zip(table.rows["rendition_crc"][rows].tolist(), table.details(rows), strict=True):
            if photo.id in ids or ((file := _file_of(photo)) and file.name in names):
                self._note(photo, crc)

    def held(self, entry: Entry, reference: Reference | None = None) -> Details | None:
        """The photo that the entry would update. With `reference`, it is known also where its folder has moved."""
        held, file = self._by_id.get(entry.id), entry.path.resolve()
        is_same_picture = held and reference and held.rendition_crc == zlib.crc32(reference.rendition)
        if held and (
            entry.is_id_given or (is_same_picture and reference and held.details.user == reference.details.user)
        ):
            return held.details
        if not entry.is_id_given and (id := self._by_file.get(file)):
            return self._by_id[id].details
        return None

    def unused_id(self, entry: Entry) -> str:
        """For a new photo: the entry's own id, or its file's URI where another photo has that."""
        id = entry.id
        for number in count(1):
            if id not in self._by_id:
                break
            id = entry.path.resolve().as_uri() + (f"#{number}" if number > 1 else "")
        return id

    def add(self, reference: Reference) -> None:
        self._note(reference.details, zlib.crc32(reference.rendition))

    def _note(self, photo: Details, rendition_crc: int) -> None:
        if (old := self._by_id.get(photo.id)) and (moved := _file_of(old.details)):
            self._by_file.pop(moved.resolve(), None)
        self._by_id[photo.id] = _Held(photo, rendition_crc)
        if file := _file_of(photo):
            self._by_file[file.resolve()] = photo.id


def _file_of(photo: Details) -> Path | None:
    uri = urlsplit(photo.uri or "")
    return Path(unquote(uri.path, errors="surrogateescape")) if uri.scheme == "file" else None
