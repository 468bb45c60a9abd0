"""The threads on which a worker fetches and computes, away from the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from geotag.errors import InputError
from geotag_workers.intake.events import Upload
from geotag_workers.intake.fetching import Fetcher
from geotag_workers.settings import Settings
from geotag_workers.streaming.consuming import MESSAGES_AT_ONCE

Outcome = TypeVar("Outcome")


class PhotoExecutor:
    def __init__(self, settings: Settings) -> None:
        self._fetcher = Fetcher(settings)
        self._fetching = ThreadPoolExecutor(max(MESSAGES_AT_ONCE, 4 * settings.threads), "fetch")
        self._computing = ThreadPoolExecutor(settings.threads, "compute")

    async def run(self, upload: Upload, work: Callable[[bytes], Outcome]) -> Outcome | InputError:
        """Do `work` on the upload's photo. A fault of the photo is returned; any other is raised."""

        def fetch_and_compute(uri: str) -> Outcome:
            with self._fetcher.fetch(uri) as data:
                return self._computing.submit(work, data).result()

        try:
            if upload.uri is None:
                return await asyncio.wrap_future(self._computing.submit(work, upload.data or b""))
            return await asyncio.wrap_future(self._fetching.submit(fetch_and_compute, upload.uri))
        except InputError as error:
            # Without its traceback, whose frames would keep the photo in memory.
            return InputError(error.code, error.message)
