"""Consuming a topic on Faust, at least once: many messages are worked on, and each goes its own pace.

Faust loses messages when an exception leaves an agent, when a send is not awaited to the broker's answer, when a
serializer fails, and when acknowledgements overtake each other. So there is one agent, on raw bytes, any unexpected
error ends the process, and `offsets` decides what is committed.
"""

import asyncio
import logging
import os
import signal
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Generic, Protocol, TypeVar
from weakref import WeakKeyDictionary

import faust
import faust.auth

from geotag.errors import UnavailableError
from geotag_workers.observability import health, metrics
from geotag_workers.settings import Settings
from geotag_workers.streaming.connection import sasl_login, tls_context
from geotag_workers.streaming.lag import LogEnds
from geotag_workers.streaming.messages import Message
from geotag_workers.streaming.oauth import AsyncTokens
from geotag_workers.streaming.offsets import FAUST_SETTINGS, Assignment, Offsets, Partition, Receipt
from geotag_workers.streaming.pacing import pace_empty_fetches
from geotag_workers.streaming.sending import Sender

logger = logging.getLogger(__name__)
Prepared = TypeVar("Prepared")

# Enough to keep the cores busy while fetches are under way.
_MESSAGES_AT_ONCE = 32
# Bounds the outcomes that wait in memory while the broker or the store does not take them.
_MAX_DELIVERING = 2048
# A partition with this many slow photos is read no further, while the others go on.
_MAX_UNFINISHED = 512
# Bounds the work that is done again after a crash, when one slow photo has held up its partition's commit.
_MAX_UNCOMMITTED = 10_000
_COMMIT_EVERY_S = 1.0
# Sooner after an assignment, since a new group has no place in the topic until it has committed one.
_FIRST_COMMIT_S = 0.1
_MEASURE_EVERY_S = 3.0
_REQUEST_TIMEOUT_S = 40.0
# The whole group waits this long for us in a rebalance. What is unfinished by then is done again.
_HAND_OVER_WITHIN_S = 5.0
# Kubernetes kills a process 30 s after asking it to stop. Most of that goes to the messages in hand,
_FINISH_WITHIN_S = 18.0
# and the rest to committing and leaving the group.
_LEAVE_WITHIN_S = 8.0


class Handler(Protocol[Prepared]):
    """Many messages are in both steps at once, and may finish in any order."""

    async def prepare(self, message: Message, on_slow: Callable[[], None]) -> Prepared:
        """Begun in the messages' order. `on_slow` gives this message's place to another, while it waits for a photo."""

    async def deliver(self, prepared: Prepared, sender: Sender) -> None:
        """Ends when the outcome can no longer be lost."""


def make_app(settings: Settings, group: str) -> Any:
    context, login, credentials = tls_context(settings), sasl_login(settings), None
    if login and login.tokens:
        credentials = faust.auth.OAuthCredentials(oauth_cb=AsyncTokens(login.tokens), ssl_context=context)
    elif login:
        account = {"username": login.username, "password": login.password}
        credentials = faust.SASLCredentials(mechanism=login.mechanism, ssl_context=context, **account)
    return faust.App(
        group,
        broker=[f"kafka://{broker}" for broker in settings.brokers],
        broker_credentials=credentials,
        ssl_context=context,
        broker_client_id="geotag",
        broker_session_timeout=settings.session_timeout_s,
        broker_heartbeat_interval=min(1.0, settings.session_timeout_s / 3),
        broker_request_timeout=max(_REQUEST_TIMEOUT_S, settings.session_timeout_s),
        broker_rebalance_timeout=_REQUEST_TIMEOUT_S - 10,
        producer_acks=-1,
        producer_request_timeout=_REQUEST_TIMEOUT_S,
        key_serializer="raw",
        value_serializer="raw",
        table_standby_replicas=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
        **FAUST_SETTINGS,
    )


def consume(settings: Settings, group: str, topic: str, handler: Handler[Any], also: Sequence[str] = ()) -> None:
    """Runs until SIGTERM or SIGINT, and then finishes what is in hand. `also` names further topics to read."""

    pace_empty_fetches()

    async def run() -> None:
        await _Worker(make_app(settings, group), [topic, *also], handler, settings).run()

    asyncio.run(run())


@dataclass
class _Load:
    """What one assignment has in hand."""

    preparing: int = 0
    """Without those that have turned out slow."""
    held_bytes: int = 0
    delivering: int = 0
    tasks: set[asyncio.Task[None]] = field(default_factory=set)


