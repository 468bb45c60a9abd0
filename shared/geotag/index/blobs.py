"""Where an index's files lie. A write is whole or absent, and a missing file raises FileNotFoundError."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Protocol

from geotag.errors import SetupError, StoreFullError, UnavailableError
from geotag.files import write_atomically


class Blobs(Protocol):
    def read(self, path: str, span: tuple[int, int] | None = None) -> bytes: ...

    def open(self, path: str, span: tuple[int, int]) -> IO[bytes]:
        """A local file that holds the span from its present position on. Once it is closed, no copy is left."""

    def write(self, path: str, data: bytes, *, replace: bool = True) -> None:
        """With `replace` off, raises FileExistsError when another writer was first."""

    def list(self, folder: str) -> dict[str, float]:
        """The files below `folder`, each with the time at which it was written."""

    def delete(self, paths: Iterable[str]) -> None: ...


def open_blobs(location: str | Path) -> Blobs:
    if "://" not in str(location):
        return Folder(Path(location))
    if str(location).startswith("s3://"):
        from geotag.index.bucket import Bucket

        return Bucket(str(location))
    raise SetupError("bad_setting", f"the index must be a folder or s3://bucket/prefix, not {location}")


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root

    def read(self, path: str, span: tuple[int, int] | None = None) -> bytes:
        with self._reporting(), (self._root / path).open("rb") as file:
            if span is None:
                return file.read()
            file.seek(span[0])
            return file.read(span[1] - span[0])

    def open(self, path: str, span: tuple[int, int]) -> IO[bytes]:
        with self._reporting():
            file = (self._root / path).open("rb", buffering=0)
        file.seek(span[0])
        return file

    def write(self, path: str, data: bytes, *, replace: bool = True) -> None:
        with self._reporting():
            write_atomically(self._root / path, data, replace=replace)

    def list(self, folder: str) -> dict[str, float]:
        times = {}
        for parent, _, names in os.walk(self._root / folder):
            for file in (Path(parent, name) for name in names):
                try:
                    times[file.relative_to(self._root).as_posix()] = file.stat().st_mtime
                except FileNotFoundError:
                    continue
        return times

    def delete(self, paths: Iterable[str]) -> None:
        with self._reporting():
            for path in paths:
                (self._root / path).unlink(missing_ok=True)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, FileExistsError):
            raise
        except (PermissionError, NotADirectoryError) as error:
            raise SetupError("bad_store", f"the index at {self._root} cannot be used: {error.strerror}") from None
        except OSError as error:
            kind = StoreFullError if error.errno in (errno.ENOSPC, errno.EDQUOT) else UnavailableError
            raise kind("store_unavailable", f"the index at {self._root}: {error}") from None
