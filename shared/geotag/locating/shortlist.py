"""The references that look most like a query, and what each says about it."""

from dataclasses import dataclass, replace

import numpy as np

from geotag.arrays import Array
from geotag.dvem.geometry import agreement
from geotag.dvem.matching import mutual_nearest
from geotag.dvem.scoring import Parameters, element_clouds, location_scores
from geotag.geo import Area
from geotag.index.search import Hits, Query, Searchable
from geotag.locating.landmarks import Landmarks
from geotag.locating.transforms import Transforms
from geotag.records import Features

LENGTH = 100
# Hamming distances, of 128 bits. Unrelated patches lie near 64.
_NO_LIKENESS, _SAME_THING = 52, 36
_RIDGE = 0.4
# Well below 1, since patches also tend to match those that lie where they do.
_SIDEWAYS = 0.35
_DVEM = Parameters()


@dataclass(frozen=True)
class Searcher:
    """One version of an index, seen through one training's models."""

    shards: Searchable
    version: int
    landmarks: Landmarks
    transforms: Transforms


class Shortlist:
    """Its arrays have one row a hit, most similar first."""

    def __init__(self, features: Features, searcher: Searcher, near: Area | None = None) -> None:
        self._features, self._searcher = features, searcher
        query = Query(features.descriptor, LENGTH, searcher.version)
        hits = searcher.shards.search(query)
        if near:  # in a large index, look-alikes elsewhere may crowd the hinted area out
            hits = Hits.best([hits, searcher.shards.search(replace(query, area=near))], 2 * LENGTH)
        self.hits, self.landmarks = searcher.landmarks.settle(hits)

        whitened = searcher.transforms.whiten(np.vstack([features.descriptor, self.hits.descriptors]))
        self.whitened_similarities = whitened[1:] @ whitened[0]
        self.shares = _shares(self.hits.descriptors, self.hits.similarities)
        self.whitened_shares = _shares(whitened[1:], self.whitened_similarities)
        self.class_scores = searcher.transforms.class_scores(features.descriptor, self.landmarks)

        self._points = features.elements.points
        self._centred_points = _centred(self._points)
        self._is_verified = np.zeros(len(self.hits), bool)
        self._element_scores = np.zeros((len(self.hits), len(self._points)))
        self.likeness = np.zeros(len(self.hits))
        """How alike the mutually nearest patches are, wherever they lie. Filled by `verify`."""
        self._downwards = np.zeros(2)

    def verify(self, rows: Array) -> None:
        """Match the query's patches with these hits', and check the matches' geometry."""
        rows = rows[~self._is_verified[rows]]
        self._is_verified[rows] = True
        fetched = self._searcher.shards.elements(self.hits.keys[rows], self._searcher.version) if len(rows) else []
        for row, elements in zip(rows, fetched, strict=True):
            if elements is None:
                continue
            ours, theirs, distances = mutual_nearest(self._features.elements.codes, elements.codes)
            likeness, points = np.maximum(1 - distances / _NO_LIKENESS, 0), elements.points
            self.likeness[row] = likeness.sum() / len(self._points)
            self._downwards += (likeness * _centred(points)[theirs, 1]) @ self._centred_points[ours]
            ours, theirs = ours[distances <= _SAME_THING], theirs[distances <= _SAME_THING]
            self._element_scores[row, ours] = agreement(self._points[ours], points[theirs])

    def turn_to_upright(self) -> int:
        """Degrees anticlockwise that the query may need, or 0.

        Sky matches sky and ground matches ground even in the wrong place, so the verified hits show which way is down.
        """
        right, down = self._downwards
        if abs(right) > _SIDEWAYS * abs(down):
            return 270 if right > 0 else 90
        return 180 if down < 0 else 0

    def dvem(self, locations: list[Array]) -> Array:
        """DVEM's score for each location, given as rows of verified hits, as a share of the query's patches."""
        labels = np.repeat(np.arange(len(locations)), [len(rows) for rows in locations])
        clouds = element_clouds(self._element_scores[np.concatenate(locations)], labels, len(locations), _DVEM)
        width, height = self._points[-1] + 1
        return location_scores(clouds, self._points, (width, height), _DVEM) / len(self._points)


def _centred(points: Array) -> Array:
    """A grid's points, from −0.5 to 0.5."""
    centred: Array = points / points[-1] - 0.5
    return centred


def _shares(descriptors: Array, similarities: Array) -> Array:
    """The ridge regression of the query on the hits: how much of it each explains that the others do not.

    Ten copies of one view share one weight, and what the hits have in common, such as being towers, counts little.
    """
    return np.linalg.solve(descriptors @ descriptors.T + _RIDGE * np.eye(len(descriptors)), similarities)
