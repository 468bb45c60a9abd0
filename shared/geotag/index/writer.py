"""Publishing versions. Files are written first; the version that names them is claimed last, or not at all."""

import random
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import compress
from typing import Any, TypeVar

import numpy as np

from geotag.arrays import Array
from geotag.errors import SetupError, StoreFullError
from geotag.index.forgotten import Subject, record_removal, removed_at
from geotag.index.ordering import LogProgress, Origin
from geotag.index.owners import Owners
from geotag.index.segment import Segment, find_rows, keys_of, lifetimes, rendition_path
from geotag.index.state import NEVER, REMOVED, IndexState, SegmentEntry, TrainingEntry
from geotag.index.store import Store
from geotag.options import LANDMARK_USERS
from geotag.parallel import map_in_order
from geotag.records import Details, FeatureModel, Reference

Done = TypeVar("Done")
_UPLOAD_THREADS = 8
_MAX_BACKOFF_S = 0.05


@dataclass(frozen=True)
class Unlearn:
    """An upload that does not join the index. It still ends what was learnt under its id, unless from another user."""

    user: str | None = None


Change = Reference | Unlearn | None


class _SweptError(Exception):
    """A sweep may have deleted the files that were written for this version."""


@dataclass(frozen=True)
class _Keys:
    keys: Array
    until: Array


