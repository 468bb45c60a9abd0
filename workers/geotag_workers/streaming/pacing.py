"""Some Kafka-compatible brokers answer an empty fetch at once. aiokafka then asks again at once, and burns a core."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from aiokafka.consumer.fetcher import Fetcher

# An empty fetch costs about 1 ms of CPU, which is worth spending often only while messages keep coming.
_BUSY_PAUSE_S, _IDLE_PAUSE_S = 0.01, 0.05
_IDLE_AFTER_S = 0.5
_fetch = Fetcher._proc_fetch_request
_last_news = 0.0


async def _paced_fetch(*arguments: Any) -> Any:
    global _last_news
    started = time.monotonic()
    if has_news := await _fetch(*arguments):
        _last_news = time.monotonic()
    else:
        pause_s = _BUSY_PAUSE_S if started < _last_news + _IDLE_AFTER_S else _IDLE_PAUSE_S
        with suppress(asyncio.CancelledError):  # as the fetch itself does
            await asyncio.sleep(started + pause_s - time.monotonic())
    return has_news


def pace_empty_fetches() -> None:
    """Changes nothing where the broker holds the fetch until there is data, as Apache Kafka does."""
    Fetcher._proc_fetch_request = _paced_fetch
