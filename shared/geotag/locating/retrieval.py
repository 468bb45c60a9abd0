"""Asking the index for a query's nearest references, less those that it may not match."""

from dataclasses import dataclass, field, replace

import numpy as np

from geotag.arrays import Array
from geotag.dvem.scoring import Parameters
from geotag.dvem.verification import matcher
from geotag.geo import Area
from geotag.index.search import MOST_HITS, Hits, Query, Searchable, Words
from geotag.locating.landmarks import Landmarks
from geotag.locating.transforms import Transforms
from geotag.records import Features, Keypoints

LENGTH = 100
PLACE_M = 1000.0
# A copy, however resized or compressed, has this share of its elements back all but unchanged and in place.
_COPY_SHARE, _COPY_DISTANCE = 0.3, 20
_COPIES_LOOKED_FOR = 8


@dataclass(frozen=True)
class Tuning:
    """DVEM's parameters. Confidence is calibrated for the defaults."""

    dvem: dict[str, float] = field(default_factory=dict)
    """Those of `Parameters` that differ from the preset's."""
    location_m: float = PLACE_M
    length: int = LENGTH
    by_landmark: bool = False
    """Photos with a given landmark name form one candidate location, however near or far."""

    def parameters(self, preset: Parameters) -> Parameters:
        return replace(preset, **self.dvem)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Searcher:
    """One version of an index, seen through one training's models."""

    shards: Searchable
    version: int
    landmarks: Landmarks
    transforms: Transforms
    tuning: Tuning = field(default_factory=Tuning)


@dataclass(frozen=True)
class Blindfold:
    """For judging an answer fairly: the photo's own position is hidden, as are it, its copies, and a user's photos."""

    id: str
    user: str | None = None


def retrieve(
    features: Features, searcher: Searcher, near: Area | None, blindfold: Blindfold | None
) -> tuple[Hits, Array]:
    """The hits that can place the query, most similar first, and their landmarks."""
    elements = features.elements
    words = Words(elements.words, elements.codes, elements.owners) if isinstance(elements, Keypoints) else None
    query = Query(features.descriptor, searcher.tuning.length, searcher.version, words=words)
    # In a large index, look-alikes elsewhere may crowd a hinted area out, so that gets a search of its own.
    queries = [query, replace(query, area=near)] if near else [query]
    found = [
        _fair_search(each, features, searcher, blindfold) if blindfold else searcher.shards.search(each)
        for each in queries
    ]
    return searcher.landmarks.settle(Hits.best(found, 2 * query.limit) if near else found[0])


def _fair_search(query: Query, features: Features, searcher: Searcher, blindfold: Blindfold) -> Hits:
    hits = searcher.shards.search(replace(query, limit=min(MOST_HITS, query.limit * (10 if blindfold.user else 2))))
    details = map(hits.details, range(len(hits)))
    rows = [
        row
        for row, photo in enumerate(details)
        if photo.id != blindfold.id and not (photo.user and photo.user == blindfold.user)
    ]
    match, enough = matcher(features.elements), _COPY_SHARE * max(1, len(features.elements.points))
    checked = 0
    # Copies rank first, so the first batch without one ends the search for them.
    while batch := rows[checked : checked + _COPIES_LOOKED_FOR]:
        fetched = searcher.shards.elements(hits.keys[batch], searcher.version)
        matches = {row: match(elements) for row, elements in zip(batch, fetched, strict=True) if elements}
        copies = {
            row
            for row, m in matches.items()
            if ((m.distances <= _COPY_DISTANCE) & (m.scores >= enough)).sum() >= enough
        }
        if not copies:
            break
        rows, checked = [row for row in rows if row not in copies], checked + len(batch) - len(copies)
    return hits.take(np.array(rows[: query.limit], int))
