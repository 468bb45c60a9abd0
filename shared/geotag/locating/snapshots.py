"""The version of an index that is being served, and moving on to the next without a pause."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace

from geotag.errors import SetupError
from geotag.index.search import Shards
from geotag.index.shard import ShardLoader
from geotag.index.state import NEVER, IndexState
from geotag.index.store import Store
from geotag.locating.presets import load_extractor, load_models, preset_of
from geotag.locating.presets.base import AnyExtractor, ExtractorOptions, Preset
from geotag.locating.rendition_vectors import RenditionVectors
from geotag.locating.retrieval import Searcher, Tuning
from geotag.locating.witnessing import FromRendition
from geotag.models.sharing import reviewed
from geotag.models.trained import TrainedModels

Connect = Callable[[IndexState], Shards]


@dataclass(frozen=True)
class Snapshot:
    """Never changed, so a photo is answered from one version whatever is published meanwhile."""

    state: IndexState
    extractor: AnyExtractor
    models: TrainedModels
    shards: Shards
    store: Store
    from_rendition: FromRendition | None = None
    """Where the index lacks the second witness's vectors."""

    @property
    def preset(self) -> Preset:
        return preset_of(self.state.model)

    def searcher(self, tuning: Tuning, viewer: str | None = None) -> Searcher:
        return Searcher(
            self.preset, replace(self.shards, viewer=viewer), self.state.version, self.models, tuning, viewer
        )


class LocalShards:
    def __init__(self, store: Store, count: int | None = None) -> None:
        self._store, self._count = store, count
        self._loaders: list[ShardLoader] = []

    def __call__(self, state: IndexState) -> Shards:
        count = self._count or state.shards
        if count != len(self._loaders):
            self._loaders = [ShardLoader(self._store, number, count) for number in range(count)]
        state = reviewed(self._store, state)
        return Shards([loader.load(state) for loader in self._loaders])


class IndexReader:
    def __init__(self, store: Store, connect: Connect, options: ExtractorOptions, pin: int | None = None) -> None:
        self.store = store
        self.snapshot: Snapshot | None = None
        self._connect, self._options, self._pin = connect, options, pin
        self._loaded_from: IndexState | None = None
        self._rendition_vectors = RenditionVectors(store)
        self._lock = threading.Lock()

    def refresh(self) -> bool:
        """Load the latest version, if there is one and it is new."""
        with self._lock:
            if self.store.latest() in (None, self._loaded_from):
                return False
            self.snapshot, self._loaded_from = self.store.with_latest(lambda latest: (self._load(latest), latest))
            return True

    def _load(self, latest: IndexState) -> Snapshot:
        latest = reviewed(self.store, latest)
        # The latest segments serve a pinned version too, which is how later removals reach it.
        state, old = self._pinned(latest), self.snapshot
        same_model = old and old.state.model.identity == state.model.identity
        extractor = old.extractor if old and same_model else load_extractor(self.store, state.model, self._options)
        same_training = old and _basis_of_models(old.state) == _basis_of_models(state)
        models = old.models if old and same_training else load_models(self.store, state)
        from_rendition = None
        if extractor.witness and not state.model.witness:
            from_rendition = self._rendition_vectors.at(state.version, extractor.witness)
        return Snapshot(state, extractor, models, self._connect(latest), self.store, from_rendition)

    def _pinned(self, latest: IndexState) -> IndexState:
        if self._pin is None:
            return latest
        state = self.store.state(self._pin)
        if state is None:
            kept = f"{min(self.store.versions())} to {latest.version}"
            raise SetupError("no_such_version", f"version {self._pin} is not kept; the index has {kept}")
        # Compaction may have written its training anew, without what was removed since.
        used = state.training.data_version if state.training else None
        kept_as = [each.model_copy(update={"until": NEVER}) for each in latest.trainings if each.data_version == used]
        if state.model.search_identity != latest.model.search_identity or (state.training and not kept_as):
            raise SetupError("no_such_version", f"version {self._pin} is from before the index was rebuilt")
        own = state.model_dump(include={"version", "created", "photos", "shards", "changes_since_training"})
        return latest.model_copy(update={**own, "trainings": kept_as})


def _basis_of_models(state: IndexState) -> tuple[object, ...]:
    follows_photos = state.training and not state.training.has_members
    return state.training, state.withdrawn, state.namings, follows_photos and state.segments
