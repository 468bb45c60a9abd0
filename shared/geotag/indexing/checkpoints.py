"""The features that a migration or a rebuild has made so far, so that none is made twice."""

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import IO

import numpy as np

from geotag.arrays import Array
from geotag.index.layouts import layout_of
from geotag.index.store import Store, sha256_of
from geotag.records import FeatureModel

# About a minute of the models' time, which is what an interruption can cost.
_PHOTOS_A_FILE = 256


class Checkpoints:
    """Records by the name of their rendition, which stays when a merge moves a row, and changes with the picture.

    They are read from a local file, and also written to the store for a later run. No version names them there, so the
    sweep that follows a removal erases them.
    """

    def __init__(self, store: Store, model: FeatureModel, scratch: IO[bytes]) -> None:
        self._store, self._prefix = store, f"spares/{model.identity}-"
        self._dtype = np.dtype([("name", "S32"), ("record", layout_of(model).dtype)])
        self._scratch, self._offsets, self._size = scratch.fileno(), dict[bytes, int](), 0
        self.paths = [
            path for path in store.blobs.list("spares") if path.startswith(self._prefix) and path.endswith(".resume")
        ]
        for path in self.paths:
            with suppress(FileNotFoundError):
                if self._path_of(data := store.blobs.read(path)) == path:
                    self._keep(data)

    def __contains__(self, name: bytes) -> bool:
        return name in self._offsets

    def add(self, names: Array, records: Iterable[Array]) -> None:
        batch = []
        for done, (name, record) in enumerate(zip(names, records, strict=True), 1):
            batch.append(name.ljust(self._dtype["name"].itemsize, b"\0") + record.tobytes())
            if len(batch) == _PHOTOS_A_FILE or done == len(names):
                self._keep(data := b"".join(batch))
                self.paths.append(self._path_of(data))
                self._store.blobs.write(self.paths[-1], data)
                batch = []

    def records(self, names: Array) -> Array:
        record, skipped = self._dtype["record"], self._dtype["name"].itemsize
        stored = (os.pread(self._scratch, record.itemsize, self._offsets[name] + skipped) for name in names)
        return np.frombuffer(b"".join(stored), record)

    def _keep(self, data: bytes) -> None:
        os.pwrite(self._scratch, data, self._size)
        for name in np.frombuffer(data, self._dtype)["name"].tolist():
            self._offsets[name] = self._size
            self._size += self._dtype.itemsize

    def _path_of(self, data: bytes) -> str:
        return f"{self._prefix}{sha256_of(data)}.resume"
