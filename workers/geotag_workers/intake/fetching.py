"""Photos by reference, read only below the roots that the operator lists."""

import asyncio
import errno
import os
import re
import stat
import threading
import weakref
from collections import defaultdict
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import SplitResult, unquote, urljoin, urlsplit

from geotag.backoff import backoff_delays
from geotag.errors import InputError, UnavailableError
from geotag.photos.decoding import check_size
from geotag_workers.intake.budget import ByteBudget, Share
from geotag_workers.intake.http_client import HttpClient
from geotag_workers.observability import health
from geotag_workers.settings import Settings, bad_setting

_MAX_REDIRECTS = 5
_CHUNK_BYTES = 2**20
_PASSING_STATUSES = {408, 425, 429}
_REDIRECT_STATUSES = {301, 302, 303, 307, 308}
# Spares the origin and our file descriptors. Waiting for a connection does not count against the deadline.
_CONNECTIONS_AN_ORIGIN = 128
# The deadline is counted in steps, so that a pause of our own process costs a photo one step and no more.
_STEP_S = 0.25
# The size that the source announces, and its content.
_Opened = tuple[int | None, AsyncIterable[bytes]]


def without_secrets(uri: str) -> str:
    """Signatures and passwords travel in the query and before the host."""
    return re.sub(r"(?<=//)[^/]*@", "", re.split(r"[?#]", uri)[0], count=1)


class Fetcher:
    """For code that runs on threads."""

    def __init__(self, settings: Settings) -> None:
        self._fetcher, self._loop = AsyncFetcher(settings), asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        # Or aiohttp would complain on stderr as the command ends.
        weakref.finalize(self, _close, self._fetcher, self._loop)

    @contextmanager
    def fetch(self, uri: str) -> Iterator[bytes]:
        fetching = self._fetcher.fetch(uri)
        data = asyncio.run_coroutine_threadsafe(fetching.__aenter__(), self._loop).result()
        try:
            yield data
        finally:
            asyncio.run_coroutine_threadsafe(fetching.__aexit__(None, None, None), self._loop).result()


def _close(fetcher: "AsyncFetcher", loop: asyncio.AbstractEventLoop) -> None:
    with suppress(TimeoutError):
        asyncio.run_coroutine_threadsafe(fetcher.close(), loop).result(_STEP_S)


