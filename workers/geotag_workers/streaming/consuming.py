"""Consuming a topic on Faust, at least once: many messages are worked on, and each is acknowledged in its turn.

Faust loses messages when an exception leaves an agent, when a send is not awaited to the broker's answer, when a
serializer fails, and when acknowledgements overtake each other. So there is one agent, on raw bytes, that
acknowledges by hand and in order, and any unexpected error ends the process.
"""

import asyncio
import logging
import os
import signal
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, Generic, Protocol, TypeVar

import faust

from geotag.errors import UnavailableError
from geotag_workers.observability import health, metrics
from geotag_workers.settings import Settings
from geotag_workers.streaming.connection import sasl_login, tls_context
from geotag_workers.streaming.lag import Backlog
from geotag_workers.streaming.messages import Message
from geotag_workers.streaming.pacing import pace_empty_fetches
from geotag_workers.streaming.sending import Sender

logger = logging.getLogger(__name__)
Prepared = TypeVar("Prepared")

# Enough to keep the cores busy while slow fetches are under way.
MESSAGES_AT_ONCE = 32
_QUEUED_IN_FAUST = 4
_MAX_UNACKNOWLEDGED = 2048
_COMMIT_EVERY_S = 1.0
_MEASURE_EVERY_S = 3.0
_REQUEST_TIMEOUT_S = 40.0
# Kubernetes kills a process 30 s after asking it to stop. Most of that goes to the messages in hand,
_FINISH_WITHIN_S = 18.0
# and the rest to committing and leaving the group.
_LEAVE_WITHIN_S = 8.0


class Handler(Protocol[Prepared]):
    async def prepare(self, message: Message) -> Prepared:
        """The slow part, run for many messages at once."""

    async def deliver(self, prepared: Prepared, sender: Sender) -> Awaitable[object]:
        """Called in the messages' order. What it returns completes when the outcome can no longer be lost."""


def make_app(settings: Settings, group: str) -> Any:
    context, login = tls_context(settings), sasl_login(settings)
    return faust.App(
        group,
        broker=[f"kafka://{broker}" for broker in settings.brokers],
        broker_credentials=faust.SASLCredentials(ssl_context=context, **login) if login else None,
        ssl_context=context,
        broker_client_id="geotag",
        broker_commit_interval=_COMMIT_EVERY_S,
        broker_session_timeout=settings.session_timeout_s,
        broker_heartbeat_interval=min(1.0, settings.session_timeout_s / 3),
        broker_request_timeout=max(_REQUEST_TIMEOUT_S, settings.session_timeout_s),
        broker_rebalance_timeout=_REQUEST_TIMEOUT_S - 10,
        broker_max_poll_records=MESSAGES_AT_ONCE,
        consumer_auto_offset_reset=settings.start_from,
        producer_acks=-1,
        producer_request_timeout=_REQUEST_TIMEOUT_S,
        key_serializer="raw",
        value_serializer="raw",
        stream_recovery_delay=0,
        table_standby_replicas=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
    )


def consume(settings: Settings, group: str, topic: str, handler: Handler[Any]) -> None:
    """Runs until SIGTERM or SIGINT, and then finishes what is in hand."""

    pace_empty_fetches()

    async def run() -> None:
        await _Consumer(make_app(settings, group), topic, handler, settings).run()

    asyncio.run(run())


