"""Queries with known answers, made from the index itself by hiding parts of it from its own photos."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from geotag.arrays import Array
from geotag.geo import Area, metres, to_degrees
from geotag.index.pool import Part
from geotag.index.search import Shards
from geotag.index.segment import find_rows
from geotag.locating.places import Places
from geotag.locating.presets.variety import TWIN_SIMILARITY
from geotag.locating.retrieval import Searcher, retrieve
from geotag.locating.verification import verify
from geotag.locating.witnessing import add_testimony
from geotag.mmlc.meanshift import mean_shift
from geotag.models.fitting import SpotExample
from geotag.models.landmarks import USABLE_M, Landmarks
from geotag.models.logit import Example
from geotag.models.trained import TrainedModels
from geotag.models.transforms import Transforms
from geotag.options import PLACE_M
from geotag.training.corpus import Corpus

# Each fold refits the transforms on seven eighths of the photos, so they are nearly the final ones.
FOLDS = 8
# A real query is seldom taken this near a reference, as the next shot of a walk is.
_SAME_STANDPOINT_M = 10.0
# The references that a new place has.
_SPARSE_SIZES = (1, 2, 4)

Kind = Literal["known", "sparse", "absent", "stray", "spot"]
# The mix that an index tests its calibration on: of a known place; of a new one with few photos; of a much
# photographed place that the index lacks, which is the likeliest to have look-alikes; and of nowhere in particular.
MIX: dict[Kind, float] = {"known": 0.5, "sparse": 0.1, "absent": 0.28, "stray": 0.12}


@dataclass(frozen=True)
class Trial:
    photo: int
    kind: Kind
    burst: Array
    """Photos to hide. Where the whole place is hidden, these are the few left in sight."""

    @property
    def hides_place(self) -> bool:
        return self.kind in ("sparse", "absent", "stray")


class Holdout:
    def __init__(self, corpus: Corpus, eligible: Array, landmarks: Landmarks, landmark_of: Array) -> None:
        """Only `eligible` photos are located."""
        self._corpus, self._landmarks = corpus, landmarks
        geotags = corpus.geotags
        self._usable = geotags.accuracies_m <= USABLE_M
        self._points = geotags.points.copy()
        placed = ~self._usable & (landmark_of >= 0)
        self._points[placed] = landmarks.centres[landmark_of[placed]]
        self.place_of, _ = mean_shift(self._points, PLACE_M)
        self._users = np.unique([user or "" for user in geotags.users], return_inverse=True)[1]
        self._has_user = np.array([bool(user) for user in geotags.users])
        # One visitor's photos of a place share a fold, as does all of a place when the place is held out.
        visitors = np.bincount(np.unique(np.stack([self.place_of, self._users]), axis=1)[0])[self.place_of]
        is_visitor = self._has_user & (visitors > 1)
        self._photo_folds = np.where(is_visitor, self._users + self.place_of, np.arange(len(corpus))) % FOLDS
        self._place_folds = self.place_of % FOLDS
        # Keys are hashes, so the first photos are a fair sample.
        queries = np.flatnonzero(self._usable & eligible)[: corpus.preset.max_trial_photos]
        self.trials = [trial for photo in queries for trial in self._trials(photo)]

    def folds(self) -> Iterator[tuple[Array, list[Trial]]]:
        """Which photos models may be fitted on, and the trials that are then new to them."""
        for hides_place, folds in ((False, self._photo_folds), (True, self._place_folds)):
            for fold in range(FOLDS):
                trials = [t for t in self.trials if t.hides_place == hides_place and folds[t.photo] == fold]
                if trials:
                    yield folds != fold, trials

    def place_example(self, trial: Trial, transforms: Transforms) -> Example | None:
        if (places := self._places(trial, transforms)) is None:
            return None
        return Example(places.evidence, (metres(places.points, self._points[trial.photo]) < PLACE_M).astype(float))

    def spot_example(self, trial: Trial, transforms: Transforms) -> SpotExample | None:
        """Only where the likeliest place is the right one, since a radius is given only to such answers."""
        places, truth = self._places(trial, transforms), self._points[trial.photo]
        if places is None or metres(places.points[0], truth) >= PLACE_M:
            return None
        return places.viewpoints.among(places.members[0]), truth

    def _trials(self, photo: int) -> Iterator[Trial]:
        near = np.flatnonzero(Area(*to_degrees(self._points[photo]), PLACE_M).contains(self._points))
        # Photos very alike, or by one person at one place, are a burst: a real query has no such twin in the index.
        is_twin = self._corpus.descriptors[near] @ self._corpus.descriptors[photo] >= TWIN_SIMILARITY
        is_same_user = self._users[near] == self._users[photo]
        is_twin |= near == photo
        if self._has_user[photo] and not is_same_user.all():  # one person's own library must calibrate too
            is_twin |= is_same_user
        others = near[~is_twin & self._usable[near]]
        yield Trial(photo, "absent" if len(others) else "stray", np.zeros(0, int))
        if not len(others):
            return
        yield Trial(photo, "known", near[is_twin])
        random = np.random.default_rng(photo)
        yield Trial(photo, "sparse", random.permutation(others)[: random.choice(_SPARSE_SIZES)])
        at_standpoint = metres(self._points[near], self._points[photo]) < _SAME_STANDPOINT_M
        yield Trial(photo, "spot", near[is_twin | at_standpoint])

    def _places(self, trial: Trial, transforms: Transforms) -> Places | None:
        keys, centre = self._corpus.keys[trial.burst], self._points[trial.photo]

        def hidden(part: Part) -> Array:
            stored = part.resident
            listed = np.zeros(len(stored.keys), bool)
            listed[find_rows(stored.keys, keys)[0]] = True
            if not trial.hides_place:
                return listed
            reach = PLACE_M + 2 * stored.segment.rows["accuracy_m"]
            in_place: Array = np.square(stored.points - centre).sum(axis=1) < np.square(reach)
            return in_place & ~listed

        shard, preset, features = self._corpus.shard, self._corpus.preset, self._corpus.features(trial.photo)
        models = TrainedModels(preset.default_calibration, self._landmarks, transforms)
        shortlist = retrieve(features, Searcher(preset, Shards([shard.without(hidden)]), shard.version, models))
        verification = verify(shortlist, preset.rows_to_verify(shortlist))
        places = preset.place_evidence(verification)
        if places and features.witness is not None:
            return add_testimony(places, verification, features.witness)
        return places
