"""Where was this photo taken? Start with `Geotagger.open(index).locate(photo)`."""

import os
from typing import TYPE_CHECKING

# Both libraries report usage by default, and read these when they are first imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

from geotag.errors import GeotagError

if TYPE_CHECKING:
    from geotag.locating.geotagger import Geotagger

__all__ = ["GeotagError", "Geotagger"]


def __getattr__(name: str) -> object:
    # Imported on demand, so that `geotag --help` does not wait for the numerical libraries.
    if name == "Geotagger":
        from geotag.locating.geotagger import Geotagger

        return Geotagger
    raise AttributeError(f"module 'geotag' has no attribute {name!r}")
