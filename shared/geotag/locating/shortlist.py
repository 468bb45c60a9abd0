"""The references that look most like a query, and what each says about it."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from geotag.arrays import Array
from geotag.dvem.matching import mutual_nearest
from geotag.dvem.scoring import PAPER, Parameters, element_clouds, geo_distinctiveness, location_scores, regions_of
from geotag.dvem.verification import Matches, matcher
from geotag.geo import Area
from geotag.locating.retrieval import Blindfold, Searcher, retrieve
from geotag.records import ELEMENT_BITS, AnyElements, Features, Keypoints

# Hamming distances, of 128 bits.
_NO_LIKENESS, _UNCLAIMED, _BY_CHANCE, _CLAIM_SOFTNESS = 52, 40, 6, 4
_LIKENESS = np.maximum(1 - np.arange(ELEMENT_BITS + 1) / _NO_LIKENESS, 0)
_RIDGE = 0.4
_NEIGHBOURS = 10
# Well below 1, since patches also tend to match those that lie where they do.
_SIDEWAYS = 0.5
# A glance has left out the sky, so the side on which its patches lie is likely down.
_OF_THE_BUSY_SIDE = 0.15


class Shortlist:
    """Its arrays have one row a hit, most similar first."""

    def __init__(
        self, features: Features, searcher: Searcher, near: Area | None = None, blindfold: Blindfold | None = None
    ) -> None:
        self.features, self.searcher, self.near = features, searcher, near
        self.hits, self.landmarks = retrieve(features, searcher, near, blindfold)
        self.is_paper = isinstance(features.elements, Keypoints)
        self._match, self._points = matcher(features.elements), features.elements.points
        self._is_verified = np.zeros(len(self.hits), bool)
        self.element_scores = np.zeros((len(self.hits), len(self._points)))
        """Each query element's IniScore. Filled by `verify`."""
        self.likeness = np.zeros(len(self.hits))
        """How alike the matched elements are, wherever they lie. Filled by `verify`."""
        self._nearest = np.full(self.element_scores.shape, _NO_LIKENESS)
        self._patches: dict[int, tuple[AnyElements, Matches]] = {}

    @property
    def _parameters(self) -> Parameters:
        return self.searcher.tuning.parameters(PAPER if self.is_paper else Parameters())

    @cached_property
    def _whitened(self) -> Array:
        return self.searcher.transforms.whiten(np.vstack([self.features.descriptor, self.hits.descriptors]))

    @cached_property
    def whitened_similarities(self) -> Array:
        return np.asarray(self._whitened[1:] @ self._whitened[0])

    @cached_property
    def shares(self) -> Array:
        return _shares(self.hits.descriptors, self.hits.similarities)

    @cached_property
    def whitened_shares(self) -> Array:
        return _shares(self._whitened[1:], self.whitened_similarities)

    @cached_property
    def class_scores(self) -> Array:
        return self.searcher.transforms.class_scores(self.features.descriptor, self.landmarks)

    def hubness(self, rows: Array) -> Array:
        """How near these hits lie to their own neighbours. One that resembles everything says little by resembling."""
        between = self._whitened[1:][rows] @ self._whitened[1:].T
        return np.asarray(np.sort(between)[:, -_NEIGHBOURS - 1 : -1].sum(axis=1) / _NEIGHBOURS)

    def verify(self, rows: Array) -> None:
        """Match the query's elements with these hits', and check the matches' geometry."""
        rows = rows[~self._is_verified[rows]]
        self._is_verified[rows] = True
        fetched = self.searcher.shards.elements(self.hits.keys[rows], self.searcher.version) if len(rows) else []
        for row, elements in zip(rows, fetched, strict=True):
            if elements is None:
                continue
            matches = self._match(elements)
            self.element_scores[row, matches.ours] = matches.scores
            self.likeness[row] = _LIKENESS[matches.distances].sum() / len(self._points)
            if matches.nearest is not None:
                self._nearest[row], self._patches[row] = matches.nearest, (elements, matches)

    def claims(self, rows: Array) -> Array:
        """For each of these verified hits: the share of the query's patches that it matches best, softly."""
        votes = np.exp((_UNCLAIMED - self._nearest[rows]) / _CLAIM_SOFTNESS)
        shares: Array = (votes / (1 + votes.sum(axis=0))).mean(axis=1)
        return shares

    def advantages(self, locations: list[Array]) -> Array:
        """For each location: by how much its patches lie nearer to the query's than any rival's, beyond chance."""
        nearest = np.array([self._nearest[rows].min(axis=0) for rows in locations])
        second = np.sort(np.vstack([nearest, np.full((2, nearest.shape[1]), _UNCLAIMED)]), axis=0)[1]
        margins: Array = np.sqrt(np.square(np.maximum(second - nearest - _BY_CHANCE, 0)).mean(axis=1)) / 20
        return margins

    def likeness_between(self, row: int, other: int) -> float:
        """Of two verified hits."""
        if not self._patches.keys() >= {row, other}:
            return 0
        mutual, _, nearest = mutual_nearest(self._patches[row][0].codes, self._patches[other][0].codes)
        return float(_LIKENESS[nearest[mutual]].sum() / len(nearest))

    def turn_to_upright(self) -> int:
        """Degrees anticlockwise that the query may need, or 0.

        Sky matches sky and ground matches ground even in the wrong place, so the verified hits show which way is down.
        """
        if not self._patches:
            return 0
        ours, downwards, total = (self._points + 0.5) / self.features.elements.size - 0.5, np.zeros(2), 1e-9
        for elements, matches in self._patches.values():
            heights = (elements.points[matches.theirs, 1] + 0.5) / elements.size[1] - 0.5
            downwards += (_LIKENESS[matches.distances] * heights) @ ours[matches.ours]
            total += _LIKENESS[matches.distances].sum()
        right, down = downwards / total + _OF_THE_BUSY_SIDE * ours.mean(axis=0)
        if abs(right) > _SIDEWAYS * abs(down):
            return 270 if right > 0 else 90
        return 180 if down < 0 else 0

    def dvem(self, locations: list[Array]) -> Array:
        """DVEM's score for each location, given as rows of verified hits."""
        return location_scores(self._clouds(locations), self._points, self.features.elements.size, self._parameters)

    def distinctiveness(self, locations: list[Array], which: int) -> tuple[Array, Array]:
        """For each query element: how strongly it matches one of the locations, and its geo-distinctiveness."""
        clouds = self._clouds(locations)
        regions = regions_of(self._points, self.features.elements.size, self._parameters.a)
        return clouds[which], geo_distinctiveness(clouds, regions, replace(self._parameters, smoothed=True))

    def _clouds(self, locations: list[Array]) -> Array:
        labels = np.repeat(np.arange(len(locations)), [len(rows) for rows in locations])
        return element_clouds(self.element_scores[np.concatenate(locations)], labels, len(locations), self._parameters)


def _shares(descriptors: Array, similarities: Array) -> Array:
    """The ridge regression of the query on the hits: how much of it each explains that the others do not.

    Ten copies of one view share one weight, and what the hits have in common, such as being towers, counts little.
    """
    return np.linalg.solve(descriptors @ descriptors.T + _RIDGE * np.eye(len(descriptors)), similarities)
