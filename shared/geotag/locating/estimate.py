"""From a photo's features to its likeliest places, its spot in the best of them, and its landmark."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from geotag.arrays import Array
from geotag.geo import to_degrees
from geotag.locating.calibration import Calibration, Method
from geotag.locating.choice import probabilities
from geotag.locating.places import Places, find_places
from geotag.locating.shortlist import Shortlist
from geotag.locating.spots import find_spot, find_viewpoints
from geotag.mmlc.tags import tag_key
from geotag.results import Candidate, Landmark

_MOST_CANDIDATES = 5
_REFERENCES_SHOWN = 5
# The radius is calibrated on the references' full features. A glance places a photo less exactly.
_GLANCE_RADIUS = 1.15
# A hint is right about 49 times in 50. It counts only against places outside, so that it alone never makes a pin.
_ODDS_OUTSIDE_HINT = 0.02


@dataclass(frozen=True)
class Estimate:
    candidates: list[Candidate]
    radius_m: float = 0
    landmark: Landmark | None = None
    places: Places | None = None
    best: int = 0
    """Which of the places the first candidate is."""
    is_torn: bool = False
    """Between spots of that place."""

    @property
    def confidence(self) -> float:
        return self.candidates[0].confidence if self.candidates else 0.0


def estimate(shortlist: Shortlist, calibration: Calibration, method: Method) -> Estimate:
    places, near = find_places(shortlist), shortlist.near
    if places is None:
        return Estimate([])
    odds = np.where(near.contains(places.points), 1, _ODDS_OUTSIDE_HINT) if near else 1.0
    chances = probabilities(places.evidence, calibration.places[method], odds)
    best, *others = np.argsort(-chances, kind="stable")[:_MOST_CANDIDATES]

    def candidate(place: int, point: Array, rows: Array) -> Candidate:
        lat, lon = to_degrees(point)
        references = [shortlist.hits.details(row).id for row in rows[:_REFERENCES_SHOWN]]
        return Candidate(lat=lat, lon=lon, confidence=round(float(chances[place]), 5), references=references)

    # VisNN is by definition the nearest neighbour's own position.
    viewpoints = find_viewpoints(shortlist, places.members[best][: 1 if method == "visnn" else None])
    spot = find_spot(viewpoints, calibration.spots)
    candidates = [candidate(best, spot.point, viewpoints.rows[np.argsort(-spot.chances, kind="stable")])]
    candidates += [candidate(place, places.points[place], places.members[place]) for place in others]
    is_glance = getattr(shortlist.features.elements, "kept", None) is not None
    factor = calibration.radius_factor * (_GLANCE_RADIUS if is_glance else 1)
    radius_m = round(max(factor * spot.spread_m, spot.accuracy_m), 1)
    return Estimate(
        candidates,
        radius_m,
        _landmark(shortlist, viewpoints.rows, spot.chances, chances[best]),
        places,
        int(best),
        spot.is_torn,
    )


def _landmark(shortlist: Shortlist, rows: Array, chances: Array, confidence: float) -> Landmark | None:
    """The label that most of the viewpoints' weight stands behind."""
    clusters, given = shortlist.landmarks[rows].tolist(), [shortlist.hits.details(row).landmark for row in rows]
    # A name given since the last training already wins over the one discovered for its cluster.
    renamed = {cluster: name for cluster, name in zip(clusters[::-1], given[::-1], strict=True) if name}
    votes: defaultdict[str, float] = defaultdict(float)
    spellings: dict[str, str] = {}
    for cluster, name, chance in zip(clusters, given, chances.tolist(), strict=True):
        if label := name or (cluster >= 0 and (renamed.get(cluster) or shortlist.searcher.landmarks.labels[cluster])):
            votes[spellings.setdefault(tag_key(label), label)] += chance
    label = max(votes, key=votes.__getitem__, default=None)
    return Landmark(label=label, score=round(votes[label] * confidence, 4)) if label and votes[label] > 0.5 else None
