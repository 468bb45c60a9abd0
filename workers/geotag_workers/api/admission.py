"""Taking a photo off a request and working on it, within bounds on bytes, time and the requests that wait."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request

from geotag.errors import InputError, UnavailableError
from geotag.photos.decoding import check_size
from geotag_workers.intake.budget import ByteBudget
from geotag_workers.observability import health
from geotag_workers.settings import Settings

Outcome = TypeVar("Outcome")

MAX_WAITING = 256
_ARRIVE_WITHIN_S = 60
# A sender that is silent for this long has gone, and gives up its place among those that wait.
_SILENCE_S = 10


class Admission:
    def __init__(self, settings: Settings) -> None:
        self._computing = ThreadPoolExecutor(settings.threads, "compute")
        # A request holds only the bytes that it has sent, so one that stalls keeps nobody waiting.
        self._budget = ByteBudget(settings.in_flight_bytes)
        self._requests = 0

    @property
    def is_idle(self) -> bool:
        return not self._requests

    async def work_on(self, request: Request, work: Callable[[bytes], Outcome]) -> Outcome:
        check_size(int(request.headers.get("content-length", 0)))
        if self._requests >= MAX_WAITING:
            raise UnavailableError("busy", f"{MAX_WAITING} requests are waiting already")
        self._requests += 1
        try:
            with self._budget.share() as share:
                photo = await _photo(request, share.counted(_arriving(request)))
                return await asyncio.wrap_future(self._computing.submit(work, photo))
        finally:
            self._requests -= 1
            health.note_progress()


async def _arriving(request: Request) -> AsyncIterator[bytes]:
    """Only the time that we wait for the sender counts."""
    chunks, left_s = request.stream(), float(_ARRIVE_WITHIN_S)
    while True:
        started = time.monotonic()
        try:
            async with asyncio.timeout(min(left_s, _SILENCE_S)):
                chunk = await anext(chunks, None)
        except (TimeoutError, ClientDisconnect):
            reason = f"the photo did not arrive within {_ARRIVE_WITHIN_S} s, or stalled for {_SILENCE_S} s"
            raise InputError("bad_message", reason) from None
        if chunk is None:
            return
        left_s -= time.monotonic() - started
        yield chunk


async def _photo(request: Request, chunks: AsyncGenerator[bytes, None]) -> bytes:
    """The body itself, or a form's one file."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return b"".join([chunk async for chunk in chunks])
    try:
        form = await MultiPartParser(request.headers, chunks, max_files=1, max_fields=0).parse()
    except (MultiPartException, ValueError):
        form = None
    file = next(iter(form.values()), None) if form else None
    if not isinstance(file, UploadFile):
        raise InputError("bad_message", "the form must hold one file and nothing else; options go in the query")
    try:
        return await file.read()
    finally:
        await file.close()
