"""Hanging up on a request whose headers never end. uvicorn has no setting for that."""

import asyncio

from uvicorn.protocols.http.h11_impl import H11Protocol

# Headers fit a packet or two, so this is ample on any network.
_HEADERS_WITHIN_S = 10


class HeaderDeadline(H11Protocol):
    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._expect_request()

    def on_response_complete(self) -> None:
        self._expect_request()
        super().on_response_complete()

    def _expect_request(self) -> None:
        previous = self.cycle  # uvicorn begins a new cycle once a request's headers are whole

        def hang_up() -> None:
            if self.cycle is previous:
                self.transport.close()

        if self._deadline:
            self._deadline.cancel()
        self._deadline = self.loop.call_later(_HEADERS_WITHIN_S, hang_up)
