"""Decide: the likeliest places, the spot within the best of them, its radius and its landmark."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from geotag.arrays import Array
from geotag.geo import to_degrees
from geotag.locating.places import Places
from geotag.locating.retrieval import Shortlist
from geotag.locating.verification import Verification
from geotag.mmlc.tags import tag_key
from geotag.models.logit import probabilities
from geotag.models.spots import find_spot
from geotag.options import Method
from geotag.results import Candidate, Landmark

_MAX_CANDIDATES = 5
_REFERENCES_SHOWN = 5
# Only a known position is certain, and a threshold of 1 means no pins.
_MAX_CONFIDENCE = 0.99999
# A hint is right about 49 times in 50. It counts only against places outside, so that it alone never makes a pin.
_ODDS_OUTSIDE_HINT = 0.02


@dataclass(frozen=True)
class Estimate:
    verification: Verification
    candidates: list[Candidate]
    radius_m: float = 0
    landmark: Landmark | None = None
    places: Places | None = None
    best: int = 0
    """Which of the places the first candidate is."""

    @property
    def confidence(self) -> float:
        return self.candidates[0].confidence if self.candidates else 0.0


def decide(verification: Verification, places: Places | None, method: Method, odds: Array | float = 1.0) -> Estimate:
    """`odds` is what other evidence says for each place."""
    shortlist, calibration = verification.shortlist, verification.shortlist.searcher.models.calibration
    if places is None:
        return Estimate(verification, [])
    chances = place_chances(shortlist, places, method, odds)
    best, *others = np.argsort(-chances, kind="stable")[:_MAX_CANDIDATES]

    def candidate(place: int, point: Array, rows: Array) -> Candidate:
        lat, lon = to_degrees(point)
        references = [shortlist.hits.details(row).id for row in rows[:_REFERENCES_SHOWN]]
        return Candidate(
            lat=lat, lon=lon, confidence=min(round(float(chances[place]), 5), _MAX_CONFIDENCE), references=references
        )

    # VisNN is by definition the nearest neighbour's own position.
    viewpoints = places.viewpoints.among(places.members[best])
    viewpoints = viewpoints.among(viewpoints.rows[:1]) if method == "visnn" else viewpoints
    spot = find_spot(viewpoints, calibration.spots, calibration.spot_kernel_m)
    candidates = [candidate(best, spot.point, viewpoints.rows[np.argsort(-spot.chances, kind="stable")])]
    candidates += [candidate(place, places.points[place], places.members[place]) for place in others]
    radius_m = round(max(calibration.radius_factor * spot.spread_m, spot.accuracy_m), 1)
    landmark = _landmark(shortlist, viewpoints.rows, spot.chances, chances[best])
    return Estimate(verification, candidates, radius_m, landmark, places, int(best))


def place_chances(shortlist: Shortlist, places: Places, method: Method, odds: Array | float = 1.0) -> Array:
    near, weights = shortlist.near, shortlist.searcher.models.calibration.weights(method, places.stage)
    hinted = np.where(near.contains(places.points), 1, _ODDS_OUTSIDE_HINT) if near else 1.0
    return probabilities(places.evidence, weights, odds * hinted)


def _landmark(shortlist: Shortlist, rows: Array, chances: Array, confidence: float) -> Landmark | None:
    """The label that most of the viewpoints' weight stands behind."""
    searcher, votes = shortlist.searcher, defaultdict[str, float](float)
    photos = [shortlist.hits.details(row) for row in rows]
    labels = searcher.models.landmarks.labels_for(searcher.viewer, photos, shortlist.landmarks[rows])
    spellings: dict[str, str] = {}
    for label, chance in zip(labels, chances.tolist(), strict=True):
        if label:
            votes[spellings.setdefault(tag_key(label), label)] += chance
    label = max(votes, key=votes.__getitem__, default=None)
    return Landmark(label=label, score=round(votes[label] * confidence, 4)) if label and votes[label] > 0.5 else None
