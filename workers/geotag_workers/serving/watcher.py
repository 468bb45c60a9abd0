"""Keeping a serving process on the index's latest version."""

import logging
from collections.abc import Callable

from geotag.errors import SetupError
from geotag.index.state import IndexState
from geotag_workers.observability import health, metrics
from geotag_workers.serving.cache import RedisCache
from geotag_workers.serving.retries import retry_outages, run_periodically
from geotag_workers.settings import Settings

logger = logging.getLogger(__name__)


def watch_index(refresh: Callable[[], IndexState | None], settings: Settings, redis: RedisCache) -> None:
    """Returns once the present version is loaded. `refresh` loads the latest, and gives the one then in use."""
    complaint, dropped_at = "", 0

    def look() -> IndexState | None:
        nonlocal dropped_at
        if state := refresh():
            metrics.observe_index(state)
            # The writer drops them too, but we may have cached more before we saw its version.
            if state.withdrawn_at > dropped_at and redis.drop_results():
                dropped_at = state.withdrawn_at
            health.become_ready()
        return state

    def look_and_carry_on() -> None:
        nonlocal complaint
        try:
            look()
            complaint = ""
        except SetupError as error:  # a restart would meet the same fault, and serve nothing
            if complaint != error.message:
                logger.error("still serving the previous version: %s", error)
            complaint = error.message

    if retry_outages(look) is None:
        logger.warning("there is no index at %s yet; until there is, photos stay unlocated", settings.index)
    run_periodically(look_and_carry_on, settings.poll_s, redis.notices())
