"""The coarse scale: the shortlist's hits grouped into places, and sums over each place's hits."""

from dataclasses import dataclass

import numpy as np

from geotag.arrays import Array, groups
from geotag.dvem.locations import candidate_locations
from geotag.locating.retrieval import Shortlist
from geotag.mmlc.tags import tag_key
from geotag.models.logit import Evidence

# One lucky reference should not carry a place, and a young place has no more than this.
_BEST_FEW = 3


@dataclass(frozen=True)
class Places:
    members: list[Array]
    """For each place, its rows of the shortlist."""
    verified: list[Array]
    """Those of them that its evidence rests on."""
    points: Array
    """Where each place's best reference was taken."""
    evidence: Evidence


def group_by_place(shortlist: Shortlist, ranked: Array) -> list[Array]:
    """The ranked rows in groups, in the order of their best."""
    tuning = shortlist.searcher.tuning
    labels, _ = candidate_locations(shortlist.hits.points[ranked], tuning.location_m)
    if tuning.by_landmark:
        names = (tag_key(shortlist.hits.details(row).landmark or "") for row in ranked)
        numbers: dict[object, int] = {}
        labels = np.array(
            [numbers.setdefault(name or label, len(numbers)) for name, label in zip(names, labels, strict=True)]
        )
    return [ranked[rows] for rows in groups(labels)]


def per_place(reduce: np.ufunc, values: Array, members: list[Array]) -> Array:
    return np.array([reduce.reduce(values[rows]) for rows in members], float)


def mean_of_best(values: Array, members: list[Array], background: float) -> Array:
    """`background` stands in for the references that a place lacks."""
    padded = [sorted(values[rows].tolist(), reverse=True) + [background] * _BEST_FEW for rows in members]
    return np.array([sum(place[:_BEST_FEW]) / _BEST_FEW for place in padded])


def lead(values: Array, background: float) -> Array:
    """Each place's value less its best rival's."""
    second, first = sorted([*values.tolist(), background, background])[-2:]
    leads: Array = values - np.where(values == first, second, first)
    return leads
