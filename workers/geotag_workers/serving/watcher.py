"""Keeping a serving process on the index's latest version."""

import logging
from collections.abc import Callable
from time import monotonic

from geotag.errors import SetupError
from geotag.index.state import IndexState
from geotag.index.store import Store
from geotag_workers.observability import health, metrics
from geotag_workers.serving.cache import RedisCache
from geotag_workers.serving.retries import retry_outages, run_periodically
from geotag_workers.settings import Settings

logger = logging.getLogger(__name__)

# A whole look takes three requests. Between two, we read only the hint, which a writer that crashed has left stale.
_LOOK_EVERY_S = 5.0


def watch_index(refresh: Callable[[], IndexState | None], settings: Settings, redis: RedisCache) -> None:
    """Returns once the present version is loaded. `refresh` loads the latest, and gives the one then in use."""
    store, look_every_s = Store(settings.index_location), min(_LOOK_EVERY_S, settings.stuck_after_s / 4)
    complaint, dropped_at, next_look = "", 0, 0.0
    seen: bytes | None = None

    def look() -> IndexState | None:
        nonlocal dropped_at
        if state := refresh():
            metrics.observe_index(state)
            # The writer drops them too, but we may have cached more before we saw its version.
            if state.withdrawn_at > dropped_at and redis.drop_results():
                dropped_at = state.withdrawn_at
            health.become_ready()
        return state

    def poll() -> None:
        nonlocal complaint, seen, next_look
        hint = seen
        try:
            if (hint := store.hint()) == seen and monotonic() < next_look:
                return
            look()
            complaint = ""
        except SetupError as error:  # a restart would meet the same fault, and serve nothing
            if complaint != error.message:
                logger.error("still serving the previous version: %s", error)
            complaint = error.message
        seen, next_look = hint, monotonic() + look_every_s

    if retry_outages(look) is None:
        logger.warning("there is no index at %s yet; until there is, photos stay unlocated", settings.index)
    run_periodically(poll, settings.poll_s, redis.notices())
