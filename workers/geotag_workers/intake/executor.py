"""Fetching a worker's photos, and computing on them away from the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import TypeVar

from geotag.errors import InputError
from geotag_workers.intake.events import Upload
from geotag_workers.intake.fetching import AsyncFetcher
from geotag_workers.settings import Settings

Outcome = TypeVar("Outcome")


class PhotoExecutor:
    def __init__(self, settings: Settings) -> None:
        self._fetcher = AsyncFetcher(settings)
        self._computing = ThreadPoolExecutor(settings.threads, "compute")
        self._threads, self._submitted = settings.threads, 0

    @property
    def has_backlog(self) -> bool:
        """Whether a photo waits for a thread."""
        return self._submitted > self._threads

    async def run(
        self, upload: Upload, work: Callable[[bytes], Outcome], on_slow: Callable[[], None]
    ) -> Outcome | InputError:
        """Do `work` on the upload's photo. A fault of the photo is returned; any other is raised."""
        photo = nullcontext(upload.data or b"") if upload.uri is None else self._fetcher.fetch(upload.uri, on_slow)
        try:
            async with photo as data:
                self._submitted += 1
                try:
                    return await asyncio.wrap_future(self._computing.submit(work, data))
                finally:
                    self._submitted -= 1
        except InputError as error:
            # Without its traceback, whose frames would keep the photo in memory.
            return InputError(error.code, error.message)
