"""Geometric proof: DVEM on RootSIFT keypoints, between the query and its best places' renditions.

Both models see kinds of things, and one palace is much like another. Keypoints see the very stones.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image

from geotag.arrays import Array
from geotag.dvem.geometry import keypoint_agreement
from geotag.dvem.matching import distinct_nearest
from geotag.dvem.scoring import Parameters, element_clouds, location_scores
from geotag.errors import SetupError
from geotag.index.store import Store
from geotag.locating.decision import place_chances
from geotag.locating.places import Places
from geotag.locating.renditions import RENDITION_PIXELS, decode_rendition
from geotag.locating.retrieval import Shortlist

# The pixels to decode: as many as a rendition has.
PROOF_AREA = RENDITION_PIXELS**2 * 3 // 4
# Each rendition costs about a pass of the backbone, so a place with less chance than this is not tried.
_MIN_RIVAL_CHANCE = 0.15
# The paper's regions and smoothing. The ratio test leaves so few chance matches that two in agreement count.
_DVEM = Parameters(b=30, min_score=2)
# A watermark or a car's bonnet lies at the same pixels in photos from anywhere.
_MIN_SHIFT_PIXELS = 8
# Brings RootSIFT's components, which hardly pass 0.6, to a byte.
_DESCRIPTOR_SCALE = 400
# At 160 KB each. A few places get most of the pins.
_MAX_REMEMBERED = 512

Sift = tuple[Array, Array, tuple[int, int]]


def contenders(chances: Array, best: int) -> list[int]:
    """The places to try. A close rival is tried too, or a replica would lose for want of being asked."""
    return [place for place, chance in enumerate(chances) if place == best or chance >= _MIN_RIVAL_CHANCE]


def add_proof(places: Places, best: int, shortlist: Shortlist, pixels: Image.Image, store: Store) -> Places:
    query, proof = sift_of(pixels), np.zeros(len(places.members))
    for place in contenders(place_chances(shortlist, places, "fused"), best):
        references = []
        for rendition in shortlist.hits.renditions[places.verified[place]]:
            with suppress(FileNotFoundError, SetupError):  # erased since, or damaged: it proves nothing
                references.append(_sift_of_rendition(store, rendition.tobytes(), rendition.dtype))
        proof[place] = proof_score(query, references)
    return replace(places, evidence={**places.evidence, "proof": proof}, stage="proved")


def proof_score(query: Sift, references: Iterable[Sift]) -> float:
    """The logarithm of DVEM's score for the references as one location."""
    frames, descriptors, size = query
    scores = np.zeros((1, len(frames)))
    for their_frames, their_descriptors, _ in references:
        ours, theirs = distinct_nearest(descriptors, their_descriptors)
        has_moved = np.abs(frames[ours, :2] - their_frames[theirs, :2]).max(axis=1) >= _MIN_SHIFT_PIXELS
        ours, theirs = ours[has_moved], theirs[has_moved]
        scores[0, ours] = np.maximum(scores[0, ours], keypoint_agreement(frames[ours], their_frames[theirs]))
    if not scores.any():
        return 0.0
    clouds = element_clouds(scores, np.zeros(1, np.int64), 1, _DVEM)
    return float(np.log1p(location_scores(clouds, frames[:, :2], size, _DVEM)[0]))


def sift_of(pixels: Image.Image) -> Sift:
    from geotag.features.rootsift import detect  # OpenCV would slow every cold start

    frames, descriptors, size = detect(pixels)
    return frames, (descriptors * _DESCRIPTOR_SCALE).round().clip(max=255).astype(np.uint8), size


@lru_cache(_MAX_REMEMBERED)
def _sift_of_rendition(store: Store, rendition: bytes, dtype: np.dtype[Any]) -> Sift:
    return sift_of(decode_rendition(store.read_rendition(np.frombuffer(rendition, dtype)[0])))