class _Worker(Generic[Prepared]):
    def __init__(self, app: Any, topics: list[str], handler: Handler[Prepared], settings: Settings) -> None:
        self._app, self._topics, self._handler, self._settings = app, topics, handler, settings
        self._offsets, self._sender = Offsets(app, settings.start_from, self._hand_over), Sender(app)
        self._loads: WeakKeyDictionary[Assignment, _Load] = WeakKeyDictionary()
        self._receipts: WeakKeyDictionary[Any, Receipt] = WeakKeyDictionary()  # by Faust's message
        self._changed, self._stopping = asyncio.Event(), asyncio.Event()
        app.agent(app.topic(*topics), name="work")(self._agent)

    async def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._stopping.set)
        reading = _or_abort(self._read())
        tasks = [_or_abort(work()) for work in (self._run_faust, self._watch_faust, self._commit, self._measure)]
        await self._stopping.wait()
        reading.cancel()
        load = self._load_of(self._offsets.assignment)
        logger.info("stopping; finishing %d messages", len(load.tasks))
        await _finish(load, _FINISH_WITHIN_S)
        for task in tasks:
            task.cancel()
        with suppress(TimeoutError):
            async with asyncio.timeout(_LEAVE_WITHIN_S):
                await self._offsets.commit()
                await self._app.stop()
        logger.info("stopped")
        os._exit(0)  # threads may still be waiting for a shard

    async def _read(self) -> None:
        while True:
            self._changed.clear()
            assignment = self._offsets.assignment
            room = self._room(self._load_of(assignment))
            wanted = [tp for tp, partition in assignment.partitions.items() if _has_room(partition)]
            if assignment.is_revoked or not assignment.partitions:
                await self._admit(await self._offsets.poll([], 1))  # until a poll brings the next assignment
            elif room > 0 and wanted:
                await self._admit(await self._offsets.poll(wanted, room))
            else:
                await self._changed.wait()

    def _room(self, load: _Load) -> int:
        if load.held_bytes >= self._settings.in_flight_bytes or load.delivering >= _MAX_DELIVERING:
            return 0
        return max(_MESSAGES_AT_ONCE, 4 * self._settings.threads) - load.preparing

    async def _admit(self, received: list[tuple[Receipt, Any]]) -> None:
        for receipt, source in received:
            load = self._load_of(receipt.assignment)
            load.preparing += 1
            load.held_bytes += len(source.value or b"")
            self._receipts[source] = receipt
            await self._offsets.hand_to_agent(source)

    async def _agent(self, stream: Any) -> None:
        try:
            async for event in stream.noack().events():
                source, receipt = event.message, self._receipts.pop(event.message)
                if not (receipt.assignment.is_revoked or self._stopping.is_set()):
                    where = source.topic, source.partition, source.offset, receipt.origin.message.timestamp
                    message = Message(source.key, source.value, list(source.headers or []), *where, receipt.origin)
                    tasks = self._load_of(receipt.assignment).tasks
                    tasks.add(task := _or_abort(self._handle(message, receipt)))
                    task.add_done_callback(tasks.discard)
                    del message
                source.value = event.value = None  # Faust keeps its last event, and need not keep the photo
        except Exception as error:
            health.abort(error)

    async def _handle(self, message: Message, receipt: Receipt) -> None:
        load = self._load_of(receipt.assignment)

        @cache  # so that it counts once
        def make_room() -> None:
            load.preparing -= 1
            self._changed.set()

        prepared = await self._handler.prepare(message, make_room)
        load.held_bytes -= len(message.value or b"")
        del message
        make_room()
        self._changed.set()
        load.delivering += 1
        await self._handler.deliver(prepared, self._sender)
        load.delivering -= 1
        receipt.finish()
        health.note_progress()
        self._changed.set()

    async def _hand_over(self, assignment: Assignment) -> None:
        self._changed.set()
        await _finish(self._load_of(assignment), _HAND_OVER_WITHIN_S)

    def _load_of(self, assignment: Assignment) -> _Load:
        return self._loads.setdefault(assignment, _Load())

    async def _run_faust(self) -> None:
        await self._app.start()
        await self._app.wait_until_stopped()
        raise RuntimeError("Faust stopped")

    async def _watch_faust(self) -> None:
        while not self._app.crash_reason:
            await asyncio.sleep(_COMMIT_EVERY_S)
        raise self._app.crash_reason

    async def _commit(self) -> None:
        announced = None
        while True:
            await asyncio.sleep(_COMMIT_EVERY_S if self._offsets.assignment is announced else _FIRST_COMMIT_S)
            await self._offsets.commit()
            if (assignment := self._offsets.assignment) is not announced and assignment.has_started:
                logger.info("ready; reading partitions %s", sorted(tp.partition for tp in assignment.partitions))
                announced = assignment

    async def _measure(self) -> None:
        log_ends = {topic: LogEnds(self._settings, topic) for topic in self._topics}
        while True:
            await asyncio.sleep(min(_MEASURE_EVERY_S, self._settings.stuck_after_s / 4))
            try:
                ends = {topic: await asyncio.to_thread(each.read) for topic, each in log_ends.items()}
            except UnavailableError as error:
                health.note_waiting(error.code)
                continue
            if (assignment := self._offsets.assignment).has_started:
                partitions = assignment.partitions.items()
                lag = sum(
                    max(0, ends[tp.topic].get(tp.partition, 0) - (p.position or 0)) + p.unfinished
                    for tp, p in partitions
                )
                metrics.CONSUMER_LAG.set(lag)
                if not lag:
                    health.note_progress()


def _has_room(partition: Partition) -> bool:
    return partition.unfinished < _MAX_UNFINISHED and len(partition.uncommittable) < _MAX_UNCOMMITTED


async def _finish(load: _Load, within_s: float) -> None:
    """What is unfinished after that goes to the partition's next owner."""
    if load.tasks:
        for task in (await asyncio.wait(load.tasks, timeout=within_s))[1]:
            task.cancel()


def _or_abort(work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    task = asyncio.create_task(work)
    task.add_done_callback(lambda done: not done.cancelled() and (error := done.exception()) and health.abort(error))
    return task
