"""The folder that is collected into. Its manifest is also the record from which a stopped run resumes."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from geotag.collecting.commons import File
from geotag.errors import SetupError
from geotag.files import write_atomically
from geotag.limits import MAX_TEXT_LENGTH


class Folder:
    def __init__(self, path: Path) -> None:
        self._path, self.manifest = path, path / "manifest.jsonl"
        with self._blamed():
            text = self.manifest.read_bytes() if self.manifest.exists() else b""
            # A run that was killed may have left half a line, and the user may have deleted photos.
            rows = [json.loads(line) for line in text.split(b"\n")[:-1] if line.strip()]
            self._rows = {row["id"]: row for row in rows if (path / row["path"]).is_file()}
            if (kept := b"".join(map(_line, self._rows.values()))) != text:
                write_atomically(self.manifest, kept)

    def __len__(self) -> int:
        return len(self._rows)

    def __contains__(self, file: File) -> bool:
        return _id(file) in self._rows

    def count_of(self, landmark: str) -> int:
        return sum(row.get("landmark") == landmark for row in self._rows.values())

    def add(self, file: File, photo: bytes, landmark: str | None) -> None:
        """The photo is written first, so that the manifest never names a missing one."""
        row = {
            "id": _id(file),
            "path": f"photos/{file.page_id}.jpg",
            "lat": file.position.lat,
            "lon": file.position.lon,
            "accuracy_m": file.position.accuracy_m,
            "landmark": landmark,
            "title": file.title,
            "tags": file.categories,
            # Marked, so that no user of the operator's own is taken for this uploader.
            "user": f"commons:{file.uploader}"[:MAX_TEXT_LENGTH],
            "private": False,
            "author": file.author,
            "licence": file.licence,
            "licence_url": file.licence_url,
            "page": file.page,
        }
        with self._blamed():
            write_atomically(self._path / str(row["path"]), photo)
            with self.manifest.open("ab") as manifest:
                manifest.write(_line(row))
        self._rows[_id(file)] = row

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SetupError("bad_setting", f"{self._path} cannot be written: {error.strerror}") from None
        except (ValueError, KeyError, TypeError):
            raise SetupError("bad_manifest", f"{self.manifest} is not one that `geotag collect` wrote") from None


def _id(file: File) -> str:
    return f"commons:{file.page_id}"


def _line(row: dict[str, Any]) -> bytes:
    return json.dumps(row).encode() + b"\n"
