"""Fetching a worker's photos, and computing on them away from the event loop."""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import TypeVar

from geotag.errors import InputError
from geotag_workers.intake.events import Upload
from geotag_workers.intake.fetching import AsyncFetcher
from geotag_workers.settings import Settings

Outcome = TypeVar("Outcome")

# While this many photos wait for a thread, outcomes return to the event loop together, and so do the sends and polls
# that follow. Each of those takes about as much CPU for many messages as for one.
_LONG_BACKLOG = 12
_GATHER_FOR_S = 0.15


class PhotoExecutor:
    def __init__(self, settings: Settings) -> None:
        self._fetcher = AsyncFetcher(settings)
        self._computing = ThreadPoolExecutor(settings.threads, "compute")
        self._threads, self._in_hand = settings.threads, 0
        self._finished: deque[asyncio.Event] = deque()
        self._timer: asyncio.TimerHandle | None = None

    @property
    def backlog(self) -> int:
        """The photos that wait for a thread."""
        return max(0, self._in_hand - len(self._finished) - self._threads)

    async def run(
        self, upload: Upload, work: Callable[[bytes], Outcome], on_slow: Callable[[], None]
    ) -> Outcome | InputError:
        """Do `work` on the upload's photo. A fault of the photo is returned; any other is raised."""
        photo = nullcontext(upload.data or b"") if upload.uri is None else self._fetcher.fetch(upload.uri, on_slow)
        try:
            async with photo as data:
                return await self._compute(work, data)
        except InputError as error:
            # Without its traceback, whose frames would keep the photo in memory.
            return InputError(error.code, error.message)

    async def _compute(self, work: Callable[[bytes], Outcome], data: bytes) -> Outcome:
        loop, returned = asyncio.get_running_loop(), asyncio.Event()

        def finish(_future: object) -> None:
            self._finished.append(returned)
            if self.backlog < _LONG_BACKLOG:
                loop.call_soon_threadsafe(self._return_finished)

        self._in_hand += 1
        self._timer = self._timer or loop.call_later(_GATHER_FOR_S, self._tick)
        (future := self._computing.submit(work, data)).add_done_callback(finish)
        try:
            await returned.wait()
            return future.result()
        finally:
            future.cancel()  # where the message has been given up, and its photo not yet begun
            del future  # its error's traceback leads back here, and the cycle would keep the photo

    def _tick(self) -> None:
        self._return_finished()
        self._timer = asyncio.get_running_loop().call_later(_GATHER_FOR_S, self._tick) if self._in_hand else None

    def _return_finished(self) -> None:
        while self._finished:
            self._finished.popleft().set()
            self._in_hand -= 1
