"""The operator's tile server, the only other host that the page may load from."""

import re

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from geotag.errors import SetupError

# The origin goes into a Content-Security-Policy, and Leaflet fails on a placeholder that it does not know.
_TEMPLATE = re.compile(r"(?P<origin>https?://(\{s\}\.)?[A-Za-z0-9.-]+(:\d+)?)/([^\s{}]|\{[xyzr]\})+")


class TileSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="GEOTAG_", env_ignore_empty=True, extra="ignore", frozen=True)

    tile_url: str | None = Field(None, description="Street tiles for the page's map: https://HOST/{z}/{x}/{y}.png.")
    tile_attribution: str = Field("", description="The credit that those tiles require, as plain text.")


def tile_origin(tile_url: str) -> str:
    """As a Content-Security-Policy names it."""
    match = _TEMPLATE.fullmatch(tile_url)
    if not (match and all(placeholder in tile_url for placeholder in ("{z}", "{x}", "{y}"))):
        raise SetupError("bad_setting", "GEOTAG_TILE_URL: it must be like https://HOST/{z}/{x}/{y}.png")
    return match["origin"].replace("{s}", "*")
