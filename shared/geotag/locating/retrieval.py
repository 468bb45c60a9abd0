"""Asking the index for a query's nearest references, less those that it may not match."""

from dataclasses import dataclass, field, replace

import numpy as np

from geotag.arrays import Array
from geotag.dvem.scoring import Parameters
from geotag.dvem.verification import Matches, matcher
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
    glance: bool = True
    """Let a cheaper pass answer where it leaves no doubt."""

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
    copies: frozenset[bytes] = frozenset()
    """Their keys. See `with_copies`."""


def retrieve(
    features: Features, searcher: Searcher, near: Area | None, blindfold: Blindfold | None
) -> tuple[Hits, Array]:
    """The hits that can place the query, most similar first, and their landmarks."""
    query = _query(features, searcher)
    # In a large index, look-alikes elsewhere may crowd a hinted area out, so that gets a search of its own.
    queries = [query, replace(query, area=near)] if near else [query]
    found = [_fair_search(each, searcher, blindfold) if blindfold else searcher.shards.search(each) for each in queries]
    return searcher.landmarks.settle(Hits.best(found, 2 * query.limit) if near else found[0])


def with_copies(blindfold: Blindfold, features: Features, searcher: Searcher) -> Blindfold:
    keys = _fair_search(replace(_query(features, searcher), limit=LENGTH), searcher, blindfold).keys
    match, enough = matcher(features.elements), _COPY_SHARE * max(1, len(features.elements.points))

    def is_copy(matches: Matches) -> bool:
        return bool(((matches.distances <= _COPY_DISTANCE) & (matches.scores >= enough)).sum() >= enough)

    copies: set[bytes] = set()
    # Copies rank first, so the first batch without one ends the search for them.
    for start in range(0, len(keys), _COPIES_LOOKED_FOR):
        batch = keys[start : start + _COPIES_LOOKED_FOR]
        fetched = zip(batch, searcher.shards.elements(batch, searcher.version), strict=True)
        if not (found := {key for key, elements in fetched if elements and is_copy(match(elements))}):
            break
        copies |= found
    return replace(blindfold, copies=frozenset(copies))


def _query(features: Features, searcher: Searcher) -> Query:
    elements = features.elements
    words = Words(elements.words, elements.codes, elements.owners) if isinstance(elements, Keypoints) else None
    return Query(features.descriptor, searcher.tuning.length, searcher.version, words=words)


def _fair_search(query: Query, searcher: Searcher, blindfold: Blindfold) -> Hits:
    limit = query.limit * (10 if blindfold.user else 1) + len(blindfold.copies) + 1
    hits = searcher.shards.search(replace(query, limit=min(MOST_HITS, limit)))

    def is_fair(row: int) -> bool:
        photo = hits.details(row)
        is_uploaders = photo.user and photo.user == blindfold.user
        return not (photo.id == blindfold.id or is_uploaders or hits.keys[row] in blindfold.copies)

    return hits.take(np.array(list(filter(is_fair, range(len(hits))))[: query.limit], int))
