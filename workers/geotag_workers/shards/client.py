"""Calling shard processes. A tagger that does so holds none of the index."""

import itertools
import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import grpc
import numpy as np
from google.protobuf.message import Message
from grpc_health.v1 import health_pb2, health_pb2_grpc

from geotag.arrays import Array
from geotag.errors import SetupError, UnavailableError
from geotag.index.layouts import RecordLayout, layout_of
from geotag.index.search import Hits, Query, Shards, ShotsQuery
from geotag.index.state import IndexState
from geotag.records import Features
from geotag_workers.observability import metrics
from geotag_workers.serving.access import bearer, require_shard_tls
from geotag_workers.serving.retries import run_periodically
from geotag_workers.settings import Settings, read_setting_file
from geotag_workers.shards import protocol
from geotag_workers.shards.shard_pb2 import FeaturesRequest, ShotsRequest, Target
from geotag_workers.shards.shard_pb2_grpc import ShardStub

# An address that failed is tried last for this long, so that a hung one does not cost every call its deadline.
_SUSPECT_S = 10.0
_CHECK_EVERY_S = 5.0
# A node that dies closes no connection. Without pings, calls would go to its address for many minutes.
KEEPALIVE_MS = 10_000
_PING_TIMEOUT_MS = 5000
# gRPC balances and retries among the replicas that one name resolves to, and passes over those still loading.
_SERVICE_CONFIG = {
    "loadBalancingConfig": [{"round_robin": {}}],
    "healthCheckConfig": {"serviceName": ""},
    "methodConfig": [
        {
            "name": [{"service": protocol.SERVICE}],
            "retryPolicy": {
                "maxAttempts": 3,
                "initialBackoff": "0.01s",
                "maxBackoff": "0.1s",
                "backoffMultiplier": 2,
                "retryableStatusCodes": ["UNAVAILABLE"],
            },
        }
    ],
}
_CHANNEL_OPTIONS = [
    ("grpc.service_config", json.dumps(_SERVICE_CONFIG)),
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.dns_min_time_between_resolutions_ms", 1000),  # a replaced pod has a new address
    ("grpc.max_receive_message_length", 2**28),
    ("grpc.enable_http_proxy", 0),
    ("grpc.keepalive_time_ms", KEEPALIVE_MS),
    ("grpc.keepalive_timeout_ms", _PING_TIMEOUT_MS),
    ("grpc.http2.ping_timeout_ms", _PING_TIMEOUT_MS),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
]


class RemoteShards:
    def __init__(self, settings: Settings) -> None:
        self._replicas = [
            _Replicas(number, addresses, settings) for number, addresses in enumerate(settings.shard_addresses)
        ]
        self._pool = ThreadPoolExecutor(settings.threads * len(self._replicas), "shard-call")
        for replicas in self._replicas:  # so that a shard's absence shows before a photo needs it
            run_periodically(replicas.check, _CHECK_EVERY_S)

    def __call__(self, latest: IndexState) -> Shards:
        def member(replicas: _Replicas) -> _RemoteShard:
            index, model, shards = latest.uid, latest.model.identity, len(self._replicas)
            target = Target(index=index, model=model, shard=replicas.number, shards=shards, latest=latest.version)
            return _RemoteShard(replicas, target, layout_of(latest.model))

        return Shards([member(replicas) for replicas in self._replicas], self._pool)


class _Replicas:
    """A shard's addresses. A gRPC channel takes one name, so turns among several names are taken here."""

    def __init__(self, number: int, addresses: str, settings: Settings) -> None:
        self.number, self._deadline_s = number, settings.shard_deadline_s
        token = settings.shard_token
        self._metadata = (("authorization", bearer(token)),) if token else ()
        self._channels = {address: _channel(address, settings) for address in map(str.strip, addresses.split("|"))}
        self._stubs = {address: ShardStub(channel) for address, channel in self._channels.items()}
        self._suspect_until = dict.fromkeys(self._channels, 0.0)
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

    def call(self, method: str, request: Message) -> Any:
        addresses, now = list(self._stubs), time.monotonic()
        first, faults = next(self._turns) % len(addresses), []
        for address in sorted(addresses[first:] + addresses[:first], key=lambda at: self._suspect_until[at] > now):
            try:
                answer = getattr(self._stubs[address], method)(
                    request, timeout=self._deadline_s, metadata=self._metadata
                )
            except grpc.RpcError as error:
                metrics.SHARD_CALLS.labels(self.number, "failed").inc()
                if error.code() == grpc.StatusCode.UNAUTHENTICATED:
                    raise SetupError("shard_refused", f"shard {self.number} at {address}: {error.details()}") from None
                self._suspect_until[address] = time.monotonic() + _SUSPECT_S
                faults.append(f"{address}: {error.details()}")
            else:
                metrics.SHARD_CALLS.labels(self.number, "answered").inc()
                return answer
        raise UnavailableError("shard_unavailable", f"shard {self.number} does not answer ({'; '.join(faults)})")


@dataclass(frozen=True)
class _RemoteShard:
    replicas: _Replicas
    target: Target
    layout: RecordLayout

    def search(self, query: Query) -> Hits:
        reply = self.replicas.call("Search", protocol.pack_query(query, self.target))
        return protocol.unpack_hits(reply, self.layout.model.dimension)

    def shots(self, query: ShotsQuery) -> Hits:
        reply = self.replicas.call("Shots", ShotsRequest(target=self.target, **vars(query)))
        return protocol.unpack_hits(reply, self.layout.model.dimension)

    def statistics(self, query: Query) -> Array:
        return np.frombuffer(
            self.replicas.call("Statistics", protocol.pack_query(query, self.target)).statistics, "<f8"
        )

    def features(self, keys: Array, version: int, viewer: str | None) -> list[Features | None]:
        request = FeaturesRequest(target=self.target, version=version, keys=keys.tobytes(), viewer=viewer or "")
        return protocol.unpack_features(self.replicas.call("Features", request), self.layout)


def _channel(address: str, settings: Settings) -> grpc.Channel:
    if settings.shard_ca_file:
        credentials = grpc.ssl_channel_credentials(read_setting_file(settings, "shard_ca_file"))
        return grpc.secure_channel(address, credentials, _CHANNEL_OPTIONS)
    require_shard_tls(settings, address, "shard_ca_file")
    return grpc.insecure_channel(address, _CHANNEL_OPTIONS)
