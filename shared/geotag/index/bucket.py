"""An index's files in S3. Claiming a version rests on its conditional write (If-None-Match)."""

import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from typing import IO

from geotag import s3
from geotag.errors import UnavailableError

_DOWNLOAD_BYTES = 2**25


class Bucket:
    def __init__(self, url: str) -> None:
        self._url, self._store = url, s3.connect(url)

    def read(self, path: str, span: tuple[int, int] | None = None) -> bytes:
        try:
            with s3.reporting(self._url, path):
                if span is None:
                    return bytes(self._store.get(path).bytes())
                return bytes(self._store.get_range(path, start=span[0], end=span[1]))
        except EOFError:
            return b""

    def open(self, path: str, span: tuple[int, int]) -> IO[bytes]:
        """The copy has no name, so nobody else can open it, and even a crash leaves nothing behind."""
        try:
            with ExitStack() as cleanup:
                file = cleanup.enter_context(tempfile.TemporaryFile())
                for start in range(*span, _DOWNLOAD_BYTES):
                    file.write(self.read(path, (start, min(start + _DOWNLOAD_BYTES, span[1]))))
                file.seek(0)
                cleanup.pop_all()
        except FileNotFoundError:
            raise
        except OSError as error:
            raise UnavailableError("store_unavailable", f"{path} cannot be copied to TMPDIR: {error}") from None
        return file

    def write(self, path: str, data: bytes, *, replace: bool = True) -> None:
        with s3.reporting(self._url, path):
            self._store.put(path, data, mode="overwrite" if replace else "create")

    def list(self, folder: str) -> dict[str, float]:
        with s3.reporting(self._url, folder):
            return {
                file["path"]: file["last_modified"].timestamp() for page in self._store.list(folder) for file in page
            }

    def delete(self, paths: Iterable[str]) -> None:
        if names := [*paths]:
            with s3.reporting(self._url):
                self._store.delete(names)
