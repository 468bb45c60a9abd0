"""Taking a photo off a request and working on it, within bounds on bytes, time and the requests that wait."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request

from geotag.errors import InputError, UnavailableError
from geotag.photos.decoding import check_size
from geotag_workers.observability import health
from geotag_workers.settings import Settings

Outcome = TypeVar("Outcome")

MAX_WAITING = 256
_BODIES_A_THREAD = 4
_ARRIVE_WITHIN_S = 60


class Admission:
    def __init__(self, settings: Settings) -> None:
        self._computing = ThreadPoolExecutor(settings.threads, "compute")
        # The other requests wait with their bodies unread.
        self._turns = asyncio.Semaphore(_BODIES_A_THREAD * settings.threads)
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
            async with self._turns:
                try:
                    photo = await asyncio.wait_for(_photo(request), _ARRIVE_WITHIN_S)
                except (TimeoutError, ClientDisconnect):
                    raise InputError("bad_message", f"the photo did not arrive within {_ARRIVE_WITHIN_S} s") from None
                return await asyncio.wrap_future(self._computing.submit(work, photo))
        finally:
            self._requests -= 1
            health.note_progress()


async def _photo(request: Request) -> bytes:
    """The body itself, or a form's one file."""

    async def chunks() -> AsyncGenerator[bytes, None]:
        size = 0
        async for chunk in request.stream():
            check_size(size := size + len(chunk))
            yield chunk

    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return b"".join([chunk async for chunk in chunks()])
    try:
        form = await MultiPartParser(request.headers, chunks(), max_files=1, max_fields=0).parse()
    except (MultiPartException, ValueError):
        form = None
    file = next(iter(form.values()), None) if form else None
    if not isinstance(file, UploadFile):
        raise InputError("bad_message", "the form must hold one file and nothing else; options go in the query")
    try:
        return await file.read()
    finally:
        await file.close()
