"""Copies each upload's key to the results: with our consumer, or with one of the usages of Faust that lose messages.

A value of `crash` raises, `large` makes an output that the broker refuses, and `slow` never finishes. `outage` holds
up every message until a file named in GEOTAG_INDEX exists, while the Kafka client believes that hours pass.
"""

import asyncio
import json
import logging
import sys
from contextlib import suppress
from pathlib import Path

import faust
from aiokafka.consumer.subscription_state import SubscriptionState

from geotag_workers.observability import health
from geotag_workers.observability.logs import log_as_json
from geotag_workers.observability.server import serve_monitoring
from geotag_workers.settings import Settings
from geotag_workers.streaming.consuming import consume
from geotag_workers.streaming.messages import Output

settings, idle_time = Settings.load(), SubscriptionState.fetcher_idle_time.fget


async def work(value):
    with suppress(ValueError):
        value = json.loads(value) if isinstance(value, bytes) else value
    if value == "crash":
        raise RuntimeError("as asked")
    if value == "slow":
        await asyncio.Event().wait()
    return b"x" * (100_000 if value == "large" else 1)


class Echo:
    async def prepare(self, message, _on_slow):
        if message.value == b'"outage"':
            SubscriptionState.fetcher_idle_time = property(lambda state: 10_000 * idle_time(state))
            while not Path(settings.index).exists():
                await asyncio.sleep(0.05)
        return Output(settings.located_topic, message.key, await work(message.value))

    async def deliver(self, prepared, sender):
        await sender.send([prepared])


async def unsafe(usage):
    plain = {"key_serializer": "raw", "value_serializer": "raw", "topic_disable_leader": True, "web_enabled": False}
    quick = {"broker_commit_interval": 0.3, "stream_recovery_delay": 0, "table_standby_replicas": 0}
    app = faust.App(
        settings.group, broker=f"kafka://{settings.brokers[0]}", topic_allow_declare=False, **plain, **quick
    )
    source = app.topic(settings.uploaded_topic, value_serializer="json" if usage == "json_serializer" else "raw")
    results = app.topic(settings.located_topic)

    @app.agent(source, concurrency=4 if usage == "concurrency" else 1)
    async def echo(stream):
        async for key, value in stream.items():
            acknowledgement = await results.send(key=key, value=await work(value))
            if usage != "unawaited_send":
                await acknowledgement

    await app.start()
    logging.getLogger("geotag").info("ready")
    await asyncio.Event().wait()


log_as_json()
if sys.argv[1] == "ours":
    serve_monitoring(settings, 0)
    health.become_ready()
    consume(settings, settings.group, settings.uploaded_topic, Echo())
asyncio.run(unsafe(sys.argv[1]))
