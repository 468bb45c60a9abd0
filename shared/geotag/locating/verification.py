"""Verify: matching the query's local elements with those of some hits, and what the matches say."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from geotag.arrays import Array
from geotag.dvem.scoring import element_clouds, geo_distinctiveness, location_scores, regions_of
from geotag.dvem.verification import Matches
from geotag.locating.retrieval import Shortlist
from geotag.records import ELEMENT_BITS, Features

# Of 128 bits. The nearest of a photo's patches lies this near by chance, so it shows no likeness.
_CHANCE_DISTANCE = 52
# A patch that no reference comes this near to belongs to none of them.
_UNMATCHED_DISTANCE = 40
# Two references of one place differ by about this many bits in how near they come to a patch.
_NOISE_BITS = 6
# A reference that is this many bits nearer to a patch gets e times the claim to it.
_CLAIM_TEMPERATURE_BITS = 4
# Brings an advantage in bits to about the range of the other evidence.
_ADVANTAGE_UNIT_BITS = 20
# A match this many patches from where it was is still in place.
_IN_PLACE_PATCHES = 3
# Layout alone explains no more likeness than this. The rest is the same view, and must not count against it.
_MAX_IN_PLACE = 0.13
# By Hamming distance: 1 for the same code, falling to 0 at chance.
LIKENESS = np.maximum(1 - np.arange(ELEMENT_BITS + 1) / _CHANCE_DISTANCE, 0)


@dataclass(frozen=True)
class Verification:
    """Its arrays have one row a hit of the shortlist. A hit that was not verified matches nothing."""

    shortlist: Shortlist
    references: Mapping[int, Features]
    matches: Mapping[int, Matches]

    @cached_property
    def element_scores(self) -> Array:
        """(hits, elements): DVEM's IniScore of each of the query's elements."""
        scores = np.zeros((len(self.shortlist.hits), len(self._points)))
        for row, matches in self.matches.items():
            scores[row, matches.ours] = matches.scores
        return scores

    @cached_property
    def likeness(self) -> Array:
        """How alike the matched elements are, wherever they lie."""
        return self._sum_by_hit(self._pair_likeness)

    @cached_property
    def likeness_in_place(self) -> Array:
        """The part of the likeness from patches that lie where their matches do. That is layout, more than scene."""
        pairs = self.matches.items()
        ours = self._points[np.concatenate([matches.ours for _, matches in pairs])]
        shifts = ours - np.concatenate([self.references[row].elements.points[matches.theirs] for row, matches in pairs])
        nearness = np.exp(-0.5 * np.einsum("ij,ij->i", shifts, shifts) / _IN_PLACE_PATCHES**2)
        return np.minimum(self._sum_by_hit(self._pair_likeness * nearness), _MAX_IN_PLACE)

    @cached_property
    def resemblance(self) -> Array:
        """How near each of the query's patches comes to any of the hit's, be it their nearest or not."""
        return np.asarray(LIKENESS[self._nearest].mean(axis=1))

    @cached_property
    def inliers(self) -> Array:
        """The share of the query's elements that agree with its best match on one shift and zoom."""
        return np.asarray(self.element_scores.max(axis=1) / len(self._points))

    def claims(self, rows: Array) -> Array:
        """For each of these hits: the share of the query's patches that it matches best, softly."""
        votes = np.exp((_UNMATCHED_DISTANCE - self._nearest[rows]) / _CLAIM_TEMPERATURE_BITS)
        shares: Array = (votes / (1 + votes.sum(axis=0))).mean(axis=1)
        return shares

    def advantages(self, locations: list[Array]) -> Array:
        """For each location: by how much its patches lie nearer to the query's than any rival's, beyond chance."""
        nearest = np.array([self._nearest[rows].min(axis=0) for rows in locations])
        second = np.sort(np.vstack([nearest, np.full((2, nearest.shape[1]), _UNMATCHED_DISTANCE)]), axis=0)[1]
        margins = np.maximum(second - nearest - _NOISE_BITS, 0)
        return np.asarray(np.sqrt(np.square(margins).mean(axis=1)) / _ADVANTAGE_UNIT_BITS)

    def dvem(self, locations: list[Array]) -> Array:
        """DVEM's score for each location, given as rows of verified hits."""
        size, parameters = self.shortlist.features.elements.size, self.shortlist.searcher.dvem_parameters
        return location_scores(self._clouds(locations), self._points, size, parameters)

    def distinctiveness(self, locations: list[Array], which: int) -> tuple[Array, Array]:
        """For each query element: how strongly it matches one of the locations, and its geo-distinctiveness."""
        clouds, parameters = self._clouds(locations), self.shortlist.searcher.dvem_parameters
        regions = regions_of(self._points, self.shortlist.features.elements.size, parameters.a)
        return clouds[which], geo_distinctiveness(clouds, regions, replace(parameters, smoothed=True))

    @cached_property
    def _points(self) -> Array:
        return self.shortlist.features.elements.points

    @cached_property
    def _pair_likeness(self) -> Array:
        """Of all the hits' matches, one hit after the other."""
        return np.asarray(LIKENESS[np.concatenate([matches.distances for matches in self.matches.values()])])

    def _sum_by_hit(self, of_pairs: Array) -> Array:
        """As a share of the query's elements."""
        rows = np.repeat(list(self.matches), [len(matches.ours) for matches in self.matches.values()])
        return np.bincount(rows, of_pairs, len(self.shortlist.hits)) / len(self._points)

    @cached_property
    def _nearest(self) -> Array:
        """(hits, patches): the distance from each of the query's patches to the hit's nearest."""
        nearest = np.full((len(self.shortlist.hits), len(self._points)), _CHANCE_DISTANCE)
        for row, matches in self.matches.items():
            nearest[row] = matches.nearest
        return nearest

    def _clouds(self, locations: list[Array]) -> Array:
        labels = np.repeat(np.arange(len(locations)), [len(rows) for rows in locations])
        scores = self.element_scores[np.concatenate(locations)]
        return element_clouds(scores, labels, len(locations), self.shortlist.searcher.dvem_parameters)


def verify(shortlist: Shortlist, rows: Array) -> Verification:
    """Match the query's elements with those of these hits, and check the matches' geometry."""
    searcher, keys = shortlist.searcher, shortlist.hits.keys[rows]
    fetched = zip(rows.tolist(), searcher.shards.features(keys, searcher.version) if len(rows) else [], strict=True)
    references = {row: features for row, features in fetched if features}
    match = searcher.preset.matcher(shortlist.features)
    return Verification(shortlist, references, {row: match(each.elements) for row, each in references.items()})
