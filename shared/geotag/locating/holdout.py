"""Queries with known answers, made from the index itself by hiding parts of it from its own photos."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from geotag.arrays import Array
from geotag.geo import Area, metres, to_degrees
from geotag.index.search import Shards
from geotag.index.segment import find_rows
from geotag.index.shard import Part
from geotag.locating.choice import Example
from geotag.locating.corpus import Corpus
from geotag.locating.landmarks import USABLE_M, Landmarks
from geotag.locating.places import find_places
from geotag.locating.retrieval import PLACE_M, Searcher
from geotag.locating.shortlist import Shortlist
from geotag.locating.spots import Viewpoints, find_viewpoints
from geotag.locating.transforms import Transforms
from geotag.locating.variety import TWIN_SIMILARITY
from geotag.mmlc.meanshift import mean_shift

FOLDS = 8
_MOST_QUERIES, _MOST_SIFT_QUERIES = 1000, 300
_SAME_STANDPOINT_M = 10.0
_SPARSE_SIZES = (1, 2, 4)

Kind = Literal["known", "sparse", "absent", "stray", "spot"]
# The uploads that confidence is calibrated for: of a known place; of a new one with few photos; of a much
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
    def __init__(self, corpus: Corpus, landmarks: Landmarks, landmark_of: Array) -> None:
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
        queries = np.flatnonzero(self._usable)[: _MOST_SIFT_QUERIES if corpus.is_paper else _MOST_QUERIES]
        self.trials = [trial for photo in queries for trial in self._trials(photo)]

    def folds(self) -> Iterator[tuple[Array, list[Trial]]]:
        """Which photos models may be fitted on, and the trials that are then new to them."""
        for hides_place, folds in ((False, self._photo_folds), (True, self._place_folds)):
            for fold in range(FOLDS):
                trials = [t for t in self.trials if t.hides_place == hides_place and folds[t.photo] == fold]
                if trials:
                    yield folds != fold, trials

    def place_example(self, trial: Trial, transforms: Transforms, landmarks: Landmarks | None = None) -> Example | None:
        places = find_places(self._shortlist(trial, transforms, landmarks or self._landmarks))
        if places is None:
            return None
        return Example(places.evidence, (metres(places.points, self._points[trial.photo]) < PLACE_M).astype(float))

    def spot_example(self, trial: Trial, transforms: Transforms) -> tuple[Viewpoints, Array] | None:
        """Only where the nearest neighbour is in the right place, since a radius is given only to such answers."""
        shortlist, truth = self._shortlist(trial, transforms, self._landmarks), self._points[trial.photo]
        members = np.flatnonzero(metres(shortlist.hits.points, truth) < PLACE_M)
        return (find_viewpoints(shortlist, members), truth) if len(members) and members[0] == 0 else None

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

    def _shortlist(self, trial: Trial, transforms: Transforms, landmarks: Landmarks) -> Shortlist:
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

        shard = self._corpus.shard
        searcher = Searcher(Shards([shard.without(hidden)]), shard.version, landmarks, transforms)
        return Shortlist(self._corpus.features(trial.photo), searcher)
