"""Publishing versions. Files are written first; the version that names them is claimed last, or not at all."""

import random
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from geotag.arrays import Array
from geotag.errors import SetupError, StoreFullError
from geotag.index.ordering import LogProgress, Origin
from geotag.index.segment import Segment, find_rows, keys_of, rendition_path
from geotag.index.state import NEVER, REMOVED, IndexState, SegmentEntry, TrainingEntry
from geotag.index.store import Store
from geotag.parallel import map_in_order
from geotag.records import FeatureModel, Reference

_UPLOAD_THREADS = 8
_MAX_BACKOFF_S = 0.05


@dataclass(frozen=True)
class _Keys:
    keys: Array
    until: Array


class IndexWriter:
    """Any number may work on one store: the loser of a version applies its change again to the winner's."""

    def __init__(self, store: Store, on_version: Callable[[IndexState], None] = lambda _: None) -> None:
        self.store = store
        self._on_version = on_version
        self._keys: dict[str, _Keys] = {}

    def create(self, model: FeatureModel, *, shards: int = 1, building: bool = False) -> IndexState:
        """The latest version, after making an empty first one if there is none."""
        if self.store.latest() is None:
            self.store.claim(IndexState(version=1, model=model, shards=shards, building=building))
        return self.store.require_latest()

    def commit(self, change: Callable[[IndexState], bool], new_files: Sequence[str] = ()) -> IndexState:
        """`change` edits the next version, and says whether there is anything to publish.

        `new_files` were written for this version, and are deleted if there is no room for it.
        """

        def attempt(latest: IndexState) -> IndexState | None:
            self.store.blobs.delete(latest.garbage)
            draft = latest.model_copy(update={"version": latest.version + 1, "garbage": []}, deep=True)
            if not change(draft):
                return latest
            if not self.store.claim(draft):
                return None
            self._on_version(draft)
            self.store.blobs.delete(draft.garbage)
            return draft

        with self.store.discarding(new_files, on=StoreFullError):
            while (state := self.store.with_latest(attempt)) is None:
                time.sleep(random.uniform(0, _MAX_BACKOFF_S))
        return state

    def publish(
        self, changes: Mapping[str, Reference | None], model: FeatureModel, origins: Mapping[str, Origin] | None = None
    ) -> IndexState:
        """Add, update or (with None) remove photos by id, as one version. `model` is what made their features.

        A change that has an origin is refused if the index holds a later one for its photo.
        """
        references = [reference for reference in changes.values() if reference]
        added, new_files = self._write(references, model) if references else (None, [])
        keys = keys_of(list(changes))
        removing = np.array([reference is None for reference in changes.values()], bool)
        is_refused = False

        def change(draft: IndexState) -> bool:
            nonlocal is_refused
            if added:
                draft.model.require(model)
                if any(entry.name == added.name for entry in draft.segments):
                    return False
            fresh = _admit(draft, keys, [(origins or {}).get(id) for id in changes])
            is_refused = not fresh.any()
            ended = self._end_rows(draft, keys[fresh], np.where(removing[fresh], REMOVED, draft.version))
            if added:
                # The segment was written before we knew. Its stale rows are born removed, and compaction erases them.
                stale = np.flatnonzero(~fresh[~removing][np.argsort(keys[~removing], kind="stable")]).tolist()
                lifetime = {"published": draft.version, "ended": dict.fromkeys(stale, REMOVED)}
                draft.segments.append(added.model_copy(update=lifetime))
            draft.photos += int(np.sum(fresh & ~removing))
            draft.changes_since_training += int(fresh.sum())
            # Removing an unknown photo counts too, since its addition may be on its way.
            return not is_refused and bool(added or ended or origins)

        state = self.commit(change, new_files)
        if is_refused:
            self.store.blobs.delete(new_files)
        return state

    def holds(self, ids: list[str]) -> list[bool]:
        keys = keys_of(ids)

        def look(state: IndexState) -> list[bool]:
            held = [False] * len(ids)
            for _, _, which, until in self._find(state, keys):
                held[which] |= until == NEVER
            return held

        return self.store.with_latest(look)

    def publish_training(self, training: TrainingEntry, basis: IndexState) -> IndexState:
        """Record a training of the version `basis`."""

        def change(draft: IndexState) -> bool:
            draft.model.require(basis.model)
            if draft.training:
                draft.training.until = draft.version
            draft.trainings.append(training.model_copy())
            draft.changes_since_training = max(0, draft.changes_since_training - basis.changes_since_training)
            draft.building = False
            return True

        return self.commit(change, [training.path])

    def roll_back_training(self) -> IndexState:
        def change(draft: IndexState) -> bool:
            earlier = [training for training in draft.trainings if training.until != NEVER and not training.rolled_back]
            if not (draft.training and earlier):
                raise SetupError("nothing_to_roll_back", "the index keeps no earlier trained models")
            draft.training.rolled_back, draft.training.until = True, draft.version
            earlier[-1].until = NEVER
            draft.changes_since_training = 0  # or the trainer would undo this at once
            return True

        return self.commit(change)

    def _write(self, references: list[Reference], model: FeatureModel) -> tuple[SegmentEntry, list[str]]:
        """Gives the segment, and every file that was written for it."""
        segment = Segment.of(references, model)
        renditions = [rendition_path(row) for row in segment.rows]

        def upload(number: int) -> None:
            self.store.blobs.write(renditions[number], references[number].rendition)

        with self.store.discarding(renditions):
            for _ in map_in_order(upload, range(len(references)), _UPLOAD_THREADS):
                pass
            entry = self.store.write_segment(segment.sorted())
        return entry, [*renditions, *entry.paths]

    def _end_rows(self, draft: IndexState, keys: Array, ends: Array) -> int:
        ended = 0
        for entry, row, which, until in self._find(draft, keys):
            if ends[which] < until and (until == NEVER or ends[which] == REMOVED):
                entry.ended[row] = int(ends[which])
                draft.photos -= until == NEVER
                ended += 1
        return ended

    def _find(self, state: IndexState, keys: Array) -> list[tuple[SegmentEntry, int, int, int]]:
        """Every row with one of the keys: its segment and number, the key's position, and its `until`."""
        known = {entry.name: self._keys.get(entry.name) or self._read_keys(entry) for entry in state.segments}
        self._keys = known
        found = []
        for entry in state.segments:
            stored = known[entry.name]
            for row, which in np.transpose(find_rows(stored.keys, keys)).tolist():
                found.append((entry, row, which, entry.ended.get(row, int(stored.until[row]))))
        return found

    def _read_keys(self, entry: SegmentEntry) -> _Keys:
        rows = self.store.read_rows(entry)
        return _Keys(rows["key"].copy(), rows["until"].copy())


def _admit(draft: IndexState, keys: Array, origins: list[Origin | None]) -> Array:
    """Which changes are the latest for their photos. The draft records them."""
    fresh = [
        not origin or draft.logs.setdefault(origin.log, LogProgress()).admit(key.hex(), origin)
        for key, origin in zip(keys.tolist(), origins, strict=True)
    ]
    for origin in filter(None, origins):
        draft.logs[origin.log].advance(origin.done)
    return np.array(fresh, bool)
