"""Waiting out what does not answer, and work that repeats in the background."""

import logging
import os
import random
import threading
import time
from collections.abc import Callable, Iterator
from typing import NoReturn, TypeVar

from geotag.errors import GeotagError, UnavailableError
from geotag_workers import health

logger = logging.getLogger(__name__)
Outcome = TypeVar("Outcome")

_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.1, 2.0


def pauses() -> Iterator[float]:
    """Growing, and uneven so that workers do not all come back at once."""
    pause = _FIRST_PAUSE_S
    while True:
        yield pause * random.uniform(0.5, 1)
        pause = min(2 * pause, _LONGEST_PAUSE_S)


def patiently(work: Callable[[], Outcome]) -> Outcome:
    """Try for as long as it takes. An outage is no fault of the photo in hand."""
    waits, told = pauses(), False
    while True:
        try:
            return work()
        except UnavailableError as error:
            health.note_waiting(error.code)
            if not told:
                logger.warning("waiting: %s", error)
            told = True
        time.sleep(next(waits))


def repeat(work: Callable[[], object], every_s: float, wake: threading.Event | None = None) -> None:
    """Run `work` on a thread of its own, every so often and whenever woken."""
    woken = wake or threading.Event()

    def loop() -> None:
        try:
            while True:
                woken.wait(every_s)
                woken.clear()
                patiently(work)
        except Exception as error:
            abort(error)

    threading.Thread(target=loop, daemon=True).start()


def abort(error: BaseException) -> NoReturn:
    """End the process at once. Nothing unfinished has been acknowledged, so its successor takes that up."""
    is_ours = isinstance(error, GeotagError)
    logger.critical("stopping: %s", error if is_ours else type(error).__name__, exc_info=None if is_ours else error)
    os._exit(2 if is_ours else 1)
