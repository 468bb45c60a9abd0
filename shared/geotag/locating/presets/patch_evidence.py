"""What descriptors and patch matches say for each reference's viewpoint, and from those for each place."""

import numpy as np

from geotag.arrays import Array
from geotag.locating.places import Places, contest_of, group_by_place, lead, mean_of_best, per_place, with_leads
from geotag.locating.presets.variety import variety
from geotag.locating.retrieval import Shortlist
from geotag.locating.verification import Verification
from geotag.models.calibration import GLANCES, Stage
from geotag.models.logit import probabilities
from geotag.models.spots import Viewpoints, closeness

# In a city, the descriptors rank the right street among their best 50 for nine photos in ten, and first for few.
_VERIFIED = 50
# The nearest descriptors are verified wherever whitening ranks them, and so are the best inside a hinted area.
_ALWAYS_VERIFIED = 5
# The right place is all but always among the first few.
_MAX_PLACES = 6
# One more than the evidence averages, so that one poor reference costs nothing.
_WEIGHED_A_PLACE = 4
# What a photo of somewhere else typically scores. It stands in for missing rivals and missing references.
_BACKGROUND = {"similarity": 0.4, "likeness": 0.07, "in_place": 0.04}
# Nine true matches in ten score less. More says nothing more, and must not drown out the second witness.
_CEILINGS = {"likeness_few": 0.15, "inliers": 0.4, "advantage": 0.3}
# References this near each other see much the same, so each one's share of the query speaks for the others too.
_NEIGHBOURHOOD_M = 40.0
# Keeps the logarithm of a share finite, and tells no two hopeless references apart.
_MIN_SHARE = 1e-3


def rows_to_verify(shortlist: Shortlist) -> Array:
    if shortlist.features.is_glance or not len(shortlist.hits):
        return np.zeros(0, int)
    ranked, near = np.argsort(-shortlist.whitened_similarities, kind="stable"), shortlist.near
    hinted = ranked[near.contains(shortlist.hits.points[ranked])] if near else ranked[:0]
    nearest = np.arange(len(ranked))
    return np.unique(np.concatenate([ranked[:_VERIFIED], nearest[:_ALWAYS_VERIFIED], hinted[:_ALWAYS_VERIFIED]]))


def place_evidence(verification: Verification) -> Places | None:
    shortlist = verification.shortlist
    if shortlist.features.glance is not None:
        return _glance_evidence(shortlist, GLANCES[shortlist.features.glance])
    if not verification.matches:
        return None
    viewpoints = _viewpoints(verification, np.array(sorted(verification.matches)))
    chances = np.zeros(len(shortlist.hits))
    chances[viewpoints.rows] = probabilities(viewpoints.evidence, shortlist.searcher.models.calibration.spots)
    everywhere = group_by_place(shortlist, np.argsort(-chances, kind="stable"))
    members = _worth_weighing(shortlist, [rows for rows in everywhere if chances[rows[0]]], chances)
    verified = [rows[chances[rows] > 0][:_WEIGHED_A_PLACE] for rows in members]
    likeness, contest = verification.likeness, contest_of(len(everywhere))
    evidence = _descriptor_evidence(shortlist, members) | {
        "whitened": per_place(np.maximum, shortlist.whitened_similarities, members),
        "mmlc": per_place(np.maximum, shortlist.class_scores, members),
        "likeness_few": mean_of_best(likeness, verified, _BACKGROUND["likeness"]),
        "inliers": np.sqrt(per_place(np.maximum, verification.inliers, members)),
        "dvem": np.sqrt(verification.dvem(verified) / verification.element_scores.shape[1]),
        "gvr": np.log1p(per_place(np.add, verification.element_scores.sum(axis=1), verified)),
    }
    evidence = with_leads(evidence, contest, _BACKGROUND) | {
        "in_place_lead": lead(per_place(np.maximum, verification.likeness_in_place, verified), _BACKGROUND["in_place"]),
        "advantage": verification.advantages(verified),
        "whitened_share": contest * per_place(np.add, shortlist.whitened_shares, members),
        "variety": contest * variety(shortlist.hits.descriptors, members, evidence["similarity"]),
        "similarity_uncontested": (1 - contest) * evidence["similarity_few"],
    }
    evidence |= {name: np.minimum(evidence[name], ceiling) for name, ceiling in _CEILINGS.items()}
    points = shortlist.hits.points[[rows[0] for rows in members]]
    return Places(members, verified, points, evidence, viewpoints, contest)


def _glance_evidence(shortlist: Shortlist, stage: Stage) -> Places | None:
    """From the descriptors alone, which is enough to turn a photo away."""
    hits = shortlist.hits
    if not len(hits):
        return None
    everywhere = group_by_place(shortlist, np.arange(len(hits)))
    members, contest = everywhere[:_MAX_PLACES], contest_of(len(everywhere))
    evidence = with_leads(_descriptor_evidence(shortlist, members), contest, _BACKGROUND)
    best = np.array([rows[0] for rows in members])
    viewpoints = Viewpoints(best, hits.points[best], hits.accuracies_m[best], {})
    return Places(members, [rows[:1] for rows in members], hits.points[best], evidence, viewpoints, contest, stage)


def _descriptor_evidence(shortlist: Shortlist, members: list[Array]) -> dict[str, Array]:
    return {
        "similarity": per_place(np.maximum, shortlist.hits.similarities, members),
        "similarity_few": mean_of_best(shortlist.hits.similarities, members, _BACKGROUND["similarity"]),
    }


def _viewpoints(verification: Verification, rows: Array) -> Viewpoints:
    """Every verified photo against every other, whichever place it is of."""
    shortlist, points = verification.shortlist, verification.shortlist.hits.points[rows]
    offsets = points - points[0]
    distances = np.linalg.norm(offsets[:, None] - offsets, axis=-1)
    evidence = {
        "similarity": shortlist.hits.similarities[rows],
        "whitened": shortlist.whitened_similarities[rows],
        "neighbours_share": closeness(distances, _NEIGHBOURHOOD_M) @ shortlist.whitened_shares[rows],
        "likeness": verification.likeness[rows],
        "resemblance": verification.resemblance[rows],
        "in_place": verification.likeness_in_place[rows],
        "inliers": verification.inliers[rows],
        "dvem": np.sqrt(verification.dvem(list(rows[:, None])) / verification.element_scores.shape[1]),
        "mmlc": shortlist.class_scores[rows],
        "claim": np.log(verification.claims(rows) + _MIN_SHARE),
        "rarity": -shortlist.hubness(rows),
        # Without this, a much photographed spot would win by numbers alone.
        "solitude": -np.log(closeness(distances).sum(axis=1)),
    }
    return Viewpoints(rows, points, shortlist.hits.accuracies_m[rows], evidence)


def _worth_weighing(shortlist: Shortlist, places: list[Array], chances: Array) -> list[Array]:
    """The likeliest by their viewpoints, the nearest neighbour's, and the likeliest inside a hinted area."""
    ranked = [places[at] for at in np.argsort(-per_place(np.add, chances, places), kind="stable")]
    near, rest = shortlist.near, ranked[_MAX_PLACES:]
    hinted = [rows for rows in rest if near and near.contains(shortlist.hits.points[rows[0]]) and 0 not in rows]
    return ranked[:_MAX_PLACES] + [rows for rows in rest if 0 in rows] + hinted[: _MAX_PLACES // 2]
