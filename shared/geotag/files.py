"""Our own files: where caches go, and writing so that a crash leaves the whole file or none."""

import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from geotag.errors import SetupError


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "geotag"


def write_atomically(path: Path, data: bytes, *, replace: bool = True) -> None:
    """With `replace` off, raises FileExistsError when another writer was first."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if replace:
            draft.replace(path)
        else:
            path.hardlink_to(draft)
    finally:
        draft.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


@contextmanager
def writing(path: Path | None) -> Iterator[Callable[[bytes], object]]:
    """A user's output, which replaces the old file only when it is complete. With no path, it is thrown away."""
    if path is None:
        yield lambda _: None
        return
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        file = draft.open("wb")
    except OSError as error:
        raise SetupError("bad_setting", f"{path} cannot be written: {error.strerror}") from None
    try:
        with file:
            yield file.write
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
