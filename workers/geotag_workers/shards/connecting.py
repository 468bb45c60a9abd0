"""A Geotagger as the settings describe it: on shards in this process, or on shard processes."""

from geotag.index.store import Store
from geotag.locating.gates import QUICK, Gates
from geotag.locating.geotagger import Geotagger
from geotag.locating.retrieval import Tuning
from geotag.locating.snapshots import Connect, IndexReader, LocalShards
from geotag_workers.serving.options import extractor_options
from geotag_workers.settings import Settings


def make_geotagger(settings: Settings) -> Geotagger:
    """It holds no version until it is refreshed."""
    store = Store(settings.index_location)
    connect: Connect = LocalShards(store, settings.shards)
    if settings.shard_addresses:
        from geotag_workers.shards.client import RemoteShards

        connect = RemoteShards(settings)
    index = IndexReader(store, connect, extractor_options(settings), settings.index_version)
    given = {name: getattr(settings, f"dvem_{name}") for name in ("a", "b", "delta", "theta")}
    dvem = {name: value for name, value in given.items() if value is not None}
    tuning = Tuning(
        dvem,
        location_m=settings.dvem_d,
        length=settings.shortlist,
        by_landmark=settings.locations_by_landmark,
        glance=settings.glance,
        witness=settings.witness,
        gates=QUICK if settings.quick else Gates(),
    )
    return Geotagger(index, settings.threshold, settings.method, settings.allow_degraded, tuning=tuning)
