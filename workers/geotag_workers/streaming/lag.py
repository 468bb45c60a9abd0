"""Where each partition ends. Asked over a connection of its own, since Faust's may be what is stuck."""

from contextlib import ExitStack

from kafka import TopicPartition

from geotag.errors import UnavailableError
from geotag_workers.settings import Settings
from geotag_workers.streaming.connection import reader

_ANSWER_WITHIN_S = 5


class LogEnds:
    def __init__(self, settings: Settings, topic: str) -> None:
        self._settings, self._topic = settings, topic
        self._connection, self._reader = ExitStack(), None

    def read(self) -> dict[int, int]:
        """Raises when the broker does not answer."""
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
