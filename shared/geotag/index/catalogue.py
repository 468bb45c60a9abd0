"""Looking at an index's photos: their renditions, and their rows as one version has them."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from geotag.arrays import Array
from geotag.index.segment import ROW, find_rows, keys_of, lifetimes
from geotag.index.state import IndexState
from geotag.index.store import Store


class Catalogue:
    """Reads each segment's rows once, and none of its features."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._rows: dict[str, Array] = {}

    def rows(self, version: int | None = None) -> Array:
        def gather(latest: IndexState) -> Array:
            return np.concatenate([np.zeros(0, ROW), *(rows[seen] for rows, seen in self._segments(latest, version))])

        return self._store.with_latest(gather)

    def row(self, id: str, version: int | None = None) -> Any | None:
        """None for a photo that has been removed."""

        def look(latest: IndexState) -> Any | None:
            for rows, seen in self._segments(latest, version):
                for row in find_rows(rows["key"], keys_of([id]))[0]:
                    if seen[row]:
                        return rows[row]
            return None

        return self._store.with_latest(look)

    def rendition(self, id: str, version: int | None = None) -> bytes | None:
        with suppress(FileNotFoundError):
            if (row := self.row(id, version)) is not None:
                return self._store.read_rendition(row)
        return None

    def _segments(self, latest: IndexState, version: int | None) -> Iterator[tuple[Array, Array]]:
        known, version = self._rows, version or latest.version
        self._rows = rows = {
            e.name: known[e.name] if e.name in known else self._store.read_rows(e) for e in latest.segments
        }
        for entry in latest.segments:
            since, until = lifetimes(rows[entry.name], entry)
            yield rows[entry.name], (since <= version) & (version < until)
