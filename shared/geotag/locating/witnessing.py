"""The second witness's evidence: whether a model of another family also sees the query in a place's references."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from geotag.arrays import Array, ridge_weights, unit
from geotag.locating.places import Places, lead, mean_of_best, per_place, spread
from geotag.locating.verification import Verification
from geotag.models.calibration import ordinary_photo

# What a look-alike from somewhere else typically scores. It stands in for missing rivals and missing references.
_BACKGROUND = 0.3
# Photos this alike are a burst, which says nothing of how a place varies.
_TWIN_COSINE = 0.95

FromRendition = Callable[[str], Array]
"""The vector of the reference with this id, where the index does not hold it."""


def add_testimony(
    places: Places, verification: Verification, query: Array, from_rendition: FromRendition | None = None
) -> Places:
    hits, rows = verification.shortlist.hits, places.viewpoints.rows
    vectors = np.array(
        [
            from_rendition(hits.details(row).id) if from_rendition else verification.references[row].witness
            for row in rows
        ]
    )
    # All photos have much in common. What is left without that is what this one shows.
    vectors, query = unit(vectors - ordinary_photo()), unit(query - ordinary_photo())
    cosines, between = vectors @ query, vectors @ vectors.T
    ranked = np.argsort(-cosines, kind="stable")
    members = [ranked[np.isin(rows[ranked], place)] for place in places.members]
    few = mean_of_best(cosines, members, _BACKGROUND)
    evidence = {
        "witness": per_place(np.maximum, cosines, members),
        "witness_lead": places.contest * lead(few, _BACKGROUND),
        "witness_share": places.contest * per_place(np.add, ridge_weights(between, cosines), members),
        # How much of the query the place's photos explain together.
        "witness_fit": np.array(
            [cosines[own] @ ridge_weights(between[np.ix_(own, own)], cosines[own]) for own in members]
        ),
        "witness_variety": np.array([spread(between[np.ix_(own, own)], _TWIN_COSINE) for own in members]),
    }
    return replace(places, evidence={**places.evidence, **evidence}, stage="witnessed")
