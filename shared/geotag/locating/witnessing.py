"""The second witness's evidence: whether a model of another family also sees the query in a place's references."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from geotag.arrays import Array, unit
from geotag.locating.places import Places, mean_of_best, per_place, with_leads
from geotag.locating.verification import Verification
from geotag.models.calibration import ordinary_photo

# What a look-alike from somewhere else typically scores. It stands in for missing rivals and missing references.
_BACKGROUND = {"witness": 0.3, "raw": 0.65}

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
    cosines, raw = np.full(len(hits), -1.0), np.full(len(hits), -1.0)
    # All photos have much in common. What is left without that is what this one shows.
    cosines[rows] = unit(vectors - ordinary_photo()) @ unit(query - ordinary_photo())
    raw[rows] = vectors @ query
    evidence = {
        "witness": per_place(np.maximum, cosines, places.members),
        "witness_few": mean_of_best(cosines, places.members, _BACKGROUND["witness"]),
        "raw": per_place(np.maximum, raw, places.members),
        "raw_few": mean_of_best(raw, places.members, _BACKGROUND["raw"]),
    }
    centred = np.zeros((len(hits), len(query)), np.float32)
    centred[rows] = unit(vectors - ordinary_photo())
    gap = []
    for m in places.members:
        m = m[cosines[m] > -1]
        top = m[np.argsort(-cosines[m])[:3]]
        G = centred[top] @ centred[m].T
        G[G > 0.95] = -1
        nn = np.sort(G)[:, -3:]
        gap.append(np.where(nn > -1, nn - 0.6, 0).sum() / (3 * len(top)))
    evidence["witness_variety"] = -np.array(gap)
    evidence = with_leads(evidence, places.contest, _BACKGROUND)
    return replace(places, evidence={**places.evidence, **evidence}, stage="witnessed")
