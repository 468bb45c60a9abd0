"""Photos by reference, read only below the roots that the operator lists."""

import errno
import os
import re
import stat
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, unquote, urljoin, urlsplit

import httpx

from geotag import s3
from geotag.backoff import backoff_delays
from geotag.errors import InputError, SetupError, UnavailableError
from geotag.photos.decoding import check_size
from geotag_workers.observability import health
from geotag_workers.settings import Settings, bad_setting

_MAX_REDIRECTS = 5
_SILENCE_S = 15.0
_CHUNK_BYTES = 2**20
_PASSING_STATUSES = {408, 425, 429}
# The size that the source announces, and its content.
_Opened = tuple[int | None, Iterable[bytes]]


def without_secrets(uri: str) -> str:
    """Signatures and passwords travel in the query and before the host."""
    return re.sub(r"(?<=//)[^/]*@", "", re.split(r"[?#]", uri)[0], count=1)


class Fetcher:
    def __init__(self, settings: Settings) -> None:
        self._roots = [_root(root) for root in settings.photo_roots]
        self._deadline_s = settings.fetch_deadline_s
        self._budget = _Budget(settings.in_flight_bytes)
        self._http = httpx.Client(timeout=_SILENCE_S, headers={"accept-encoding": "identity"})

    @contextmanager
    def fetch(self, uri: str) -> Iterator[bytes]:
        """The photo counts against the byte bound until the block ends."""
        waits, left_s = backoff_delays(), self._deadline_s
        while True:
            with ExitStack() as held:
                started = time.monotonic()
                try:
                    with self._open(uri) as (size, chunks):
                        check_size(size or 0)
                        started += held.enter_context(self._budget.reserve(size))
                        data = _gather(chunks, started + left_s)
                except UnavailableError as error:
                    health.note_waiting("fetch_failed")
                    pause = next(waits)
                    left_s -= time.monotonic() - started + pause
                    if left_s <= 0:
                        reason = f"{without_secrets(uri)} still failed after {self._deadline_s:g} s: {error}"
                        raise InputError("fetch_failed", reason) from None
                else:
                    yield data
                    return
            time.sleep(pause)

    def _open(self, uri: str) -> AbstractContextManager[_Opened]:
        parts = self._allowed(uri)
        if parts.scheme == "file":
            return self._open_file(Path(unquote(parts.path)))
        return _open_object(parts) if parts.scheme == "s3" else self._open_http(uri)

    def _allowed(self, uri: str) -> SplitResult:
        try:
            parts = urlsplit(uri)
            origin, steps = _origin(parts), _steps(parts.path)
        except ValueError:
            raise InputError("bad_message", "the uri is malformed") from None
        # Servers differ in how often they decode a path, and in what they take for a separator.
        loose = unquote(unquote(parts.path)).replace("\\", "/").replace(";", "/").split("/")
        is_plain = ".." not in loose and "@" not in parts.netloc and uri.isprintable() and "\0" not in "".join(steps)
        for root in self._roots if is_plain else []:
            if origin == _origin(root) and steps[: len(_steps(root.path))] == _steps(root.path):
                return parts
        raise _forbidden(without_secrets(uri))

    @contextmanager
    def _open_file(self, path: Path) -> Iterator[_Opened]:
        roots = [Path(unquote(root.path)).resolve() for root in self._roots if root.scheme == "file"]
        try:
            real = Path(os.path.realpath(path))
            if not any(real.is_relative_to(root) for root in roots):
                raise _forbidden(str(path))
            with os.fdopen(_open_without_links(real), "rb") as file:
                yield os.fstat(file.fileno()).st_size, iter(partial(file.read, _CHUNK_BYTES), b"")
        except (FileNotFoundError, NotADirectoryError):
            raise InputError("not_found", f"{path} does not exist") from None
        except OSError as error:
            if error.errno in (errno.EACCES, errno.EISDIR, errno.ELOOP, errno.ENAMETOOLONG, errno.ENXIO):
                raise InputError("unreadable", f"{path} cannot be read: {error.strerror}") from None
            raise UnavailableError("fetch_failed", str(error.strerror)) from None

    @contextmanager
    def _open_http(self, uri: str) -> Iterator[_Opened]:
        try:
            for _ in range(_MAX_REDIRECTS + 1):
                with self._http.stream("GET", uri) as response:
                    if response.has_redirect_location:
                        uri = urljoin(uri, response.headers["location"])
                        if self._allowed(uri).scheme not in ("http", "https"):
                            raise _forbidden(without_secrets(uri))
                        continue
                    _check_status(response.status_code, without_secrets(uri))
                    length = response.headers.get("content-length", "")
                    yield int(length) if length.isdecimal() else None, response.iter_raw()
                    return
        except httpx.HTTPError as error:
            raise UnavailableError("fetch_failed", type(error).__name__) from None  # its text may hold the URL
        except (httpx.InvalidURL, ValueError):
            raise InputError("bad_message", "the uri is malformed") from None
        raise InputError("fetch_failed", f"there are more than {_MAX_REDIRECTS} redirects")


