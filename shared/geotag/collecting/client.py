"""HTTP by Wikimedia's rules: who we are, one request at a time, a steady rate, and waiting when told to."""

import json
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from importlib.metadata import version
from typing import Any

import httpx

from geotag.errors import InputError, SetupError, UnavailableError
from geotag.photos.decoding import check_size

# Wikimedia allows 200 requests a minute to a client that says how to reach its operator.
_INTERVAL_S = 0.35
# Where an answer does not say how long to wait. It doubles with each attempt.
_FIRST_WAIT_S = 5.0
_ATTEMPTS = 6
# Told to stay away for longer, we stop, and the user can resume later.
_MAX_WAIT_S = 900
# Wikidata ends a query after a minute.
_TIMEOUT_S = 70
# Not 500, which a file that cannot be scaled gives every time.
_PASSING_STATUSES = {408, 429, 502, 503, 504}
# The Action API reports these with status 200.
_PASSING_ERRORS = ("maxlag", "ratelimited", "readonly", "internal_api_error")


class Client:
    def __init__(self, contact: str, note: Callable[[str], None], sleep: Callable[[float], None] = time.sleep) -> None:
        if not (contact.isascii() and contact.isprintable() and ("@" in contact or "://" in contact)):
            raise SetupError("bad_setting", "--contact: Wikimedia asks for your email address or a URL, in ASCII")
        # In the header it is a comment, which a bracket of its own would end.
        comment = contact.strip().translate({ord(mark): f"\\{mark}" for mark in "()\\"})
        agent = f"geotag-collect-bot/{version('geotag-stream')} ({comment}) httpx/{httpx.__version__}"
        self._http = httpx.Client(headers={"user-agent": agent}, timeout=_TIMEOUT_S)
        self._note, self._sleep, self._next_at = note, sleep, 0.0

    def close(self) -> None:
        self._http.close()

    def json(self, url: str, parameters: Mapping[str, Any]) -> dict[str, Any]:
        try:
            document = json.loads(self.get(httpx.URL(url).copy_merge_params(parameters)))
        except (InputError, ValueError, httpx.InvalidURL) as error:
            raise SetupError("wikimedia_refused", f"{url} gives no answer that we can use: {error}") from None
        if not isinstance(document, dict) or "error" in document:
            raise SetupError("wikimedia_refused", f"{url} answers {str(document)[:300]}")
        return document

    def get(self, url: httpx.URL) -> bytes:
        """An answer that waiting cannot cure raises InputError."""
        for attempt in range(1, _ATTEMPTS + 1):
            self._sleep(max(0, self._next_at - time.monotonic()))
            wait_s = _FIRST_WAIT_S * 2 ** (attempt - 1)
            try:
                with self._http.stream("GET", url) as response:
                    fault = response.headers.get("mediawiki-api-error", "")
                    if response.status_code not in _PASSING_STATUSES and not fault.startswith(_PASSING_ERRORS):
                        return _body(response)
                    fault = fault or f"status {response.status_code}"
                    wait_s = retry_after_s(response.headers.get("retry-after", "")) or wait_s
            except httpx.UnsupportedProtocol as error:
                raise InputError("forbidden_uri", str(error)) from None
            except httpx.RequestError as error:
                fault = str(error) or type(error).__name__
            finally:
                self._next_at = time.monotonic() + _INTERVAL_S
            if wait_s > _MAX_WAIT_S or attempt == _ATTEMPTS:
                break
            self._note(f"{url.host}: {fault}; waiting {wait_s:.0f} s")
            self._next_at += wait_s
        advice = f"run the same command in {max(1, round(wait_s / 60))} minutes or later, and it resumes"
        raise UnavailableError("wikimedia_unavailable", f"{url.host}: {fault}; {advice}")


def retry_after_s(header: str) -> float | None:
    """It holds seconds or a date."""
    with suppress(ValueError, OverflowError):
        return (
            float(int(header))
            if header.strip().isdigit()
            else max(0, parsedate_to_datetime(header).timestamp() - time.time())
        )
    return None


def _body(response: httpx.Response) -> bytes:
    if response.status_code in (401, 403):
        raise SetupError("wikimedia_refused", f"{response.url.host} refuses us, with status {response.status_code}")
    if response.status_code != 200:
        raise InputError("not_found", f"status {response.status_code}")
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        check_size(len(body))
    return bytes(body)
