"""Calling shard processes. A tagger that does so holds none of the index."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import grpc
import numpy as np
from grpc_health.v1 import health_pb2, health_pb2_grpc

from geotag.arrays import Array
from geotag.errors import SetupError, UnavailableError
from geotag.index.manifest import Manifest
from geotag.index.search import Hits, Query, Shards
from geotag.records import AnyElements
from geotag_workers import metrics
from geotag_workers.listening import bearer
from geotag_workers.settings import Settings, read_setting_file
from geotag_workers.shards.protocol import (
    SERVICE,
    Arrays,
    Call,
    pack,
    query_arrays,
    unpack,
    unpack_elements,
    unpack_hits,
)
from geotag_workers.waiting import repeat

# A replica that failed is tried last for this long, so that a hung one does not cost every call its deadline.
_SHUNNED_S = 10.0
_CHECK_EVERY_S = 5.0
_CHANNEL_OPTIONS = [
    ("grpc.lb_policy_name", "round_robin"),  # for a name that resolves to several replicas
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.dns_min_time_between_resolutions_ms", 1000),  # a replaced pod has a new address
    ("grpc.max_receive_message_length", 2**28),
    ("grpc.enable_http_proxy", 0),
]


class RemoteShards:
    def __init__(self, settings: Settings) -> None:
        self._replicas = [
            _Replicas(number, addresses, settings) for number, addresses in enumerate(settings.shard_addresses)
        ]
        self._pool = ThreadPoolExecutor(settings.threads * len(self._replicas), "shard-call")
        for replicas in self._replicas:  # so that a shard's absence shows before a photo needs it
            repeat(replicas.check, _CHECK_EVERY_S)

    def __call__(self, latest: Manifest) -> Shards:
        known = Call(
            index=latest.uid,
            model=latest.model.identity,
            shard=0,
            shards=len(self._replicas),
            latest=latest.version,
            version=0,
        )
        return Shards(
            [_RemoteShard(each, known.model_copy(update={"shard": each.number})) for each in self._replicas], self._pool
        )


class _Replicas:
    def __init__(self, number: int, addresses: str, settings: Settings) -> None:
        self.number, self._deadline_s = number, settings.shard_deadline_s
        token = settings.shard_token
        self._metadata = (("authorization", bearer(token)),) if token else ()
        self._channels = {address: _channel(address, settings) for address in map(str.strip, addresses.split("|"))}
        self._shunned_until = dict.fromkeys(self._channels, 0.0)
        self._turns = itertools.count()
        for outcome in ("answered", "failed"):
            metrics.SHARD_CALLS.labels(number, outcome)

    def check(self) -> None:
        def serves(channel: grpc.Channel) -> bool:
            try:
                answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), self._deadline_s)
            except grpc.RpcError:
                return False
            return bool(answer.status == health_pb2.HealthCheckResponse.SERVING)

        metrics.SHARD_UP.labels(self.number).set(any(map(serves, self._channels.values())))

    def call(self, method: str, call: Call, arrays: Arrays) -> bytes:
        request, addresses, now = pack(call.model_dump(), arrays), list(self._channels), time.monotonic()
        first, faults = next(self._turns) % len(addresses), []
        for address in sorted(addresses[first:] + addresses[:first], key=lambda at: self._shunned_until[at] > now):
            stub: grpc.UnaryUnaryMultiCallable[bytes, bytes] = self._channels[address].unary_unary(
                f"/{SERVICE}/{method}"
            )
            try:
                answer = stub(request, timeout=self._deadline_s, metadata=self._metadata)
            except grpc.RpcError as error:
                metrics.SHARD_CALLS.labels(self.number, "failed").inc()
                if error.code() == grpc.StatusCode.UNAUTHENTICATED:
                    raise SetupError("shard_refused", f"shard {self.number} at {address}: {error.details()}") from None
                self._shunned_until[address] = time.monotonic() + _SHUNNED_S
                faults.append(f"{address}: {error.details()}")
            else:
                metrics.SHARD_CALLS.labels(self.number, "answered").inc()
                return answer
        raise UnavailableError("shard_unavailable", f"shard {self.number} does not answer ({'; '.join(faults)})")


@dataclass(frozen=True)
class _RemoteShard:
    replicas: _Replicas
    known: Call

    def search(self, query: Query) -> Hits:
        return unpack_hits(self._ask("Search", query))

    def statistics(self, query: Query) -> Array:
        return unpack(self._ask("Statistics", query))[1]["statistics"]

    def _ask(self, method: str, query: Query) -> bytes:
        call = self.known.model_copy(update={"version": query.version, "limit": query.limit, "area": query.area})
        return self.replicas.call(method, call, query_arrays(query))

    def elements(self, keys: Array, version: int) -> list[AnyElements | None]:
        call = self.known.model_copy(update={"version": version})
        return unpack_elements(self.replicas.call("Elements", call, {"keys": keys.view(np.uint8)}))


def _channel(address: str, settings: Settings) -> grpc.Channel:
    if settings.shard_ca_file:
        credentials = grpc.ssl_channel_credentials(read_setting_file(settings, "shard_ca_file"))
        return grpc.secure_channel(address, credentials, _CHANNEL_OPTIONS)
    return grpc.insecure_channel(address, _CHANNEL_OPTIONS)
