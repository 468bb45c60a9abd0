"""Some Kafka-compatible brokers answer an empty fetch at once. aiokafka then asks again at once, and burns a core."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from aiokafka.consumer.fetcher import Fetcher

_MIN_EMPTY_FETCH_S = 0.025
_fetch = Fetcher._proc_fetch_request


async def _paced_fetch(*arguments: Any) -> Any:
    started = time.monotonic()
    if not (has_news := await _fetch(*arguments)):
        with suppress(asyncio.CancelledError):  # as the fetch itself does
            await asyncio.sleep(started + _MIN_EMPTY_FETCH_S - time.monotonic())
    return has_news


def pace_empty_fetches() -> None:
    """Changes nothing where the broker holds the fetch until there is data, as Apache Kafka does."""
    Fetcher._proc_fetch_request = _paced_fetch
