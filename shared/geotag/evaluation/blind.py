"""Locating a photo blind, to judge the answer fairly: without its position, itself, its copies or its uploader's."""

from dataclasses import dataclass, field, replace

import numpy as np
from PIL import Image

from geotag.dvem.verification import Matches
from geotag.index.search import MAX_HITS, Hits, Query, Shards
from geotag.locating.pipeline import Examination, Pipeline, Request
from geotag.locating.snapshots import Snapshot
from geotag.locating.timing import StageTimer
from geotag.options import SHORTLIST_LENGTH
from geotag.photos.metadata import Metadata
from geotag.photos.precedence import known_metadata

# A copy, however resized or compressed, has this share of its elements back all but unchanged and in place.
_COPY_SHARE = 0.3
# Of 128 bits: all but unchanged.
_COPY_DISTANCE = 20
# Copies rank first, so the first batch of this many without one ends the search for them.
_COPY_BATCH = 8
# An uploader's photos may fill most of a shortlist, so this many times as many are fetched.
_UPLOADER_OVERFETCH = 10


@dataclass(frozen=True)
class Exclusions:
    """The references that a photo may not match."""

    id: str
    user: str | None = None
    copies: frozenset[bytes] = frozenset()
    """Their keys."""


@dataclass(frozen=True)
class _ShardsExcluding(Shards):
    exclusions: Exclusions = field(kw_only=True)

    def search(self, query: Query) -> Hits:
        excluded = self.exclusions
        limit = query.limit * (_UPLOADER_OVERFETCH if excluded.user else 1) + len(excluded.copies) + 1
        hits = super().search(replace(query, limit=min(MAX_HITS, limit)))

        def is_allowed(row: int) -> bool:
            photo = hits.details(row)
            is_uploaders = photo.user and photo.user == excluded.user
            return not (photo.id == excluded.id or is_uploaders or hits.keys[row] in excluded.copies)

        return hits.take(np.array(list(filter(is_allowed, range(len(hits))))[: query.limit], int))


def run_blind(pipeline: Pipeline, request: Request, user: str | None = None) -> Examination:
    """With `user`, that uploader's photos are hidden too."""
    timed = StageTimer()
    with timed("decode"):
        photo = pipeline.decoder(request.data, pipeline.area)
    own_position = request.position or known_metadata(photo.metadata, request.path).position
    stripped = replace(
        pipeline,
        decoder=lambda data, area: replace(
            photo if area == pipeline.area else pipeline.decoder(data, area), metadata=Metadata()
        ),
    )

    def run_without_copies_of(pixels: Image.Image) -> Examination:
        snapshot = pipeline.snapshot and _without_copies(pipeline.snapshot, Exclusions(request.id, user), pixels)
        return replace(stripped, snapshot=snapshot).run(replace(request, path=None, position=None))

    examination = run_without_copies_of(photo.pixels)
    if examination.attempt and examination.attempt.pixels is not photo.pixels:  # turned, it may have found a copy
        examination = run_without_copies_of(examination.attempt.pixels)
    return replace(examination, own_position=own_position, seconds={**examination.seconds, **timed.seconds})


def _without_copies(snapshot: Snapshot, exclusions: Exclusions, pixels: Image.Image) -> Snapshot:
    # Only the full features tell a copy from another photo of the place.
    features, version = snapshot.extractor.extract(pixels), snapshot.state.version
    shards = _ShardsExcluding(**vars(snapshot.shards), exclusions=exclusions)
    keys = shards.search(snapshot.preset.query(features, SHORTLIST_LENGTH, version)).keys
    match, enough = snapshot.preset.matcher(features), _COPY_SHARE * max(1, len(features.elements.points))

    def is_copy(matches: Matches) -> bool:
        return bool(((matches.distances <= _COPY_DISTANCE) & (matches.scores >= enough)).sum() >= enough)

    copies: set[bytes] = set()
    for start in range(0, len(keys), _COPY_BATCH):
        batch = keys[start : start + _COPY_BATCH]
        fetched = zip(batch, shards.features(batch, version), strict=True)
        if not (found := {key for key, theirs in fetched if theirs and is_copy(match(theirs.elements))}):
            break
        copies |= found
    return replace(snapshot, shards=replace(shards, exclusions=replace(exclusions, copies=frozenset(copies))))
