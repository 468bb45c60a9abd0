"""Waiting out what does not answer, and work that repeats in the background."""

import logging
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from geotag.backoff import backoff_delays
from geotag.errors import UnavailableError
from geotag_workers.observability import health

logger = logging.getLogger(__name__)
Outcome = TypeVar("Outcome")


def retry_outages(work: Callable[[], Outcome]) -> Outcome:
    """Try for as long as it takes. An outage is no fault of the photo in hand."""
    waits, told = backoff_delays(), False
    while True:
        try:
            return work()
        except UnavailableError as error:
            health.note_waiting(error.code)
            if not told:
                logger.warning("waiting: %s", error)
            told = True
        time.sleep(next(waits))


def run_periodically(work: Callable[[], object], every_s: float, wake: threading.Event | None = None) -> None:
    """Run `work` on a thread of its own, every so often and whenever woken."""
    woken = wake or threading.Event()

    def loop() -> None:
        try:
            while True:
                woken.wait(every_s)
                woken.clear()
                retry_outages(work)
        except Exception as error:
            health.abort(error)

    threading.Thread(target=loop, daemon=True).start()
