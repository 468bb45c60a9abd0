"""`geotag run shard`: a disposable, in-memory copy of one share of the index."""

import logging
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_health.v1.health import HealthServicer
from safetensors import SafetensorError

from geotag.errors import GeotagError
from geotag.index.manifest import Manifest
from geotag.index.search import MOST_HITS
from geotag.index.shard import Shard, ShardLoader
from geotag.index.store import Store
from geotag.parallel import use_serial_algebra
from geotag_workers import health
from geotag_workers.following import follow_index
from geotag_workers.listening import listen_address, shows_token
from geotag_workers.monitoring import serve_monitoring
from geotag_workers.redis_link import RedisLink
from geotag_workers.settings import Settings, bad_setting, read_setting_file
from geotag_workers.shards.protocol import SERVICE, Arrays, Call, pack, pack_elements, pack_hits, query_of, unpack

logger = logging.getLogger(__name__)

METRICS_PORT = 9470
_FINISH_WITHIN_S = 5
# Calls that wait for a new version to load must not keep the health check from its answer.
_SPARE_THREADS = 8
_LOAD_WAIT_S = 0.5


def run_shard(settings: Settings) -> None:
    use_serial_algebra()
    service, checks = ShardService(settings), HealthServicer()
    checks.set("", health_pb2.HealthCheckResponse.NOT_SERVING)
    server = grpc.server(ThreadPoolExecutor(settings.threads + _SPARE_THREADS), options=[("grpc.so_reuseport", 0)])
    server.add_generic_rpc_handlers([service.handlers()])
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    _listen(server, settings)
    serve_monitoring(settings, METRICS_PORT + settings.shard_number)
    health.count_computing_as_progress(settings.stuck_after_s / 4)
    server.start()
    follow_index(service.refresh, settings, RedisLink(settings))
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
            server.add_insecure_port(settings.shard_listen)
    except RuntimeError:
        raise bad_setting("shard_listen", f"cannot listen on {settings.shard_listen}") from None


class ShardService:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._store = settings, Store(settings.index_location)
        self._loader: ShardLoader | None = None
        self._loaded: tuple[Manifest, Shard] | None = None
        self._lock = threading.RLock()

    def refresh(self) -> Manifest | None:
        with self._lock:
            latest = self._store.latest()
            if latest and not (self._loaded and self._loaded[0] == latest):
                self._loaded = self._store.with_latest(self._load)
            health.note_progress()
            return self._loaded[0] if self._loaded else None

    def handlers(self) -> grpc.GenericRpcHandler:
        def search(shard: Shard, call: Call, arrays: Arrays) -> bytes:
            return pack_hits(shard.search(query_of(call, arrays, shard.model.dimension)))

        def statistics(shard: Shard, call: Call, arrays: Arrays) -> bytes:
            return pack(None, {"statistics": shard.statistics(query_of(call, arrays, shard.model.dimension))})

        def elements(shard: Shard, call: Call, arrays: Arrays) -> bytes:
            return pack_elements(shard.elements(arrays["keys"].view("S16")[: 2 * MOST_HITS], call.version))

        methods = {"Search": search, "Statistics": statistics, "Elements": elements}
        return grpc.method_handlers_generic_handler(
            SERVICE, {name: self._method(each) for name, each in methods.items()}
        )

    def _load(self, manifest: Manifest) -> tuple[Manifest, Shard]:
        if self._loader is None:
            count = self._settings.shards or manifest.shards
            if self._settings.shard_number >= count:
                raise bad_setting("shard_number", f"it must be below the number of shards, {count}; see --shards")
            self._loader = ShardLoader(self._store, self._settings.shard_number, count)
        return manifest, self._loader.load(manifest)

    def _method(self, answer: Callable[[Shard, Call, Arrays], bytes]) -> "grpc.RpcMethodHandler[bytes, bytes]":
        def handle(request: bytes, context: grpc.ServicerContext) -> bytes:
            token, shown = self._settings.shard_token, dict(context.invocation_metadata()).get("authorization", "")
            if token and not shows_token(str(shown), token):
                context.abort(grpc.StatusCode.UNAUTHENTICATED, "the token is missing or wrong")
            try:
                header, arrays = unpack(request)
                call = Call.model_validate(header)
                return answer(self._shard_for(call, context), call, arrays)
            except GeotagError as error:
                context.abort(grpc.StatusCode.UNAVAILABLE, error.message)
            except (SafetensorError, LookupError, ValueError):
                context.abort(grpc.StatusCode.INVALID_ARGUMENT, "the call is malformed")

        return grpc.unary_unary_rpc_method_handler(handle)

    def _shard_for(self, call: Call, context: grpc.ServicerContext) -> Shard:
        # The caller may have heard of a version before we did.
        if self._loaded and self._loaded[0].version < call.latest and self._lock.acquire(timeout=_LOAD_WAIT_S):
            try:
                self.refresh()
            finally:
                self._lock.release()
        if self._loaded is None or self._loader is None or self._loaded[0].version < call.latest:
            context.abort(grpc.StatusCode.UNAVAILABLE, f"version {call.latest} is not loaded yet")
        manifest, shard = self._loaded
        ours = manifest.uid, manifest.model.identity, self._loader.number, self._loader.count
        if ours != (call.index, call.model, call.shard, call.shards):
            context.abort(
                grpc.StatusCode.FAILED_PRECONDITION, "it serves index {}, model {}, shard {} of {}".format(*ours)
            )
        return shard
