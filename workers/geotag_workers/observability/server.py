"""Each process's port for operators: /metrics, /healthz and /readyz."""

import logging
import socket
import threading
from http import HTTPStatus
from http.server import ThreadingHTTPServer
from typing import Any

from prometheus_client import MetricsHandler

from geotag_workers.observability import health, metrics
from geotag_workers.settings import Settings, bad_setting

logger = logging.getLogger(__name__)


def serve_monitoring(settings: Settings, default_port: int) -> None:
    probes = {"/healthz": lambda: health.stalled_s() < settings.stuck_after_s, "/readyz": health.is_ready}
    metrics.READY.set_function(health.is_ready)
    metrics.STALLED.set_function(health.stalled_s)

    class Handler(MetricsHandler):
        timeout = 10

        def do_GET(self) -> None:
            if probe := probes.get(self.path):
                self.send_response(HTTPStatus.OK if probe() else HTTPStatus.SERVICE_UNAVAILABLE)
                self.end_headers()
            elif self.path.partition("?")[0] == "/metrics":
                super().do_GET()
            else:
                self.send_error(HTTPStatus.NOT_FOUND)

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in settings.metrics_host else socket.AF_INET

        def handle_error(self, *_request: Any) -> None:
            logger.warning("a scrape or a probe broke off")

    port = default_port if settings.metrics_port is None else settings.metrics_port
    try:
        server = Server((settings.metrics_host, port), Handler)
    except OSError as error:
        raise bad_setting("metrics_port", f"cannot listen on {settings.metrics_host}:{port}: {error}") from None
    threading.Thread(target=server.serve_forever, daemon=True).start()
    logger.info("metrics at http://%s:%d/metrics", settings.metrics_host, server.server_port)
