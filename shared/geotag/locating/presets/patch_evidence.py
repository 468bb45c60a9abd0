"""What descriptors and patch matches say for each place, and for each viewpoint within the best."""

import numpy as np

from geotag.arrays import Array
from geotag.locating.places import Places, group_by_place, lead, mean_of_best, per_place
from geotag.locating.presets.variety import variety
from geotag.locating.retrieval import Shortlist
from geotag.locating.verification import Verification
from geotag.models.logit import Evidence
from geotag.models.spots import closeness

UNCONTESTED = "similarity_uncontested"
# The right place is all but always among the first few, and each costs four matchings.
_MAX_PLACES = 6
# One more than the evidence averages, so that one poor reference costs nothing.
_VERIFIED_A_PLACE = 4
# With this many rivals, a lead counts half of what it would against a whole index.
_RIVALS_FOR_HALF_A_CONTEST = 3
# What a photo of somewhere else typically scores. It stands in for missing rivals and missing references.
_BACKGROUND = {"similarity": 0.4, "likeness": 0.1}


def rows_to_verify(shortlist: Shortlist) -> Array:
    members, _ = _promising_places(shortlist)
    return np.array([row for rows in members for row in rows[:_VERIFIED_A_PLACE]], int)


def place_evidence(verification: Verification) -> Places | None:
    shortlist, likeness = verification.shortlist, verification.likeness
    members, rivals = _promising_places(shortlist)
    if not members:
        return None
    similarities, verified = shortlist.hits.similarities, [rows[:_VERIFIED_A_PLACE] for rows in members]
    evidence = {
        "similarity": per_place(np.maximum, similarities, members),
        "similarity_few": mean_of_best(similarities, members, _BACKGROUND["similarity"]),
        "share": per_place(np.add, shortlist.shares, members),
        "likeness": per_place(np.maximum, likeness, verified),
        "likeness_few": mean_of_best(likeness, verified, _BACKGROUND["likeness"]),
        "dvem": np.sqrt(verification.dvem(verified) / verification.element_scores.shape[1]),
        "advantage": verification.advantages(verified),
        "gvr": np.log1p(per_place(np.add, likeness, verified)),
        "whitened": per_place(np.maximum, shortlist.whitened_similarities, members),
        "whitened_few": mean_of_best(shortlist.whitened_similarities, members, 0),
        "whitened_share": per_place(np.add, shortlist.whitened_shares, members),
        "mmlc": per_place(np.maximum, shortlist.class_scores, members),
    }
    # Leading, or explaining most of the query, proves little where few places were in the race.
    contest = rivals / (rivals + _RIVALS_FOR_HALF_A_CONTEST)
    for name, values in list(evidence.items()):
        evidence[f"{name}_lead"] = contest * lead(values, _BACKGROUND.get(name.removesuffix("_few"), 0))
    evidence |= {name: contest * evidence[name] for name in ("share", "whitened_share")}
    varieties = variety(verification, members, verified, evidence["similarity"])
    evidence |= {name: contest * values for name, values in varieties.items()}
    evidence[UNCONTESTED] = (1 - contest) * evidence["similarity_few"]
    return Places(members, verified, shortlist.hits.points[[rows[0] for rows in members]], evidence)


def viewpoint_evidence(verification: Verification, rows: Array) -> Evidence:
    shortlist = verification.shortlist
    return {
        "whitened": shortlist.whitened_similarities[rows],
        "whitened_share": shortlist.whitened_shares[rows],
        "likeness": verification.likeness[rows],
        "dvem": np.sqrt(verification.dvem(list(rows[:, None])) / verification.element_scores.shape[1]),
        "mmlc": shortlist.class_scores[rows],
        "claim": verification.claims(rows),
        "rarity": -shortlist.hubness(rows),
        # Without this, a much photographed spot would win by numbers alone.
        "solitude": -np.log(closeness(shortlist.hits.points[rows, None], shortlist.hits.points).sum(axis=1)),
    }


def _promising_places(shortlist: Shortlist) -> tuple[list[Array], int]:
    """The places worth verifying, and how many rivals each has in the whole shortlist."""
    hits, near = shortlist.hits, shortlist.near
    places = group_by_place(shortlist, np.arange(len(hits)))
    # A place whose photos together explain the query is worth verifying, even where none of them ranks high alone.
    promise = per_place(np.maximum, hits.similarities, places) + per_place(np.add, shortlist.whitened_shares, places)
    places = [places[at] for at in np.argsort(-promise, kind="stable")]
    hinted = [rows for rows in places[_MAX_PLACES:] if near and near.contains(hits.points[rows[0]])]
    return places[:_MAX_PLACES] + hinted[: _MAX_PLACES // 2], len(places) - 1
