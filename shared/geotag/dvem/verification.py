"""Two photos' elements to their scored correspondences, for either kind of element."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from geotag.arrays import Array, compiled
from geotag.dvem.geometry import agreement, keypoint_agreement
from geotag.dvem.matching import mutual_nearest, one_to_one, same_word_pairs
from geotag.records import AnyElements, Features, Keypoints

# Of 128 bits. Unrelated patches lie near 64.
_SAME_THING = 36
_MAX_PAIRS = 4000


@dataclass(frozen=True)
class Matches:
    ours: Array
    theirs: Array
    distances: Array
    scores: Array
    """DVEM's IniScore."""
    nearest: Array | None = None
    """For patches: from each of ours to the nearest of theirs, mutual or not."""


Matcher = Callable[[AnyElements], Matches]
"""Prepared once for the many references that a query is matched with."""


def patch_matcher(query: Features) -> Matcher:
    return partial(_match_patches, query.elements.codes, query.elements.points)


def keypoint_matcher(query: Features) -> Matcher:
    ours = cast(Keypoints, query.elements)
    order = np.argsort(ours.words, kind="stable")
    return partial(_match_keypoints, Keypoints(ours.frames, ours.words[order], ours.codes[order], ours.owners[order]))


def _match_patches(codes: Array, points: Array, reference: AnyElements) -> Matches:
    return Matches(*_scored_patches(codes, points, reference.codes, reference.points))


@compiled
def _scored_patches(codes: Array, points: Array, their_codes: Array, their_points: Array) -> tuple[Array, ...]:
    ours, theirs, nearest = mutual_nearest(codes, their_codes)
    scores, alike = np.zeros(len(ours), np.int64), nearest[ours] <= _SAME_THING
    scores[alike] = agreement(points[ours[alike]], their_points[theirs[alike]])
    return ours, theirs, nearest[ours], scores, nearest


def _match_keypoints(query: Keypoints, elements: AnyElements) -> Matches:
    reference = cast(Keypoints, elements)
    pairs = same_word_pairs(query.words, query.codes, reference.words, reference.codes)
    # A grid of like windows pairs each with each. The closest pairs are enough, and bound the time.
    assignments, theirs, distances = pairs[np.argsort(pairs[:, 2], kind="stable")[:_MAX_PAIRS]].T.copy()
    ours = query.owners[assignments]
    kept = one_to_one(ours, theirs, distances) if len(ours) else ours
    ours, theirs = ours[kept], theirs[kept]
    return Matches(ours, theirs, distances[kept], keypoint_agreement(query.frames[ours], reference.frames[theirs]))
