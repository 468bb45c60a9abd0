"""`geotag run shard`: a disposable copy of one share of the index."""

import logging
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import numpy as np
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_health.v1.health import HealthServicer

from geotag.errors import GeotagError
from geotag.index.search import MAX_HITS, ShotsQuery
from geotag.index.shard import Shard, ShardLoader
from geotag.index.state import IndexState
from geotag.index.store import Store
from geotag.models.sharing import reviewed
from geotag.parallel import use_serial_algebra
from geotag_workers.observability import health
from geotag_workers.observability.server import serve_monitoring
from geotag_workers.serving.access import listen_address, require_shard_tls, shows_token
from geotag_workers.serving.cache import RedisCache
from geotag_workers.serving.watcher import watch_index
from geotag_workers.settings import Settings, bad_setting, read_setting_file
from geotag_workers.shards import protocol
from geotag_workers.shards import shard_pb2 as messages
from geotag_workers.shards.client import KEEPALIVE_MS
from geotag_workers.shards.shard_pb2_grpc import ShardServicer, add_ShardServicer_to_server

logger = logging.getLogger(__name__)

METRICS_PORT = 9470
_FINISH_WITHIN_S = 5
# Calls that wait for a new version to load must not keep the health check from its answer.
_SPARE_THREADS = 8
_LOAD_WAIT_S = 0.5
_OPTIONS = [
    ("grpc.so_reuseport", 0),
    # By default, a server hangs up on clients that ping as often as ours do.
    ("grpc.http2.min_ping_interval_without_data_ms", KEEPALIVE_MS // 2),
    ("grpc.keepalive_permit_without_calls", 1),
]


def run_shard(settings: Settings) -> None:
    use_serial_algebra()
    service, checks = ShardService(settings), HealthServicer()
    checks.set("", health_pb2.HealthCheckResponse.NOT_SERVING)
    server = grpc.server(ThreadPoolExecutor(settings.threads + _SPARE_THREADS), options=_OPTIONS)
    add_ShardServicer_to_server(service, server)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    _listen(server, settings)
    serve_monitoring(settings, METRICS_PORT + settings.shard_number)
    health.count_computing_as_progress(settings.stuck_after_s / 4)
    server.start()
    watch_index(service.refresh, settings, RedisCache(settings))
    checks.set("", health_pb2.HealthCheckResponse.SERVING)
    logger.info("ready; serving shard %d at %s", settings.shard_number, settings.shard_listen)
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    stopping.wait()
    checks.enter_graceful_shutdown()
    server.stop(_FINISH_WITHIN_S).wait()


def _listen(server: grpc.Server, settings: Settings) -> None:
    listen_address(settings, "shard")
    try:
        if settings.shard_cert_file or settings.shard_key_file:
            pair = read_setting_file(settings, "shard_key_file"), read_setting_file(settings, "shard_cert_file")
            server.add_secure_port(settings.shard_listen, grpc.ssl_server_credentials([pair]))
        else:
            require_shard_tls(settings, settings.shard_listen, "shard_cert_file")
            server.add_insecure_port(settings.shard_listen)
    except RuntimeError:
        raise bad_setting("shard_listen", f"cannot listen on {settings.shard_listen}") from None


class ShardService(ShardServicer):
    def __init__(self, settings: Settings) -> None:
        self._settings, self._store = settings, Store(settings.index_location)
        self._loader: ShardLoader | None = None
        self._loaded: tuple[IndexState, Shard] | None = None
        self._lock = threading.RLock()

    def refresh(self) -> IndexState | None:
        with self._lock:
            latest = self._store.latest()
            if latest and not (self._loaded and self._loaded[0] == latest):
                self._loaded = self._store.with_latest(self._load)
            health.note_progress()
            return self._loaded[0] if self._loaded else None

    def Search(self, request: messages.SearchRequest, context: grpc.ServicerContext) -> messages.SearchReply:
        with self._serving(request.target, context) as shard:
            return protocol.pack_hits(shard.search(protocol.unpack_query(request, shard.layout.model.dimension)))

    def Statistics(self, request: messages.SearchRequest, context: grpc.ServicerContext) -> messages.StatisticsReply:
        with self._serving(request.target, context) as shard:
            statistics = shard.statistics(protocol.unpack_query(request, shard.layout.model.dimension))
            return messages.StatisticsReply(statistics=statistics.astype("<f8").tobytes())

    def Features(self, request: messages.FeaturesRequest, context: grpc.ServicerContext) -> messages.FeaturesReply:
        with self._serving(request.target, context) as shard:
            keys = np.frombuffer(request.keys, "S16")[: 2 * MAX_HITS]
            return protocol.pack_features(shard.features(keys, request.version, request.viewer), shard.layout)

    def Shots(self, request: messages.ShotsRequest, context: grpc.ServicerContext) -> messages.SearchReply:
        with self._serving(request.target, context) as shard:
            query = ShotsQuery(request.user, request.start_s, request.end_s, request.version)
            return protocol.pack_hits(shard.shots(query))

    def _load(self, state: IndexState) -> tuple[IndexState, Shard]:
        if self._loader is None:
            count = self._settings.shards or state.shards
            if self._settings.shard_number >= count:
                raise bad_setting("shard_number", f"it must be below the number of shards, {count}; see --shards")
            self._loader = ShardLoader(self._store, self._settings.shard_number, count)
        return state, self._loader.load(reviewed(self._store, state))

    @contextmanager
    def _serving(self, target: messages.Target, context: grpc.ServicerContext) -> Iterator[Shard]:
        """Admits a call, and turns its faults into statuses."""
        token, shown = self._settings.shard_token, dict(context.invocation_metadata()).get("authorization", "")
        if token and not shows_token(str(shown), token):
            context.abort(grpc.StatusCode.UNAUTHENTICATED, "the token is missing or wrong")
        try:
            yield self._shard_for(target, context)
        except GeotagError as error:
            context.abort(grpc.StatusCode.UNAVAILABLE, error.message)
        except (LookupError, ValueError):
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, "the call is malformed")

    def _shard_for(self, target: messages.Target, context: grpc.ServicerContext) -> Shard:
        # The caller may have heard of a version before we did.
        if self._loaded and self._loaded[0].version < target.latest and self._lock.acquire(timeout=_LOAD_WAIT_S):
            try:
                self.refresh()
            finally:
                self._lock.release()
        if self._loaded is None or self._loader is None or self._loaded[0].version < target.latest:
            context.abort(grpc.StatusCode.UNAVAILABLE, f"version {target.latest} is not loaded yet")
        state, shard = self._loaded
        ours = state.uid, state.model.identity, self._loader.number, self._loader.count
        if ours != (target.index, target.model, target.shard, target.shards):
            context.abort(
                grpc.StatusCode.FAILED_PRECONDITION, "it serves index {}, model {}, shard {} of {}".format(*ours)
            )
        return shard
