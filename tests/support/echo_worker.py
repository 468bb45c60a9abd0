"""Copies each upload's key to the results: with our consumer, or with one of the usages of Faust that lose messages.

A value of `crash` raises, `large` makes an output that the broker refuses, and `slow` never finishes.
"""

import asyncio
import json
import logging
import sys
from contextlib import suppress

from geotag_workers.observability import health
from geotag_workers.observability.logs import log_as_json
from geotag_workers.observability.server import serve_monitoring
from geotag_workers.settings import Settings
from geotag_workers.streaming.consuming import consume, make_app
from geotag_workers.streaming.messages import Output

settings = Settings.load()


async def work(value):
    with suppress(ValueError):
        value = json.loads(value) if isinstance(value, bytes) else value
    if value == "crash":
        raise RuntimeError("as asked")
    if value == "slow":
        await asyncio.Event().wait()
    return b"x" * (100_000 if value == "large" else 1)


class Echo:
    async def prepare(self, message):
        return Output(settings.located_topic, message.key, await work(message.value))

    async def deliver(self, prepared, sender):
        return await sender.send([prepared])


async def unsafe(usage):
    app = make_app(settings, settings.group)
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
