"""Finding files by name, where the name on disk may be spelt another way."""

import os
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from unicodedata import normalize

RAW_SUFFIXES = {
    *(".dng", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".sr2", ".srf", ".raf", ".orf", ".ori", ".rw2", ".rwl"),
    *(".pef", ".srw", ".mrw", ".3fr", ".fff", ".iiq", ".erf", ".kdc", ".dcr", ".mef", ".mos"),
}
_JPEG_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif"}
PHOTO_SUFFIXES = {
    *(".mpo", ".insp", ".heic", ".heif", ".hif", ".avif", ".jxl", ".webp", ".png", ".tif", ".tiff", ".gif", ".bmp"),
    *_JPEG_SUFFIXES,
    *RAW_SUFFIXES,
}
_USUAL_SUFFIXES = dict.fromkeys(_JPEG_SUFFIXES, ".jpg") | {".tiff": ".tif", ".heif": ".heic", ".hif": ".heic"}
# A folder's time of change moves in steps, so one that changed this recently may change again unseen.
_CLOCK_STEP_NS = 20_000_000
_listing_once = threading.Event()


def usual_suffix(suffix: str) -> str:
    """`.jpg` for `.JPEG`: programs rename one to the other."""
    return _USUAL_SUFFIXES.get(suffix.lower(), suffix.lower())


def spellings(name: str) -> list[str]:
    """macOS writes ü as u and an accent, where other systems write one letter. Linux holds those to differ."""
    return list(dict.fromkeys([name, normalize("NFC", name), normalize("NFD", name)]))


def on_disk(path: Path) -> Path:
    """The path with each of its parts spelt as it is on disk."""
    if str(path).isascii() or os.path.lexists(path):
        return path
    found = Path()
    for part in path.parts:
        found /= next((name for name in spellings(part) if os.path.lexists(found / name)), part)
    return found if os.path.lexists(found) else path


def names_in(folder: Path) -> frozenset[str]:
    """Kept until the folder changes, since each of its photos asks."""
    try:
        if _listing_once.is_set():
            return _list(folder, 0, 0)
        status = folder.stat()
        is_settled = abs(time.time_ns() - status.st_ctime_ns) > _CLOCK_STEP_NS
        return (_list if is_settled else _list.__wrapped__)(folder, status.st_ino, status.st_ctime_ns)
    except (OSError, ValueError):
        return frozenset()


@contextmanager
def listing_folders_once() -> Iterator[None]:
    """For a command that writes XMP sidecars, each of which would have its whole folder listed again.

    XMP sidecars are looked for by name, so they are still found.
    """
    _listing_once.set()
    try:
        yield
    finally:
        _listing_once.clear()
        _list.cache_clear()


def namesakes(photo: Path) -> list[Path]:
    """The other photos of its stem, such as the JPEG beside a RAW file."""
    names = _photos_by_stem(names_in(photo.parent)).get(photo.stem, ())
    return [photo.parent / name for name in names if name != photo.name]


@lru_cache(64)
def _photos_by_stem(names: frozenset[str]) -> dict[str, list[str]]:
    photos = defaultdict(list)
    for name in names:
        stem, dot, suffix = name.rpartition(".")
        if dot + suffix.lower() in PHOTO_SUFFIXES:
            photos[stem].append(name)
    return photos


@lru_cache(64)
def _list(folder: Path, _inode: int, _changed_ns: int) -> frozenset[str]:
    return frozenset(os.listdir(folder))  # noqa: PTH208 - a Path for each name is slow in a large folder
