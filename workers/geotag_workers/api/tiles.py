"""The operator's tile server, the only other host that the page may load from."""

import re

from geotag_workers.settings import bad_setting

# The origin goes into a Content-Security-Policy, and Leaflet fails on a placeholder that it does not know.
_TEMPLATE = re.compile(r"(?P<origin>https?://(\{s\}\.)?[A-Za-z0-9.-]+(:\d+)?)/([^\s{}]|\{[xyzr]\})+")


def tile_origin(tile_url: str) -> str:
    """As a Content-Security-Policy names it."""
    match = _TEMPLATE.fullmatch(tile_url)
    if not (match and all(placeholder in tile_url for placeholder in ("{z}", "{x}", "{y}"))):
        raise bad_setting("tile_url", "it must be like https://HOST/{z}/{x}/{y}.png")
    return match["origin"].replace("{s}", "*")
