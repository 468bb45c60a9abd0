"""Messages as they come and go, whichever client carries them."""

from dataclasses import dataclass, field

from geotag.index.ordering import Origin

Headers = list[tuple[str, bytes | None]]

_TRACE_HEADERS = (
    "traceparent",
    "tracestate",
    "baggage",
    "b3",
    "x-b3-",
    "uber-trace-id",
    "x-amzn-trace-id",
    "x-request-id",
)
_MAX_TRACE_HEADERS = 16
# W3C's limit on baggage, the longest of them.
_MAX_TRACE_HEADER_BYTES = 8192


@dataclass(frozen=True)
class Message:
    key: bytes | None
    value: bytes | None
    headers: Headers = field(default_factory=list)
    topic: str = ""
    partition: int = 0
    offset: int = 0
    timestamp: float = 0
    origin: Origin | None = None
    """Set where a worker read it."""

    def header(self, name: str) -> str:
        values = (value for key, value in self.headers if key.lower() == name and value)
        return next(values, b"").decode(errors="replace")

    @property
    def trace_headers(self) -> Headers:
        """Bounded, so that they cannot make a result too large for its topic."""
        found = [(name, value) for name, value in self.headers if name.lower().startswith(_TRACE_HEADERS)]
        small = [(name, value) for name, value in found if len(name) + len(value or b"") <= _MAX_TRACE_HEADER_BYTES]
        return small[:_MAX_TRACE_HEADERS]


@dataclass(frozen=True)
class Output:
    topic: str
    key: bytes
    value: bytes
    headers: Headers = field(default_factory=list)
    smaller: bytes | None = None
    """What to send instead if the broker finds the value too large."""
