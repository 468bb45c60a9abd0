"""Reaching Kafka. Workers and commands share one way of securing the connection."""

import logging
import ssl
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field
from typing import Any

import kafka
from kafka.errors import KafkaError, KafkaTimeoutError

from geotag.errors import SetupError, UnavailableError
from geotag_workers.settings import Settings, bad_setting
from geotag_workers.streaming.oauth import Tokens, tokens_for
from geotag_workers.streaming.refusals import RefusalLog

_BOOTSTRAP_MS = 10_000
_DELIVERY_MS = 120_000


def tls_context(settings: Settings) -> ssl.SSLContext | None:
    files = settings.kafka_ca_file or settings.kafka_cert_file or settings.kafka_key_file
    if not (settings.kafka_tls or files or (settings.sasl_mechanism and not settings.sasl_plaintext)):
        return None
    try:
        context = ssl.create_default_context(cafile=settings.kafka_ca_file)
        if settings.kafka_cert_file:
            context.load_cert_chain(settings.kafka_cert_file, settings.kafka_key_file)
    except OSError as error:
        raise bad_setting("kafka_ca_file", f"Kafka's TLS files cannot be loaded: {error}") from None
    return context


@dataclass(frozen=True)
class Login:
    mechanism: str
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    tokens: Tokens | None = None


def sasl_login(settings: Settings) -> Login | None:
    mechanism, username, password = settings.sasl_mechanism, settings.sasl_username, settings.sasl_password
    if mechanism == "OAUTHBEARER":
        return Login(mechanism, tokens=tokens_for(settings))
    if settings.sasl_token_file or settings.sasl_token_url:
        raise bad_setting("sasl_mechanism", "a token needs the mechanism OAUTHBEARER")
    if mechanism and username and password:
        return Login(mechanism, username, password.get_secret_value())
    if mechanism or username or password:
        raise bad_setting("sasl_mechanism", "SASL needs a mechanism, a user name and GEOTAG_SASL_PASSWORD")
    return None


def admin(settings: Settings) -> AbstractContextManager[Any]:
    return _client(kafka.KafkaAdminClient, settings)


def producer(settings: Settings) -> AbstractContextManager[Any]:
    return _client(
        kafka.KafkaProducer,
        settings,
        acks="all",
        allow_auto_create_topics=False,
        delivery_timeout_ms=_DELIVERY_MS,
        # In order without idempotence, which would need one more right on the cluster.
        enable_idempotence=False,
        max_in_flight_requests_per_connection=1,
        max_request_size=settings.max_message_bytes,
    )


def reader(settings: Settings) -> AbstractContextManager[Any]:
    """A consumer of no group, which leaves every committed offset alone."""
    return _client(
        kafka.KafkaConsumer,
        settings,
        allow_auto_create_topics=False,
        auto_offset_reset="earliest",
        enable_auto_commit=False,
        isolation_level="read_committed",
        receive_message_max_bytes=2**30,
    )


@contextmanager
def _client(kind: Any, settings: Settings, **options: Any) -> Iterator[Any]:
    refusals, log = RefusalLog(), logging.getLogger("kafka")
    log.handlers, log.propagate = [refusals], False
    context, login = tls_context(settings), sasl_login(settings)
    protocol = ("SASL_" if login else "") + ("SSL" if context else "PLAINTEXT")
    if login and login.tokens:
        login.tokens.token()  # the client would report a failure here as a timeout
    if login:
        options |= {"sasl_mechanism": login.mechanism, "sasl_oauth_token_provider": login.tokens}
        options |= {"sasl_plain_username": login.username, "sasl_plain_password": login.password}
    options |= {"bootstrap_servers": settings.brokers, "bootstrap_timeout_ms": _BOOTSTRAP_MS, "client_id": "geotag"}
    try:
        with closing(kind(security_protocol=protocol, ssl_context=context, **options)) as client:
            yield client
    except KafkaError as error:
        where = f"Kafka at {','.join(settings.brokers)} ({protocol})"
        if refusals.cause:
            raise SetupError("broker_refused", f"{where}: {refusals.cause}") from None
        if error.retriable or isinstance(error, KafkaTimeoutError):
            raise UnavailableError("broker_unavailable", f"{where} does not answer: {error}") from None
        raise SetupError("broker_refused", f"{where}: {error}") from None
