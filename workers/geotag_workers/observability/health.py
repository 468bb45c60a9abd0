"""Whether this process is ready, and whether it is alive.

Alive means getting on with the work, having none, or waiting for something that does not answer. A restart would cure
none of those, so an outage restarts nothing.
"""

import logging
import os
import threading
import time
from typing import NoReturn

from geotag.errors import GeotagError
from geotag_workers.observability import metrics

logger = logging.getLogger(__name__)

# Scrapes and probes cost far less than this share of a core.
_COMPUTING = 0.05

_ready = threading.Event()
_last_progress = time.monotonic()


def become_ready() -> None:
    if not _ready.is_set():
        note_progress()
        _ready.set()


def is_ready() -> bool:
    return _ready.is_set()


def note_progress() -> None:
    global _last_progress
    _last_progress = time.monotonic()


def note_waiting(code: str) -> None:
    metrics.WAITS.labels(code).inc()
    note_progress()


def stalled_s() -> float:
    """Loading a large index is no stall, so the count begins once the process is ready."""
    return time.monotonic() - _last_progress if is_ready() else 0


def count_computing_as_progress(every_s: float) -> None:
    """For a process whose single steps, such as a training, may outlast any fixed limit."""

    def watch() -> None:
        while True:
            before = time.process_time()
            time.sleep(every_s)
            if time.process_time() - before > _COMPUTING * every_s:
                note_progress()

    threading.Thread(target=watch, daemon=True).start()


def abort(error: BaseException) -> NoReturn:
    """End the process at once. Nothing unfinished has been acknowledged, so its successor takes that up."""
    is_ours = isinstance(error, GeotagError)
    logger.critical("stopping: %s", error if is_ours else type(error).__name__, exc_info=None if is_ours else error)
    os._exit(2 if is_ours else 1)
