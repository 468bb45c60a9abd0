"""The coarse scale: the shortlist's hits grouped into places, and sums over each place's hits."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from geotag.arrays import Array, groups
from geotag.dvem.locations import candidate_locations
from geotag.locating.retrieval import Shortlist
from geotag.mmlc.tags import tag_key
from geotag.models.calibration import Stage
from geotag.models.logit import Evidence
from geotag.models.spots import Viewpoints

# One lucky reference should not carry a place, and a young place has no more than this.
_BEST_FEW = 3
# Between photos of one place, for either model. It stands in for the photos that a place lacks.
_TYPICAL_COSINE = 0.6
# With this many rivals, a lead counts half of what it would against a whole index.
_RIVALS_FOR_HALF_A_CONTEST = 3


@dataclass(frozen=True)
class Places:
    members: list[Array]
    """For each place, its rows of the shortlist."""
    verified: list[Array]
    """Those of them that its evidence rests on."""
    points: Array
    """Where each place's best reference was taken."""
    evidence: Evidence
    viewpoints: Viewpoints
    """The references, of all places, that may have been taken where the query was."""
    contest: float = 1.0
    """See `contest_of`."""
    stage: Stage = "verified"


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
    """`background` stands in for the references that a place lacks, and for those that score less."""
    padded = [sorted([*values[rows].tolist(), *[background] * _BEST_FEW], reverse=True) for rows in members]
    return np.array([sum(place[:_BEST_FEW]) / _BEST_FEW for place in padded])


def spread(between: Array, twin: float) -> float:
    """By how much a place's photos are less alike than is typical, from the cosines of its best few with all of it.

    Photos as alike as `twin` are a burst, which says nothing of how a place varies.
    """
    nearest = np.sort(np.where(between[:_BEST_FEW] < twin, between[:_BEST_FEW], -np.inf))[:, -_BEST_FEW:]
    return float(np.where(np.isfinite(nearest), _TYPICAL_COSINE - nearest, 0).sum() / (_BEST_FEW * len(nearest)))


def contest_of(places: int) -> float:
    """From 0 to 1. Leading, or explaining most of the query, proves little where few places were in the race."""
    return (places - 1) / (places - 1 + _RIVALS_FOR_HALF_A_CONTEST)


def with_leads(evidence: dict[str, Array], contest: float, backgrounds: Mapping[str, float]) -> dict[str, Array]:
    leads = {name: lead(values, backgrounds.get(name.removesuffix("_few"), 0)) for name, values in evidence.items()}
    return evidence | {f"{name}_lead": contest * values for name, values in leads.items()}


def lead(values: Array, background: float) -> Array:
    """Each place's value less its best rival's."""
    second, first = sorted([*values.tolist(), background, background])[-2:]
    leads: Array = values - np.where(values == first, second, first)
    return leads
