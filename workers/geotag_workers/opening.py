"""The library's objects, as the settings describe them."""

from typing import TYPE_CHECKING

from geotag.index.store import Store
from geotag.locating.following import Connect, Follower, LocalShards
from geotag.locating.geotagger import Geotagger
from geotag.locating.retrieval import Tuning
from geotag_workers.settings import Settings

if TYPE_CHECKING:
    from geotag.locating.training import TrainingOptions


def make_geotagger(settings: Settings) -> Geotagger:
    """It holds no version until it is refreshed."""
    store = Store(settings.index_location)
    connect: Connect = LocalShards(store, settings.shards)
    if settings.shard_addresses:
        from geotag_workers.shards.client import RemoteShards

        connect = RemoteShards(settings)
    index = Follower(store, connect, settings.model, settings.device, settings.index_version)
    given = {name: getattr(settings, f"dvem_{name}") for name in ("a", "b", "delta", "theta")}
    dvem = {name: value for name, value in given.items() if value is not None}
    tuning = Tuning(dvem, settings.dvem_d, settings.shortlist, settings.locations_by_landmark, settings.glance)
    return Geotagger(index, settings.threshold, settings.method, settings.allow_degraded, tuning=tuning)


def training_options(settings: Settings) -> "TrainingOptions":
    from geotag.locating.training import TrainingOptions

    return TrainingOptions(
        settings.landmark_users, settings.mmlc_text, settings.word_model, settings.mmlc_refinement, settings.mmlc_grid
    )
