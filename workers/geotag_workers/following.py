"""Keeping a serving process on the index's latest version."""

import logging
from collections.abc import Callable

from geotag.errors import SetupError
from geotag.index.manifest import Manifest
from geotag_workers import health, metrics
from geotag_workers.redis_link import RedisLink
from geotag_workers.settings import Settings
from geotag_workers.waiting import patiently, repeat

logger = logging.getLogger(__name__)


def follow_index(refresh: Callable[[], Manifest | None], settings: Settings, redis: RedisLink) -> None:
    """Returns once the present version is loaded. `refresh` loads the latest, and gives the one then in use."""
    complaint = ""

    def look() -> Manifest | None:
        if manifest := refresh():
            metrics.observe_index(manifest)
            health.become_ready()
        return manifest

    def look_and_carry_on() -> None:
        nonlocal complaint
        try:
            look()
            complaint = ""
        except SetupError as error:  # a restart would meet the same fault, and serve nothing
            if complaint != error.message:
                logger.error("still serving the previous version: %s", error)
            complaint = error.message

    if patiently(look) is None:
        logger.warning("there is no index at %s yet; until there is, photos stay unlocated", settings.index)
    repeat(look_and_carry_on, settings.poll_s, redis.notices())
