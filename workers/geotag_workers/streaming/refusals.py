"""Learning that a broker refused us. kafka-python reports a wrong password or certificate as a timeout."""

import logging
import re
from collections.abc import Callable
from typing import Any

from kafka.net.transport import KafkaSSLTransport, KafkaTCPTransport

_Receive = Callable[[Any], tuple[bytes, Exception | None]]
_CAUSES = re.compile(r"SaslAuthenticationFailed|UnsupportedSaslMechanism|certificate verify failed[^(]*")


class RefusalLog(logging.Handler):
    """The client names the cause only in its log."""

    cause = ""

    def emit(self, record: logging.LogRecord) -> None:
        if found := _CAUSES.search(record.getMessage()):
            self.cause = found[0].strip()


def _data_before_hang_up(receive: _Receive) -> _Receive:
    """A broker hangs up right after refusing, and the client drops what it reads together with a hang-up.

    The next read meets the hang-up again.
    """

    def receive_data_first(transport: Any) -> tuple[bytes, Exception | None]:
        data, error = receive(transport)
        return data, None if data else error

    return receive_data_first


for _transport in (KafkaTCPTransport, KafkaSSLTransport):
    _transport._sock_recv = _data_before_hang_up(_transport._sock_recv)