class _Consumer(Generic[Prepared]):
    def __init__(self, app: Any, topic: str, handler: Handler[Prepared], settings: Settings) -> None:
        self._app, self._handler, self._settings = app, handler, settings
        self._preparing: asyncio.Queue[tuple[Any, int, asyncio.Future[Prepared]]] = asyncio.Queue()
        self._delivering: asyncio.Queue[tuple[Any, asyncio.Future[object]]] = asyncio.Queue(_MAX_UNACKNOWLEDGED)
        self._held_messages = self._held_bytes = self._unacknowledged = 0
        self._backlog = Backlog(settings, topic)
        self._progress = asyncio.Condition()
        self._stopping = asyncio.Event()
        self._faust_queue: Any = None
        app.agent(app.topic(topic), name="work")(self._admit)
        app.on_partitions_assigned.connect(self._on_assigned)
        self._take_control_of(app.consumer)

    async def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._stopping.set)
        tasks = [
            _or_abort(work()) for work in (self._start, self._deliver, self._acknowledge, self._watch, self._measure)
        ]
        await self._stopping.wait()
        logger.info("stopping; finishing %d messages", self._unacknowledged)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._until(lambda: not self._unacknowledged), _FINISH_WITHIN_S)
        for task in tasks:
            task.cancel()
        # What is unfinished by now goes to the next worker. Faust would wait for it for ever.
        self._app.conf.stream_wait_empty = False
        with suppress(TimeoutError):
            async with asyncio.timeout(_LEAVE_WITHIN_S):
                await self._app.consumer.commit()
                await self._app.stop()
        logger.info("stopped")
        os._exit(0)  # threads may still be waiting for a shard

    def _take_control_of(self, consumer: Any) -> None:
        forward, acknowledge = consumer.callback, consumer.ack

        # Faust bounds its buffer by count, and sleeps a second whenever that fills. Holding up its fetcher instead
        # keeps the buffer all but empty, and leaves the bound to `_admit`, which counts bytes.
        async def forward_when_wanted(message: Any) -> None:
            await self._until(lambda: not self._stopping.is_set() and self._queued() < _QUEUED_IN_FAUST)
            await forward(message)

        consumer.callback = forward_when_wanted
        # During a rebalance, Faust acknowledges messages that it drops unread. Those were never tracked.
        consumer.ack = lambda message: message.tracked and acknowledge(message)

    def _queued(self) -> int:
        return int(self._faust_queue.qsize()) if self._faust_queue is not None else 0

    async def _start(self) -> None:
        await self._app.start()
        await self._app.wait_until_stopped()
        raise RuntimeError("Faust stopped")

    async def _admit(self, stream: Any) -> None:
        self._faust_queue = stream.channel.queue
        try:
            async for event in stream.noack().events():
                self._unacknowledged += 1
                await self._until(self._has_room)
                source = event.message
                where = source.topic, source.partition, source.offset
                message = Message(source.key, source.value, list(source.headers or []), *where, source.timestamp)
                # Faust keeps the event until it is acknowledged, and need not keep the photo.
                source.value = event.value = None
                size = len(message.value or b"")
                self._held_messages, self._held_bytes = self._held_messages + 1, self._held_bytes + size
                self._preparing.put_nowait((event, size, asyncio.ensure_future(self._handler.prepare(message))))
                del message
                await self._announce()
        except Exception as error:
            health.abort(error)

    def _has_room(self) -> bool:
        most = max(MESSAGES_AT_ONCE, 4 * self._settings.threads)
        return self._held_messages < most and self._held_bytes < self._settings.in_flight_bytes

    async def _deliver(self) -> None:
        sender = Sender(self._app)
        while True:
            event, size, preparing = await self._preparing.get()
            safe = asyncio.ensure_future(await self._handler.deliver(await preparing, sender))
            await self._delivering.put((event, safe))
            self._held_messages, self._held_bytes = self._held_messages - 1, self._held_bytes - size
            await self._announce()

    async def _acknowledge(self) -> None:
        while True:
            event, safe = await self._delivering.get()
            await safe
            event.ack()
            health.note_progress()
            self._unacknowledged -= 1
            await self._announce()

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_COMMIT_EVERY_S)
            if self._app.crash_reason:
                raise self._app.crash_reason
            await self._announce()  # a rebalance empties Faust's buffer without telling us

    async def _measure(self) -> None:
        while True:
            await asyncio.sleep(min(_MEASURE_EVERY_S, self._settings.stuck_after_s / 4))
            try:
                unfetched = await self._backlog.unfetched(self._app)
            except UnavailableError as error:
                health.note_waiting(error.code)
                continue
            if unfetched is not None:
                metrics.CONSUMER_LAG.set(lag := unfetched + self._queued() + self._unacknowledged)
                if not lag:
                    health.note_progress()

    async def _on_assigned(self, _app: Any, assigned: set[Any], **_details: Any) -> None:
        logger.info("ready; reading partitions %s", sorted(partition.partition for partition in assigned))

    async def _until(self, condition: Callable[[], bool]) -> None:
        if not condition():
            async with self._progress:
                await self._progress.wait_for(condition)

    async def _announce(self) -> None:
        async with self._progress:
            self._progress.notify_all()


def _or_abort(work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    task = asyncio.create_task(work)
    task.add_done_callback(lambda done: not done.cancelled() and (error := done.exception()) and health.abort(error))
    return task