class _Budget:
    def __init__(self, total: int) -> None:
        self._total = self._free = total
        self._changed = threading.Condition()

    @contextmanager
    def reserve(self, size: int | None) -> Iterator[float]:
        """Gives the seconds waited. A photo of unknown size is counted as a quarter of the whole."""
        amount, started = min(self._total // 4 if size is None else size, self._total), time.monotonic()
        with self._changed:
            self._changed.wait_for(lambda: self._free >= amount)
            self._free -= amount
        try:
            yield time.monotonic() - started
        finally:
            with self._changed:
                self._free += amount
                self._changed.notify_all()


@contextmanager
def _open_object(parts: SplitResult) -> Iterator[_Opened]:
    key = unquote(parts.path).removeprefix("/")
    try:
        with s3.reporting(f"s3://{parts.netloc}"):
            result = _bucket(parts.netloc).get(key)
            yield result.meta["size"], map(bytes, result.stream(_CHUNK_BYTES))
    except FileNotFoundError:
        raise InputError("not_found", f"s3://{parts.netloc}/{key} does not exist") from None
    except SetupError as error:
        raise InputError("unreadable", error.message) from None


@cache
def _bucket(name: str) -> Any:
    return s3.connect(f"s3://{name}")


def _open_without_links(real: Path) -> int:
    """Step by step, so that a link put in place after the check is not followed."""
    folder = os.open("/", os.O_RDONLY)
    for step in real.parts[1:-1]:
        try:
            inner = os.open(step, getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
        finally:
            os.close(folder)
        folder = inner
    try:
        file = os.open(real.name or ".", os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    finally:
        os.close(folder)
    if not stat.S_ISREG(os.fstat(file).st_mode):
        os.close(file)
        raise InputError("unreadable", f"{real} is not a regular file")
    return file


def _gather(chunks: Iterable[bytes], deadline: float) -> bytes:
    parts, size = [], 0
    for chunk in chunks:
        parts.append(chunk)
        check_size(size := size + len(chunk))
        if time.monotonic() > deadline:
            raise UnavailableError("fetch_failed", "it arrives too slowly")
    return b"".join(parts)


def _check_status(status: int, where: str) -> None:
    if status in (404, 410):
        raise InputError("not_found", f"{where} does not exist")
    if status in _PASSING_STATUSES or status >= 500:
        raise UnavailableError("fetch_failed", f"HTTP {status}")
    if status != 200:
        raise InputError("unreadable", f"{where} answers HTTP {status}")


def _root(root: str) -> SplitResult:
    parts = urlsplit(Path(root).as_uri() if root.startswith("/") else root)
    if parts.scheme not in ("file", "s3", "http", "https") or not (parts.scheme == "file" or parts.netloc):
        raise bad_setting("photo_roots", "each must be an absolute folder, or start with file://, s3:// or https://")
    if parts.scheme == "s3":
        _bucket(parts.netloc)  # missing credentials are the operator's to hear of, at start
    return parts


def _origin(parts: SplitResult) -> tuple[str, str, int | None]:
    host = "" if parts.scheme == "file" and parts.hostname == "localhost" else parts.hostname or ""
    return parts.scheme, host, parts.port or {"http": 80, "https": 443}.get(parts.scheme)


def _steps(path: str) -> list[str]:
    return [unquote(step) for step in path.split("/") if step]


def _forbidden(where: str) -> InputError:
    return InputError("forbidden_uri", f"{where} is not below one of the photo roots (GEOTAG_PHOTO_ROOTS)")
