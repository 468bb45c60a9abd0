"""An index's files in S3. Claiming a version rests on its conditional write (If-None-Match)."""

from collections.abc import Iterable

from geotag import s3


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
