"""A Geotagger as the settings describe it."""

from geotag.index.store import Store
from geotag.locating.following import Connect, Follower, LocalShards
from geotag.locating.geotagger import Geotagger
from geotag_workers.settings import Settings


def make_geotagger(settings: Settings) -> Geotagger:
    """It holds no version until it is refreshed."""
    store = Store(settings.index_location)
    connect: Connect = LocalShards(store, settings.shards)
    if settings.shard_addresses:
        from geotag_workers.shards.client import RemoteShards

        connect = RemoteShards(settings)
    index = Follower(store, connect, settings.model, settings.device, settings.index_version)
    return Geotagger(index, settings.threshold, settings.method, settings.allow_degraded)
