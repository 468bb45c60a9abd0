"""Offsets and commits. This is the only module that reaches into Faust, and tests/workers/test_consuming.py pins it.

Faust's own bookkeeping stalls at gaps in the offsets, commits past unfinished messages, and drops a log that has gone
backwards. So Faust keeps the group, the connections and the agent, and we take these steps:

1. `poll` reads records, and notes each as unfinished before the agent gets it.
2. The worker calls `finish` on each, in any order.
3. `commit` stores each partition's first unfinished offset or, where all are finished, the place where reading stands.
4. A rebalance begins a new `Assignment`, which reads on from the commits. The old one's work no longer counts.
"""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any, TypeVar

from aiokafka import errors
from faust.transport.drivers import aiokafka as driver
from faust.types import TP

from geotag.errors import SetupError
from geotag.index.ordering import LogPosition, Origin

logger = logging.getLogger(__name__)
Outcome = TypeVar("Outcome")

# How soon a partition that had no room is read again.
_POLL_MS = 500
# A broker gets one fetch at a time. While it holds one for empty partitions, a partition with a backlog is not read.
_FETCH_WAIT_MS = 100
# What Faust's app must be given.
FAUST_SETTINGS = {
    "consumer_auto_offset_reset": "none",  # `_fetch` decides
    # A worker with no room does not poll, for as long as an outage lasts. Past this limit it would never rejoin.
    "broker_max_poll_interval": 10 * 365 * 24 * 3600,
    "stream_wait_empty": False,
}


@dataclass(eq=False)
class Receipt:
    """A record that has been read."""

    assignment: "Assignment"
    partition: "Partition"
    origin: Origin
    is_finished: bool = False

    def finish(self) -> None:
        self.is_finished, partition = True, self.partition
        partition.unfinished -= 1
        while partition.uncommittable and partition.uncommittable[0].is_finished:
            partition.done = partition.uncommittable.popleft().origin.read


@dataclass
class Partition:
    position: int | None = None
    """The next offset to read. It also passes aborted records and the markers of transactions."""
    uncommittable: deque[Receipt] = field(default_factory=deque)
    """From the first unfinished record on."""
    unfinished: int = 0
    read: LogPosition = field(default_factory=LogPosition)
    done: LogPosition = field(default_factory=LogPosition)
    committed: int | None = None

    @property
    def safe_offset(self) -> int | None:
        return self.uncommittable[0].origin.message.offset if self.uncommittable else self.position


class Assignment:
    """The partitions that we hold between two rebalances."""

    def __init__(self, source: Any = None) -> None:
        self.source, self.is_revoked = source, source is None
        self.partitions = {tp: Partition() for tp in source.tps} if source else {}

    @property
    def has_started(self) -> bool:
        """From then on, a restart misses no message, even with `--start-from latest`."""
        return not self.is_revoked and all(each.committed is not None for each in self.partitions.values())

    def receive(self, tp: Any, record: Any) -> Receipt:
        partition, message = self.partitions[tp], LogPosition(record.offset, (record.timestamp or 0) / 1000)
        partition.read = partition.read.followed_by(message)
        receipt = Receipt(
            self, partition, Origin(f"{tp.topic}/{tp.partition}", message, partition.read, partition.done)
        )
        partition.uncommittable.append(receipt)
        partition.unfinished += 1
        return receipt


