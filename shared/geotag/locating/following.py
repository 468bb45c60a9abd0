"""The version of an index that is being served, and moving on to the next without a pause."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from geotag.errors import SetupError
from geotag.features.extractor import Device
from geotag.index.manifest import Manifest
from geotag.index.search import Shards
from geotag.index.shard import ShardLoader
from geotag.index.store import Store
from geotag.locating.extractors import AnyExtractor, extractor_of
from geotag.locating.trained import Trained

Connect = Callable[[Manifest], Shards]


@dataclass(frozen=True)
class Snapshot:
    """Never changed, so a photo is answered from one version whatever is published meanwhile."""

    manifest: Manifest
    extractor: AnyExtractor
    trained: Trained
    shards: Shards


class LocalShards:
    def __init__(self, store: Store, count: int | None = None) -> None:
        self._store, self._count = store, count
        self._loaders: list[ShardLoader] = []

    def __call__(self, manifest: Manifest) -> Shards:
        count = self._count or manifest.shards
        if count != len(self._loaders):
            self._loaders = [ShardLoader(self._store, number, count) for number in range(count)]
        return Shards([loader.load(manifest) for loader in self._loaders])


class Follower:
    def __init__(
        self, store: Store, connect: Connect, model: str | None = None, device: Device = "auto", pin: int | None = None
    ) -> None:
        self.store = store
        self.snapshot: Snapshot | None = None
        self._connect, self._model, self._device, self._pin = connect, model, device, pin
        self._loaded_from: Manifest | None = None
        self._lock = threading.Lock()

    def refresh(self) -> bool:
        """Load the latest version, if there is one and it is new."""
        with self._lock:
            if self.store.latest() in (None, self._loaded_from):
                return False
            self.snapshot, self._loaded_from = self.store.with_latest(lambda latest: (self._load(latest), latest))
            return True

    def _load(self, latest: Manifest) -> Snapshot:
        # The latest segments serve a pinned version too, which is how later removals reach it.
        manifest, old = self._pinned(latest), self.snapshot
        same_model = old and old.manifest.model.identity == manifest.model.identity
        extractor = (
            old.extractor if old and same_model else extractor_of(self.store, manifest.model, self._model, self._device)
        )
        same_training = old and old.manifest.training == manifest.training
        trained = old.trained if old and same_training else Trained.read(self.store, manifest)
        return Snapshot(manifest, extractor, trained, self._connect(latest))

    def _pinned(self, latest: Manifest) -> Manifest:
        if self._pin is None:
            return latest
        manifest = self.store.manifest(self._pin)
        if manifest is None:
            kept = f"{min(self.store.versions())} to {latest.version}"
            raise SetupError("no_such_version", f"version {self._pin} is not kept; the index has {kept}")
        is_kept = not manifest.training or manifest.training.path in {training.path for training in latest.trainings}
        if manifest.model.identity != latest.model.identity or not is_kept:
            raise SetupError("no_such_version", f"version {self._pin} is from before the index was rebuilt")
        return manifest
