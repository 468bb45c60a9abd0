"""Tokens for SASL/OAUTHBEARER. The clients ask for one whenever they open a connection."""

import asyncio
import threading
import time
from abc import abstractmethod
from functools import cache
from http import HTTPStatus
from urllib.parse import urlsplit

import httpx
from aiokafka.abc import AbstractTokenProvider as AsyncProvider
from aiokafka.errors import KafkaConnectionError
from kafka.net.sasl.oauth import AbstractTokenProvider

from geotag.errors import SetupError, UnavailableError
from geotag_workers.settings import Settings, bad_setting, read_setting_file

_ANSWER_WITHIN_S = 10
# A token is used for this share of its life, so that a connection never starts with one about to expire.
_USED_SHARE = 0.5


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    @abstractmethod
    def token(self) -> str: ...


class _FileTokens(Tokens):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def token(self) -> str:
        return read_setting_file(self._settings, "sasl_token_file").decode(errors="replace").strip()


class _IssuedTokens(Tokens):
    """OAuth's client credentials grant."""

    def __init__(self, url: str, client: str, secret: str, scope: str | None) -> None:
        self._url, self._account = url, (client, secret)
        self._form = {"grant_type": "client_credentials"} | ({"scope": scope} if scope else {})
        self._token, self._renew_at, self._lock = "", 0.0, threading.Lock()

    def token(self) -> str:
        with self._lock:
            if time.time() >= self._renew_at:
                self._renew()
            return self._token

    def _renew(self) -> None:
        try:
            answer = httpx.post(self._url, data=self._form, auth=self._account, timeout=_ANSWER_WITHIN_S)
        except httpx.HTTPError as error:
            raise UnavailableError("broker_unavailable", f"{self._url} gives no token: {error!r}") from None
        reason = f"{self._url} gives no token: HTTP {answer.status_code}"
        if answer.is_server_error or answer.status_code == HTTPStatus.TOO_MANY_REQUESTS:
            raise UnavailableError("broker_unavailable", reason)
        try:
            issued = answer.json()
            self._token = issued["access_token"]
            self._renew_at = time.time() + _USED_SHARE * float(issued.get("expires_in", 0))
        except (ValueError, LookupError, TypeError):
            raise SetupError("broker_refused", reason) from None


_issued_tokens = cache(_IssuedTokens)


def tokens_for(settings: Settings) -> Tokens:
    url, client, secret = settings.sasl_token_url, settings.sasl_username, settings.sasl_password
    if settings.sasl_token_file and not url:
        return _FileTokens(settings)
    if settings.sasl_token_file or not (url and client and secret):
        reason = "OAUTHBEARER needs either --sasl-token-file, or this with a user name and GEOTAG_SASL_PASSWORD"
        raise bad_setting("sasl_token_url", reason)
    if urlsplit(url).scheme != "https" and not settings.sasl_plaintext:
        raise bad_setting("sasl_token_url", "it must start with https://, unless --sasl-plaintext is set")
    return _issued_tokens(url, client, secret.get_secret_value(), settings.sasl_scope)


class AsyncTokens(AsyncProvider):  # type: ignore[misc]
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens

    async def token(self) -> str:
        try:
            return await asyncio.to_thread(self._tokens.token)
        except UnavailableError as error:
            raise KafkaConnectionError(error.message) from None  # which the client waits out
