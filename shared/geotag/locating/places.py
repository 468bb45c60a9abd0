"""The coarse scale: the shortlist's candidate locations, and the evidence for each."""

from dataclasses import dataclass

import numpy as np

from geotag.arrays import Array, groups
from geotag.dvem.locations import candidate_locations
from geotag.locating.choice import Evidence
from geotag.locating.shortlist import Shortlist
from geotag.locating.variety import variety
from geotag.mmlc.tags import tag_key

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
    verified: list[Array]
    """Those of them that its evidence rests on."""
    points: Array
    """Where each place's best reference was taken."""
    evidence: Evidence


def find_places(shortlist: Shortlist) -> Places | None:
    """None where nothing matches."""
    if not len(shortlist.hits):
        return None
    return _places_as_published(shortlist) if shortlist.is_paper else _places(shortlist)


def _places(shortlist: Shortlist) -> Places:
    everywhere, near = _locations(shortlist, np.arange(len(shortlist.hits))), shortlist.near
    similarities = shortlist.hits.similarities
    # A place whose photos together explain the query is worth verifying, even where none of them ranks high alone.
    promise = _each(np.maximum, similarities, everywhere) + _each(np.add, shortlist.whitened_shares, everywhere)
    everywhere = [everywhere[at] for at in np.argsort(-promise, kind="stable")]
    hinted = [rows for rows in everywhere[_MOST_PLACES:] if near and near.contains(shortlist.hits.points[rows[0]])]
    members = everywhere[:_MOST_PLACES] + hinted[: _MOST_PLACES // 2]
    verified = [rows[:_VERIFIED_A_PLACE] for rows in members]
    shortlist.verify(np.concatenate(verified))
    evidence = {
        "similarity": _each(np.maximum, similarities, members),
        "similarity_few": _best_few(similarities, members, _BACKGROUND["similarity"]),
        "share": _each(np.add, shortlist.shares, members),
        "likeness": _each(np.maximum, shortlist.likeness, verified),
        "likeness_few": _best_few(shortlist.likeness, verified, _BACKGROUND["likeness"]),
        "dvem": np.sqrt(shortlist.dvem(verified) / shortlist.element_scores.shape[1]),
        "advantage": shortlist.advantages(verified),
        "gvr": np.log1p(_each(np.add, shortlist.likeness, verified)),
        "whitened": _each(np.maximum, shortlist.whitened_similarities, members),
        "whitened_few": _best_few(shortlist.whitened_similarities, members, 0),
        "whitened_share": _each(np.add, shortlist.whitened_shares, members),
        "mmlc": _each(np.maximum, shortlist.class_scores, members),
    }
    # Leading, or explaining most of the query, proves little where few places were in the race.
    contest = (len(everywhere) - 1) / (len(everywhere) - 1 + _RIVALS_FOR_HALF_A_CONTEST)
    for name, values in list(evidence.items()):
        evidence[f"{name}_lead"] = contest * _lead(values, _BACKGROUND.get(name.removesuffix("_few"), 0))
    evidence |= {name: contest * evidence[name] for name in ("share", "whitened_share")}
    varieties = variety(shortlist, members, verified, evidence["similarity"])
    evidence |= {name: contest * values for name, values in varieties.items()}
    evidence[UNCONTESTED] = (1 - contest) * evidence["similarity_few"]
    return Places(members, verified, shortlist.hits.points[[rows[0] for rows in members]], evidence)


def _places_as_published(shortlist: Shortlist) -> Places | None:
    """Every hit is verified, and those that pass are ranked by their geometry."""
    shortlist.verify(np.arange(len(shortlist.hits)))
    strengths = shortlist.element_scores.sum(axis=1)
    ranked = np.argsort(-strengths, kind="stable")[: np.count_nonzero(strengths)]
    if not len(ranked):
        return None
    members = _locations(shortlist, ranked)
    dvem, summed = shortlist.dvem(members), _each(np.add, strengths, members)
    evidence = {
        "dvem": np.log1p(dvem),
        "gvr": np.log1p(summed),
        "nearest": np.log1p(_each(np.maximum, strengths, members)),
    }
    evidence |= {f"{name}_lead": _lead(values, 0) for name, values in evidence.items()}
    # Match strength breaks DVEM's ties and says how sure its winner is. It lifts no other location above that.
    is_winner = np.arange(len(members)) == np.lexsort((summed, dvem))[-1]
    evidence["winners_strength"] = is_winner * evidence["gvr"]
    evidence["winners_lead"] = is_winner * evidence["gvr_lead"].clip(min=0)
    return Places(members, members, shortlist.hits.points[[rows[0] for rows in members]], evidence)


def _locations(shortlist: Shortlist, ranked: Array) -> list[Array]:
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


def _each(reduce: np.ufunc, values: Array, members: list[Array]) -> Array:
    return np.array([reduce.reduce(values[rows]) for rows in members], float)


def _best_few(values: Array, members: list[Array], background: float) -> Array:
    padded = [sorted(values[rows].tolist(), reverse=True) + [background] * _BEST_FEW for rows in members]
    return np.array([sum(place[:_BEST_FEW]) / _BEST_FEW for place in padded])


def _lead(values: Array, background: float) -> Array:
    """Each place's value less its best rival's."""
    second, first = sorted([*values.tolist(), background, background])[-2:]
    lead: Array = values - np.where(values == first, second, first)
    return lead
