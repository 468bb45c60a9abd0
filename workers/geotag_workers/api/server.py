"""The API's process."""

import asyncio
import logging
import os
import signal
import socket

import uvicorn

from geotag_workers.api.admission import Admission
from geotag_workers.api.headers import HeaderDeadline
from geotag_workers.api.routes import make_app
from geotag_workers.observability import health
from geotag_workers.observability.server import serve_monitoring
from geotag_workers.serving.access import listen_address
from geotag_workers.serving.service import LocatingService
from geotag_workers.settings import Settings, bad_setting
from geotag_workers.shards.connecting import make_geotagger

logger = logging.getLogger(__name__)

METRICS_PORT = 9467
_FINISH_WITHIN_S = 20


def run_api(settings: Settings) -> None:
    host, port = listen_address(settings, "api")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise bad_setting("api_listen", f"cannot listen on {settings.api_listen}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # uvicorn finishes its requests, and then passes the signal on to these.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: os._exit(0))
    service, admission = LocatingService(settings, make_geotagger(settings)), Admission(settings)
    serve_monitoring(settings, METRICS_PORT)
    service.watch_index()
    app = make_app(settings, service, admission)
    config = uvicorn.Config(
        app, http=HeaderDeadline, log_config=None, access_log=False, timeout_graceful_shutdown=_FINISH_WITHIN_S
    )

    async def serve() -> None:
        serving = asyncio.create_task(uvicorn.Server(config).serve([listener]))
        logger.info(
            "ready; the page is at http://%s:%d/", f"[{host}]" if ":" in host else host, listener.getsockname()[1]
        )
        while not (await asyncio.wait([serving], timeout=settings.poll_s))[0]:
            if admission.is_idle:
                health.note_progress()
        await serving

    asyncio.run(serve())