class IndexWriter:
    """Any number may work on one store: the loser of a version applies its change again to the winner's."""

    def __init__(
        self,
        store: Store,
        on_version: Callable[[IndexState], None] = lambda _: None,
        review: Callable[[IndexState], bool] = lambda _: False,
    ) -> None:
        """`review` settles which uploads are public after each change. Without it, that waits for a training."""
        self.store = store
        self._on_version, self._review = on_version, review
        self._keys: dict[str, _Keys] = {}

    def create(
        self, model: FeatureModel, *, shards: int = 1, building: bool = False, landmark_users: int = LANDMARK_USERS
    ) -> IndexState:
        """The latest version, after making an empty first one if there is none."""
        if self.store.latest() is None:
            first = IndexState(version=1, model=model, shards=shards, building=building, review="done")
            self.store.claim(first.model_copy(update={"landmark_users": landmark_users}))
        return self.store.require_latest()

    def writing(self, work: Callable[[IndexState], Done]) -> Done:
        """Run `work`, which writes files and commits them, on the latest version. After a sweep, it starts again."""
        while True:
            with suppress(_SweptError):
                return self.store.with_latest(work)

    def commit(
        self, change: Callable[[IndexState], bool], new_files: Sequence[str] = (), begun: IndexState | None = None
    ) -> IndexState:
        """`change` edits the next version, and says whether there is anything to publish.

        `new_files` were written for this version, since `writing` gave `begun`. They are deleted if it cannot be made.
        """

        def attempt(latest: IndexState) -> IndexState | None:
            if begun and latest.swept_at > begun.version:
                raise _SweptError
            self.store.blobs.delete(latest.garbage)
            draft = latest.model_copy(update={"version": latest.version + 1, "garbage": []}, deep=True)
            if not change(draft):
                return latest
            if not self.store.claim(draft):
                return None
            self._on_version(draft)
            self.store.blobs.delete(draft.garbage)
            return draft

        with self.store.discarding(new_files, on=(StoreFullError, _SweptError)):
            while (state := self.store.with_latest(attempt)) is None:
                time.sleep(random.uniform(0, _MAX_BACKOFF_S))
        return state

    def publish(
        self, changes: Mapping[str, Change], model: FeatureModel, origins: Mapping[str, Origin] | None = None
    ) -> IndexState:
        """Add, update or (with None) remove photos by id, as one version. `model` is what made their features.

        A change that has an origin is refused if the index holds a later one for its photo, or a later removal of its
        user.
        """
        return self.writing(partial(self._publish, changes, model, origins or {}))

    def remove_user(self, user: str, origin: Origin | None = None) -> int:
        """Remove all of a user's photos, and refuse those of earlier messages from now on. Gives their number."""
        record_removal(self.store, ("user", user), origin.message.timestamp if origin else time.time())
        removed = 0

        def change(draft: IndexState) -> bool:
            nonlocal removed
            if not _admit(draft, keys_of([f"user:{user}"]), [origin]).all():
                return False
            before = draft.photos
            for entry in draft.segments:
                if len(theirs := Owners(self.store.read_details(entry)).rows_of(user)):
                    rows = self.store.read_rows(entry)
                    draft.photos -= int(np.sum(lifetimes(rows, entry)[1][theirs] == NEVER))
                    entry.ended |= dict.fromkeys(theirs.tolist(), REMOVED)
                    draft.withdraw(rows["key"][theirs].tolist())
            removed, draft.withdrawn_at = before - draft.photos, draft.version
            draft.changes_since_training += removed
            self._review(draft)
            return True

        self.commit(change)
        return removed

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

        return self.commit(change, [training.path], basis)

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

    def _publish(
        self, changes: Mapping[str, Change], model: FeatureModel, origins: Mapping[str, Origin], begun: IndexState
    ) -> IndexState:
        ids, news, keys = list(changes), list(changes.values()), keys_of(list(changes))
        references = [new for new in news if isinstance(new, Reference)]
        added, new_files = self._write(references, model) if references else (None, [])
        adding = np.array([isinstance(new, Reference) for new in news], bool)
        is_refused = False

        def change(draft: IndexState) -> bool:
            nonlocal is_refused
            if added:
                draft.model.require(model)
                if any(entry.name == added.name for entry in draft.segments):
                    return False
            fresh = _admit(draft, keys, [origins.get(id) for id in ids]) & ~self._are_forgotten(changes, origins)
            is_refused = not fresh.any()
            ended = self._end_rows(draft, keys, news, fresh)
            if added:
                # The segment was written before we knew. Its stale rows are born removed, and compaction erases them.
                stale = np.flatnonzero(~fresh[adding][np.argsort(keys[adding], kind="stable")]).tolist()
                lifetime = {"published": draft.version, "ended": dict.fromkeys(stale, REMOVED)}
                draft.segments.append(added.model_copy(update=lifetime))
            draft.photos += int(np.sum(fresh & adding))
            draft.changes_since_training += len(ended.union(np.flatnonzero(fresh & adding).tolist()))
            # Removing an unknown photo counts too: its addition may be on its way, or among a crash's leftovers.
            if removes := any(new is None for new in compress(news, fresh)):
                draft.withdrawn_at = draft.version
            if is_refused or not (added or ended or origins or removes):
                return False
            self._review(draft)
            return True

        state = self.commit(change, new_files, begun)
        if is_refused:
            self.store.blobs.delete(new_files)
        return state

    def _are_forgotten(self, changes: Mapping[str, Change], origins: Mapping[str, Origin]) -> Array:
        """Which changes would bring back what was removed after they were sent."""
        when = cache(partial(removed_at, self.store))

        def is_forgotten(id: str) -> bool:
            if not (isinstance(new := changes[id], Reference) and id in origins and new.details.user):
                return False
            subjects: list[Subject] = [("user", new.details.user)]
            if new.details.is_learnt:  # its removal came by another topic, in no order with it
                subjects.append(("photo", id))
            return origins[id].message.timestamp <= max(map(when, subjects))

        return np.fromiter(map_in_order(is_forgotten, list(changes), _UPLOAD_THREADS if origins else 1), bool)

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

    def _end_rows(self, draft: IndexState, keys: Array, news: list[Change], fresh: Array) -> set[int]:
        """Gives the changes that ended a row. One that may not replace the photo with its id is no longer `fresh`."""
        found = [match for match in self._find(draft, keys) if fresh[match[2]] and match[3] != REMOVED]
        ends = [REMOVED if not isinstance(new, Reference) or new.details.private else draft.version for new in news]
        name, rows, lines = "", np.zeros(0), list[bytes]()
        is_restated = np.zeros(len(news), bool)
        for entry, row, which, until in found:
            if until == NEVER and (new := news[which]):
                if entry.name != name:
                    name, rows, lines = entry.name, self.store.read_rows(entry), self.store.read_details(entry)
                old = Details.model_validate_json(lines[row])
                fresh[which] = _may_replace(new, old)
                is_restated[which] = isinstance(new, Reference) and _says_the_same(new, old, rows[row])
        ended = set()
        for entry, row, which, until in found:
            if fresh[which] and (until == NEVER or ends[which] == REMOVED):
                entry.ended[row] = ends[which]
                draft.photos -= until == NEVER
                ended.add(which)
        draft.withdraw([keys[which] for which in ended if not is_restated[which]])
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


def _may_replace(new: Reference | Unlearn, old: Details) -> bool:
    """An upload says less than a labeled photo, which may be marked private. And it cannot touch another user's."""
    if isinstance(new, Unlearn):
        return old.is_learnt and new.user in (None, old.user)
    return not new.details.is_learnt or (old.is_learnt and old.user == new.details.user)


def _says_the_same(new: Reference, old: Details, row: Any) -> bool:
    """As far as names and centres go, so that sending a photo again takes none away."""
    used = {"user", "tags", "landmark", "private"}
    is_in_place = (new.position.lat, new.position.lon) == (row["lat"], row["lon"])
    return is_in_place and new.details.model_dump(include=used) == old.model_dump(include=used)


def _admit(draft: IndexState, keys: Array, origins: list[Origin | None]) -> Array:
    """Which changes are the latest for their photos. The draft records them."""
    fresh = [
        not origin or draft.logs.setdefault(origin.log, LogProgress()).admit(key.hex(), origin)
        for key, origin in zip(keys.tolist(), origins, strict=True)
    ]
    for origin in filter(None, origins):
        draft.logs[origin.log].advance(origin.done)
    return np.array(fresh, bool)
