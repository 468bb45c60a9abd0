"""Which uploads show a scene that enough uploaders have photographed."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
import scipy

from geotag.arrays import Array, unit
from geotag.dvem.verification import keypoint_matcher
from geotag.index.tables import Table
from geotag.mmlc.labelling import PRECISE_M
from geotag.models.calibration import ordinary_photo
from geotag.records import Features, Keypoints

# Photos that were taken further apart are not compared.
_REACH_M = 400.0
# A rough position widens the reach by twice its accuracy, up to a city's size.
_MAX_SLACK_M = 10_000.0
# What two photos from one spot must score, where there is no other to compare. Of unrelated pairs, 1 in 150 does.
_MIN_SCORE = 0.34
# Each doubling of the photos compared doubles the chances of a false match. This much more halves them again.
_STRICTER_A_DOUBLING = 0.04
# Between these distances, a neighbouring scene becomes likelier than the same one.
_NEIGHBOURING_M = 100.0, 200.0
# So from there on, a match must score this much more.
_STRICTER_FOR_NEIGHBOURS = 0.2
# A match may fall this many times as far short of 1 as either photo's best does. Beyond it, that photo's scene is
# one that others match far better.
_MAX_SHORTFALL_RATIO = 3.5
# Photos that are nearer to each other than this are copies, which set no standard for other views.
_MIN_SHORTFALL = 0.05
# The nearest photos that a photo is compared with. This bounds the work in a crowded place.
_MAX_COMPARED = 128
# Keypoints take a hundred times as long to compare as vectors.
_MAX_COMPARED_BY_KEYPOINTS = 24
# So that one prolific uploader does not hide the others.
_MAX_OF_AN_UPLOADER = 16
# The nearest photos from which those are chosen, the photo's own uploader's among them.
_MAX_CONSIDERED = 1024
# Keypoints whose geometry scores this much count as a score of one half.
_HALF_STRENGTH = 60.0
# Photos are visited place by place, so this need only hold one neighbourhood.
_VECTORS_KEPT = 4096


@dataclass(frozen=True)
class _Comparison:
    """One photo against other uploaders' photos near it."""

    compared: Array
    candidates: dict[int, float]
    """Those that score enough, the best first."""
    min_score: float
    """What its best match demands of any other."""


class Scenes:
    """Only photos of different uploaders match, and no chain of matches is followed for more than two steps.

    So a view of a landmark from someone's balcony does not take the rest of that home with it.
    """

    def __init__(self, table: Table, counted: Array, min_users: int) -> None:
        self._table, self._min_users = table, min_users
        accuracies = table.rows["accuracy_m"]
        self._slacks = np.where(accuracies > PRECISE_M, np.minimum(2 * accuracies, _MAX_SLACK_M), 0)
        precise, rough = (np.flatnonzero(counted & which) for which in (self._slacks == 0, self._slacks > 0))
        self._trees = [
            (rows, scipy.spatial.KDTree(table.points[rows], balanced_tree=False), slack)
            for rows, slack in ((precise, 0.0), (rough, _MAX_SLACK_M))
        ]
        self._max_compared = _MAX_COMPARED if table.state.model.dimension else _MAX_COMPARED_BY_KEYPOINTS
        self._compare, self._is_core = cache(self._comparison), cache(self._has_enough_uploaders)
        self._vector = lru_cache(_VECTORS_KEPT)(lambda row: _vector_of(table.features(row)))

    def is_shared(self, row: int) -> bool:
        return self._is_core(row) or any(map(self._is_core, self._matches(row)))

    def affected_by(self, row: int) -> set[int]:
        """The photos that may stand otherwise because this one has come or gone."""
        comparison = self._compare(row)
        if len(comparison.compared) == self._max_compared:  # one photo more or less then moves no threshold
            return set(comparison.candidates)
        near = comparison.compared.tolist()
        return {*near, *(further for other in near for further in self._compare(other).candidates)}

    def _has_enough_uploaders(self, row: int) -> bool:
        users, matches = {self._table.users[row]}, self._matches(row)
        while len(users) < self._min_users and (other := next(matches, None)) is not None:
            users.add(self._table.users[other])
        return len(users) >= self._min_users

    def _matches(self, row: int) -> Iterator[int]:
        ours = self._compare(row)
        for other, score in ours.candidates.items():
            if score >= ours.min_score and score >= self._compare(other).min_score:
                yield other

    def _comparison(self, row: int) -> _Comparison:
        others, gaps_m = self._neighbours(row)
        if not len(others):
            return _Comparison(others, {}, 1)
        scores = self._scores(row, others.tolist())
        needed = _MIN_SCORE + _STRICTER_A_DOUBLING * np.log2(max(1, len(others) / 2))
        is_enough = scores >= needed + np.interp(gaps_m, _NEIGHBOURING_M, (0, _STRICTER_FOR_NEIGHBOURS))
        best_first = np.flatnonzero(is_enough)[np.argsort(-scores[is_enough], kind="stable")]
        candidates = dict(zip(others[best_first].tolist(), scores[best_first].tolist(), strict=True))
        return _Comparison(
            others, candidates, max(needed, 1 - _MAX_SHORTFALL_RATIO * max(1 - scores.max(), _MIN_SHORTFALL))
        )

    def _neighbours(self, row: int) -> tuple[Array, Array]:
        """Other uploaders' photos within reach, the nearest first, and how far apart they must have been taken."""
        table, point, reach = self._table, self._table.points[row], _REACH_M + self._slacks[row]
        found = []
        for rows, tree, slack in self._trees:
            distances, nearest = tree.query(point, _MAX_CONSIDERED, distance_upper_bound=reach + slack)
            found.append(rows[nearest[np.isfinite(distances)]])
        others = np.concatenate(found)
        distances = np.linalg.norm(table.points[others] - point, axis=1)
        gaps_m = distances - self._slacks[others] - self._slacks[row]
        usable = np.flatnonzero((gaps_m <= _REACH_M) & (table.users[others] != table.users[row]))
        taken, chosen = Counter[int](), list[int]()
        for at in usable[np.lexsort((table.rows["key"][others[usable]], distances[usable]))].tolist():
            taken[user := table.users[others[at]]] += 1
            if taken[user] <= _MAX_OF_AN_UPLOADER:
                chosen.append(at)
            if len(chosen) == self._max_compared:
                break
        return others[chosen], gaps_m[chosen]

    def _scores(self, row: int, others: list[int]) -> Array:
        """From 0 for unrelated photos to 1 for copies."""
        if isinstance((features := self._table.features(row)).elements, Keypoints):
            match = keypoint_matcher(features)
            strengths = np.array([match(self._table.features(other).elements).scores.sum() for other in others])
            return np.asarray(strengths / (strengths + _HALF_STRENGTH))
        return np.asarray(np.einsum("nd,d->n", [self._vector(other) for other in others], self._vector(row)))


def _vector_of(features: Features) -> Array:
    """The product of two is the mean of the two models' cosines. Patch codes tell scenes apart no better."""
    if features.witness is None:
        return features.descriptor
    return unit(np.concatenate([features.descriptor, unit(features.witness - ordinary_photo())]))
