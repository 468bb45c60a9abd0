"""The writer that commands and processes change an index with."""

from collections.abc import Callable

from geotag.index.state import IndexState
from geotag.index.store import Store
from geotag.index.tables import Tables
from geotag.index.writer import IndexWriter
from geotag.models.sharing import SceneReview
from geotag_workers.serving.cache import RedisCache
from geotag_workers.settings import Settings


def open_writer(
    settings: Settings, on_version: Callable[[IndexState], None] = lambda _: None, tables: Tables | None = None
) -> IndexWriter:
    """It settles who may see each photo, announces its versions, and drops cached results after a removal."""
    tables, redis = tables or Tables(Store(settings.index_location)), RedisCache(settings)

    def announce(state: IndexState) -> None:
        on_version(state)
        redis.announce_version()
        if state.withdrawn_at == state.version:
            redis.drop_results()

    return IndexWriter(tables.store, announce, SceneReview(tables))