class AsyncFetcher:
    def __init__(self, settings: Settings) -> None:
        self._roots = [_root(root) for root in settings.photo_roots]
        # Missing credentials are the operator's to hear of, at the start.
        self._buckets = {r.hostname: _bucket(r) for r in self._roots if r.scheme == "s3"}
        self._deadline_s = settings.fetch_deadline_s
        self._budget = ByteBudget(settings.in_flight_bytes)
        self._connections: defaultdict[Any, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(_CONNECTIONS_AN_ORIGIN)
        )
        self._http = HttpClient()
        self._file_threads = ThreadPoolExecutor(_CONNECTIONS_AN_ORIGIN, "read")

    @asynccontextmanager
    async def fetch(self, uri: str, on_slow: Callable[[], None] = lambda: None) -> AsyncIterator[bytes]:
        """The photo counts against the byte bound until the block ends. `on_slow` is told when its origin lags."""
        attempts = _Attempts(self._connections[_origin(self._allowed(uri))])
        with self._budget.share() as share:
            download, waited_s = asyncio.create_task(self._download(uri, share, attempts, on_slow)), 0.0
            try:
                while not (await asyncio.wait([download], timeout=_STEP_S))[0]:
                    if share.is_waiting:  # for our own memory
                        continue
                    on_slow()
                    waited_s += 0 if attempts.is_queued else _STEP_S
                    if waited_s >= self._deadline_s:
                        reason = f"{without_secrets(uri)} still failed after {self._deadline_s:g} s: {attempts.fault}"
                        raise InputError("fetch_failed", reason)
            finally:
                download.cancel()
                await asyncio.wait([download])
            yield download.result()

    async def close(self) -> None:
        await self._http.close()

    async def _download(self, uri: str, share: Share, attempts: "_Attempts", on_slow: Callable[[], None]) -> bytes:
        """Goes on until it succeeds, meets a final error, or is cancelled."""
        delays = backoff_delays()
        while True:
            try:
                async with attempts.connection(), self._open(uri) as (size, chunks):
                    check_size(size or 0)
                    return b"".join([chunk async for chunk in share.counted(chunks)])
            except UnavailableError as error:
                attempts.fault = error.message
            share.release()
            health.note_waiting("fetch_failed")
            on_slow()
            await asyncio.sleep(next(delays))

    def _open(self, uri: str) -> AbstractAsyncContextManager[_Opened]:
        parts = urlsplit(uri)
        if parts.scheme == "file":
            return self._open_file(Path(unquote(parts.path)))
        return _open_object(self._buckets[parts.hostname], parts) if parts.scheme == "s3" else self._open_http(uri)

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

    @asynccontextmanager
    async def _open_file(self, path: Path) -> AsyncIterator[_Opened]:
        """On threads, since a network's file system may hang."""
        loop = asyncio.get_running_loop()

        def open_file() -> tuple[BinaryIO, int]:
            roots = [Path(unquote(root.path)).resolve() for root in self._roots if root.scheme == "file"]
            real = Path(os.path.realpath(path))
            if not any(real.is_relative_to(root) for root in roots):
                raise _forbidden(str(path))
            file = os.fdopen(_open_without_links(real), "rb")
            return file, os.fstat(file.fileno()).st_size

        async def chunks(file: BinaryIO) -> AsyncIterator[bytes]:
            while chunk := await loop.run_in_executor(self._file_threads, file.read, _CHUNK_BYTES):
                yield chunk

        try:
            file, size = await loop.run_in_executor(self._file_threads, open_file)
            try:
                yield size, chunks(file)
            finally:
                self._file_threads.submit(file.close)
        except (FileNotFoundError, NotADirectoryError):
            raise InputError("not_found", f"{path} does not exist") from None
        except OSError as error:
            if error.errno in (errno.EACCES, errno.EISDIR, errno.ELOOP, errno.ENAMETOOLONG, errno.ENXIO):
                raise InputError("unreadable", f"{path} cannot be read: {error.strerror}") from None
            raise UnavailableError("fetch_failed", str(error.strerror)) from None

    @asynccontextmanager
    async def _open_http(self, uri: str) -> AsyncIterator[_Opened]:
        for _ in range(_MAX_REDIRECTS + 1):
            async with self._http.get(uri) as response:
                if response.status in _REDIRECT_STATUSES and "location" in response.headers:
                    uri = urljoin(uri, response.headers["location"])
                    if self._allowed(uri).scheme not in ("http", "https"):
                        raise _forbidden(without_secrets(uri))
                    continue
                _check_status(response.status, without_secrets(uri))
                yield response.content_length, response.content.iter_any()
                return
        raise InputError("fetch_failed", f"there are more than {_MAX_REDIRECTS} redirects")


class _Attempts:
    """How the tries for one photo stand."""

    def __init__(self, connections: asyncio.Semaphore) -> None:
        self._connections = connections
        self.is_queued, self.fault = True, "it arrives too slowly"

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[None]:
        self.is_queued = True
        async with self._connections:
            self.is_queued = False
            yield


def _bucket(root: SplitResult) -> Any:
    from geotag import s3

    return s3.connect(f"s3://{root.netloc}")


@asynccontextmanager
async def _open_object(bucket: Any, parts: SplitResult) -> AsyncIterator[_Opened]:
    from geotag import s3

    key = unquote(parts.path).removeprefix("/")
    try:
        with s3.reporting(f"s3://{parts.netloc}"):
            result = await bucket.get_async(key)
            yield result.meta["size"], (bytes(chunk) async for chunk in result.stream(_CHUNK_BYTES))
    except FileNotFoundError:
        raise InputError("not_found", f"s3://{parts.netloc}/{key} does not exist") from None
    except s3.ObjectRefusedError as error:  # wrong credentials or a wrong region are no fault of the photo
        raise InputError("unreadable", error.message) from None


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
    return parts


def _origin(parts: SplitResult) -> tuple[str, str, int | None]:
    host = "" if parts.scheme == "file" and parts.hostname == "localhost" else parts.hostname or ""
    return parts.scheme, host, parts.port or {"http": 80, "https": 443}.get(parts.scheme)


def _steps(path: str) -> list[str]:
    return [unquote(step) for step in path.split("/") if step]


def _forbidden(where: str) -> InputError:
    return InputError("forbidden_uri", f"{where} is not below one of the photo roots (GEOTAG_PHOTO_ROOTS)")
