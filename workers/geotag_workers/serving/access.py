"""The rule for every port that serves the index: beyond loopback, callers must show a token."""

import hmac
import ipaddress

from pydantic import SecretStr

from geotag_workers.settings import Settings, bad_setting


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def listen_address(settings: Settings, role: str) -> tuple[str, int]:
    host, _, port = getattr(settings, f"{role}_listen").rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16):
        raise bad_setting(f"{role}_listen", "it must be host:port")
    if not (is_loopback(host := host.strip("[]")) or getattr(settings, f"{role}_token")):
        raise bad_setting(f"{role}_token", "listening beyond loopback needs a token")
    return host, int(port)


def require_shard_tls(settings: Settings, address: str, tls_setting: str) -> None:
    """Whoever reads the token on its way can read the index."""
    host = address.removeprefix("dns:///").rpartition(":")[0].strip("[]")
    if settings.shard_token and not (is_loopback(host) or settings.shard_plaintext):
        advice = "set up TLS or, on a network that you trust, set --shard-plaintext"
        raise bad_setting(tls_setting, f"the token would reach {address} in the clear; {advice}")


def bearer(token: SecretStr) -> str:
    # A token read from a file often ends in a newline, which no header can carry.
    return f"Bearer {token.get_secret_value().strip()}"


def shows_token(authorization: str, token: SecretStr) -> bool:
    return hmac.compare_digest(authorization.encode(), bearer(token).encode())
