"""The coarse scale: the shortlist's candidate locations, and the evidence for each."""

from dataclasses import dataclass

import numpy as np

from geotag.arrays import Array, groups
from geotag.dvem.locations import candidate_locations
from geotag.geo import Area
from geotag.locating.choice import Evidence
from geotag.locating.shortlist import Shortlist

PLACE_M = 1000.0
UNCONTESTED = "similarity_uncontested"
_MOST_PLACES = 6
_VERIFIED_A_PLACE = 4
_BEST_FEW = 3
_RIVALS_FOR_HALF_A_CONTEST = 3
# What a photo of somewhere else typically scores. It stands in for missing rivals and missing references.
_BACKGROUND = {"similarity": 0.4, "likeness": 0.1}


@dataclass(frozen=True)
class Places:
    members: list[Array]
    """For each place, its rows of the shortlist."""
    points: Array
    """Where each place's most similar reference was taken."""
    evidence: Evidence


def find_places(shortlist: Shortlist, near: Area | None = None) -> Places:
    """The shortlist must not be empty."""
    labels, _ = candidate_locations(shortlist.hits.points, PLACE_M)
    members = groups(labels)
    hinted = [rows for rows in members[_MOST_PLACES:] if near and near.contains(shortlist.hits.points[rows[0]])]
    members = members[:_MOST_PLACES] + hinted[: _MOST_PLACES // 2]
    verified = [rows[:_VERIFIED_A_PLACE] for rows in members]
    shortlist.verify(np.concatenate(verified))

    def best_few(values: Array, rows_of: list[Array], background: float) -> Array:
        padded = [sorted(values[rows].tolist(), reverse=True) + [background] * _BEST_FEW for rows in rows_of]
        return np.array([sum(place[:_BEST_FEW]) / _BEST_FEW for place in padded])

    def each(reduce: np.ufunc, values: Array) -> Array:
        return np.array([reduce.reduce(values[rows]) for rows in members], float)

    similarities = shortlist.hits.similarities
    evidence = {
        "similarity": each(np.maximum, similarities),
        "similarity_few": best_few(similarities, members, _BACKGROUND["similarity"]),
        "share": each(np.add, shortlist.shares),
        "likeness": each(np.maximum, shortlist.likeness),
        "likeness_few": best_few(shortlist.likeness, verified, _BACKGROUND["likeness"]),
        "dvem": np.sqrt(shortlist.dvem(verified)),
        "gvr": np.log1p(each(np.add, shortlist.likeness)),
        "whitened": each(np.maximum, shortlist.whitened_similarities),
        "whitened_few": best_few(shortlist.whitened_similarities, members, 0),
        "whitened_share": each(np.add, shortlist.whitened_shares),
        "mmlc": each(np.maximum, shortlist.class_scores),
    }
    # Leading, or explaining most of the query, proves little where few places were in the race.
    contest = labels.max() / (labels.max() + _RIVALS_FOR_HALF_A_CONTEST)
    evidence |= {f"{name}_lead": contest * _lead(values, name) for name, values in evidence.items()}
    evidence |= {name: contest * evidence[name] for name in ("share", "whitened_share")}
    evidence[UNCONTESTED] = (1 - contest) * evidence["similarity_few"]
    return Places(members, shortlist.hits.points[[rows[0] for rows in members]], evidence)


def _lead(values: Array, name: str) -> Array:
    """Each place's value less its best rival's."""
    second, first = np.sort(np.append(values, [_BACKGROUND.get(name.removesuffix("_few"), 0)] * 2))[-2:]
    lead: Array = values - np.where(values == first, second, first)
    return lead
