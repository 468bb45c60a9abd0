"""Requests to photos' origins. With dozens under way, each takes httpx 6 ms of CPU, and aiohttp a fifth of that."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx
from yarl import URL

from geotag.errors import InputError, UnavailableError

_SILENCE_S = 15.0
# A redirect to a signed URL may pass aiohttp's own limit.
_MAX_HEADER_BYTES = 2**16


class HttpClient:
    """For one event loop. It follows no redirect, keeps no cookie and unpacks nothing."""

    def __init__(self) -> None:
        self._session: aiohttp.ClientSession | None = None
        self._proxies = {scheme: url if "://" in url else f"http://{url}" for scheme, url in getproxies().items()}

    @asynccontextmanager
    async def get(self, uri: str) -> AsyncIterator[aiohttp.ClientResponse]:
        """Also names what goes wrong while the body is read."""
        self._session = self._session or _new_session()
        malformed = InputError("bad_message", "the uri is malformed")
        try:
            # yarl would rewrite escapes, and so break a signature. httpx only adds those that are missing.
            url = URL(str(httpx.URL(uri)), encoded=True)
            async with self._session.get(url, allow_redirects=False, proxy=self._proxy_for(url)) as response:
                yield response
        except aiohttp.InvalidURL:
            raise malformed from None
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, TimeoutError) as error:
            raise UnavailableError("fetch_failed", type(error).__name__) from None  # its text may hold the URL
        except (httpx.InvalidURL, ValueError):
            raise malformed from None

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    def _proxy_for(self, url: URL) -> str | None:
        """aiohttp's `trust_env` would take a thread for each request, and send the passwords in ~/.netrc."""
        proxy = self._proxies.get(url.scheme) or self._proxies.get("all")
        return None if not proxy or proxy_bypass(url.raw_authority) else proxy


def _new_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=httpx.create_ssl_context()),
        timeout=aiohttp.ClientTimeout(sock_connect=_SILENCE_S, sock_read=_SILENCE_S),
        headers={"accept-encoding": "identity"},
        cookie_jar=aiohttp.DummyCookieJar(),
        auto_decompress=False,
        max_field_size=_MAX_HEADER_BYTES,
    )