class Offsets:
    """Must be made before anything asks the app for its consumer. `on_revoked` may finish work before we commit."""

    def __init__(self, app: Any, start_from: str, on_revoked: Callable[[Assignment], Awaitable[None]]) -> None:
        self.assignment = Assignment()
        self._app, self._start_from, self._on_revoked = app, start_from, on_revoked
        self._committing, self._has_joined = asyncio.Lock(), asyncio.Event()
        app.transport.Consumer = _Consumer
        app.consumer.on_partitions_revoked = self._revoked
        app.consumer.on_partitions_assigned = self._assigned

    async def poll(self, partitions: list[Any], limit: int) -> list[tuple[Receipt, Any]]:
        """Up to `limit` of Faust's messages, from these partitions or, with none named, from all."""
        await self._has_joined.wait()
        source, records, positions, restarted = await self._on_consumer_thread(self._fetch(partitions, limit))
        if source is not self.assignment.source:
            self.assignment.is_revoked, self.assignment = True, Assignment(source)
            await self._app.topics.on_partitions_assigned({TP(*tp) for tp in source.tps})
        assignment, received = self.assignment, []
        if assignment.is_revoked:
            return []
        for tp in assignment.partitions.keys() & restarted:
            assignment.partitions[tp] = Partition()
        for tp, batch in records.items():
            received += [(assignment.receive(tp, r), self._app.consumer._to_message(TP(*tp), r)) for r in batch]
        for tp, position in positions.items():
            assignment.partitions[tp].position = position
        return received

    async def hand_to_agent(self, message: Any) -> None:
        """Faust drops it only if the partitions have been assigned again since it was polled."""
        await self._app.consumer.callback(message)

    async def commit(self) -> None:
        async with self._committing:
            assignment = self.assignment
            partitions = {tp: each for tp, each in assignment.partitions.items() if each.safe_offset != each.committed}
            offsets = {tp: each.safe_offset for tp, each in partitions.items()}
            if not offsets:
                return
            if await self._on_consumer_thread(self._commit(assignment.source, offsets)):
                for tp, partition in partitions.items():
                    partition.committed = offsets[tp]

    async def _revoked(self, _partitions: Any) -> None:
        self.assignment.is_revoked = True
        await self._on_revoked(self.assignment)
        await self.commit()

    async def _assigned(self, _partitions: Any, _generation: int = 0) -> None:
        # Faust would go on to recover tables, of which we have none, and to start its own reading.
        self._app.flow_control.resume()
        self._app.on_rebalance_end()
        self._has_joined.set()

    async def _fetch(self, partitions: list[Any], limit: int) -> tuple[Any, dict[Any, Any], dict[Any, int], set[Any]]:
        """The records and the positions are of one moment and one assignment, since nothing is awaited in between."""
        client, records, restarted = self._client, {}, set()
        try:
            records = await client.getmany(*partitions, timeout_ms=_POLL_MS, max_records=limit)
        except errors.NoOffsetForPartitionError as error:
            await (client.seek_to_end if self._start_from == "latest" else client.seek_to_beginning)(error.args[0])
        except errors.OffsetOutOfRangeError as error:
            # The log was restored, or has expired. Starting at its end would pass over what has arrived since.
            logger.warning("the log no longer holds %s; reading it from its start", error.args[0])
            await client.seek_to_beginning(*(restarted := set(error.args[0])))
        except (errors.TopicAuthorizationFailedError, errors.GroupAuthorizationFailedError) as error:
            raise SetupError("broker_refused", f"Kafka does not let us read: {error!r}") from None
        source = client._subscription.subscription.assignment
        states = {tp: source.state_value(tp) for tp in source.tps}
        return source, records, {tp: at.position for tp, at in states.items() if at.has_valid_position}, restarted

    async def _commit(self, source: Any, offsets: dict[Any, Any]) -> bool:
        """False where the partitions have passed on. The next owner does our uncommitted work again."""
        try:
            if source.active:
                await self._client.commit(offsets)
        except errors.CommitFailedError:
            return False
        except errors.KafkaError as error:
            raise SetupError("broker_refused", f"Kafka refuses our commit: {error!r}") from None
        return bool(source.active)

    @property
    def _client(self) -> Any:
        return self._app.consumer._thread._consumer

    def _on_consumer_thread(self, work: Coroutine[Any, Any, Outcome]) -> Awaitable[Outcome]:
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._app.consumer._thread.thread_loop))


class _ConsumerThread(driver.AIOKafkaConsumerThread):  # type: ignore[misc]
    logger = driver.logger  # or Faust's chatter would pass for ours

    def _create_worker_consumer(self, transport: Any) -> Any:
        client = super()._create_worker_consumer(transport)
        client._isolation_level = "read_committed"  # Faust has no setting for it
        client._fetch_max_wait_ms = _FETCH_WAIT_MS  # nor for this
        return client


class _Consumer(driver.Consumer):  # type: ignore[misc]
    logger = driver.logger

    def _new_consumer_thread(self) -> Any:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    def ack(self, _message: Any) -> bool:
        """Faust acknowledges what it drops. With nothing acknowledged, it commits nothing."""
        return False

    def verify_event_path(self, _now: float, _tp: Any) -> None:
        """It would complain that Faust commits nothing."""
