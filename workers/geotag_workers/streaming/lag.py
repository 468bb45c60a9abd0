"""How much a worker has not yet fetched. Asked over a connection of its own, since Faust's may be what is stuck."""

import asyncio
from contextlib import ExitStack
from typing import Any

from aiokafka.errors import IllegalStateError
from kafka import TopicPartition

from geotag.errors import UnavailableError
from geotag_workers.settings import Settings
from geotag_workers.streaming.connection import reader

_ANSWER_WITHIN_S = 5


class Backlog:
    def __init__(self, settings: Settings, topic: str) -> None:
        self._settings, self._topic = settings, topic
        self._connection, self._reader = ExitStack(), None

    async def unfetched(self, app: Any) -> int | None:
        """None while the worker does not know where it stands. Raises when the broker does not answer."""
        ends = await asyncio.to_thread(self._ends)
        if not app.consumer.started or app.rebalancing:
            return None
        try:
            async with asyncio.timeout(_ANSWER_WITHIN_S):
                positions = {each.partition: await app.consumer.position(each) for each in app.consumer.assignment()}
        except (TimeoutError, IllegalStateError):  # a rebalance began meanwhile
            return None
        return sum(max(0, ends.get(number, 0) - (position or 0)) for number, position in positions.items())

    def _ends(self) -> dict[int, int]:
        # Only an error that passes through the connection's own block is named, and closes it.
        with self._connection:
            client = self._reader or self._connection.enter_context(reader(self._settings))
            self._reader = None
            partitions = [TopicPartition(self._topic, number) for number in client.partitions_for_topic(self._topic)]
            if not partitions:
                raise UnavailableError("broker_unavailable", f"Kafka names no partition of {self._topic}")
            ends = client.end_offsets(partitions, timeout_ms=1000 * _ANSWER_WITHIN_S)
            self._reader, self._connection = client, self._connection.pop_all()
        return {partition.partition: end for partition, end in ends.items()}
