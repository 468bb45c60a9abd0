"""Sending from a worker, up to the broker's acknowledgement."""

import asyncio
import logging
from collections.abc import Awaitable, Sequence
from dataclasses import replace
from typing import Any

from aiokafka.errors import KafkaError, KafkaTimeoutError, MessageSizeTooLargeError

from geotag.backoff import backoff_delays
from geotag.errors import SetupError
from geotag_workers.observability import health
from geotag_workers.streaming.messages import Output

logger = logging.getLogger(__name__)


class Sender:
    def __init__(self, app: Any) -> None:
        self._app = app

    async def send(self, outputs: Sequence[Output]) -> None:
        """Queues the outputs in order, and ends once the broker has them all."""
        await asyncio.gather(*[self._confirm(output, await self._queue(output)) for output in outputs])

    async def _queue(self, output: Output) -> Awaitable[object]:
        try:
            producer = await self._app.maybe_start_producer()
            answer: Awaitable[object] = await producer.send(
                output.topic, output.key, output.value, partition=None, timestamp=None, headers=output.headers
            )
        except Exception as error:
            # Faust wraps aiokafka's errors. They are dealt with where the broker's answers are.
            answer = failed = asyncio.get_running_loop().create_future()
            failed.set_exception(error.__cause__ if isinstance(error.__cause__, KafkaError) else error)
        return answer

    async def _confirm(self, output: Output, answer: Awaitable[object]) -> None:
        for pause in backoff_delays():
            try:
                await answer
                return
            except MessageSizeTooLargeError as error:
                if output.smaller is None and not output.headers:
                    raise _refused(output, error) from None
                output = replace(output, value=output.smaller or output.value, smaller=None, headers=[])
            except KafkaError as error:
                if not (error.retriable or isinstance(error, KafkaTimeoutError)):
                    raise _refused(output, error) from None
                health.note_waiting("broker_unavailable")
                logger.warning("waiting: Kafka has not taken a message for %s: %r", output.topic, error)
            await asyncio.sleep(pause)
            answer = await self._queue(output)


def _refused(output: Output, error: Exception) -> SetupError:
    return SetupError("broker_refused", f"Kafka refuses our messages for {output.topic}: {error!r}")
