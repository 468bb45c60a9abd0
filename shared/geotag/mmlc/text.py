"""Text features Y: plain tag indicators, or sparse codes over a geographical dictionary (section V-A)."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from geotag.arrays import Array, unit
from geotag.mmlc.tags import best_spelling, tag_key, tag_keys

_MAX_FEATURES = 2000
_PHOTOS_AN_ATOM = 10
_SPARSITY = 0.15
_CODING_STEPS = 150


@dataclass(frozen=True)
class CleanTags:
    vocabulary: list[str]
    spellings: list[str]
    indicators: sparse.csr_array
    """(photos, vocabulary)."""


def clean(photos: Sequence[Sequence[str]], landmarks: Array) -> CleanTags:
    """Without the rarest tags, and those found at most landmarks.

    The paper's bounds (10 photos, 5% of all) suit a million photos, and would leave a small index no tag at all.
    """
    keys = [tag_keys(tags) for tags in photos]
    counts = Counter(key for photo in keys for key in photo)
    pairs = {(key, landmark) for photo, landmark in zip(keys, landmarks.tolist(), strict=True) for key in photo}
    spread = Counter(key for key, _ in pairs)
    fewest, widest = np.clip(len(photos) // 1000, 2, 10), max(5, len(set(landmarks.tolist())) // 2)
    kept = [key for key, count in counts.most_common() if count >= fewest and spread[key] <= widest][:_MAX_FEATURES]
    column = {key: number for number, key in enumerate(kept)}
    cells = [(row, column[key]) for row, photo in enumerate(keys) for key in photo if key in column]
    rows, columns = np.array(cells, np.int64).reshape(-1, 2).T
    indicators = sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=(len(photos), len(kept)))
    spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for tag, count in Counter(tag for tags in photos for tag in tags).items():
        spellings[tag_key(tag)][tag] = count
    return CleanTags(kept, [best_spelling(spellings[key]) for key in kept], indicators)


def pack_words(keys: Sequence[str]) -> Array:
    """Tags' keys as bytes, which a file of tensors can hold."""
    return np.frombuffer(" ".join(keys).encode(), np.uint8)


def unpack_words(packed: Array) -> dict[str, int]:
    return {key: number for number, key in enumerate(packed.tobytes().decode().split())}


def geographical_codes(tags: CleanTags, vectors: Array, points: Array) -> sparse.csr_array:
    """(photos, atoms). An atom is the mean word vector of one area's tags; a photo takes its tags' largest codes."""
    from scipy.cluster.vq import kmeans2

    vectors, tagged = unit(vectors), np.flatnonzero(tags.indicators.sum(axis=1))
    distinct = np.unique(points[tagged], axis=0)
    count = min(_MAX_FEATURES, len(distinct), 1 + len(tagged) // _PHOTOS_AN_ATOM)
    _, area_of = kmeans2(points[tagged], np.random.default_rng(0).permutation(distinct)[:count], minit="matrix")
    areas = sparse.csr_array((np.ones(len(tagged)), (area_of, tagged)), shape=(count, len(points)))
    codes = sparse_codes(vectors, unit(areas @ tags.indicators @ vectors)).astype(np.float32)
    starts, tag_of = tags.indicators.indptr, tags.indicators.indices
    pooled = (codes[tag_of[start:end]].max(axis=0, initial=0) for start, end in pairwise(starts))
    return sparse.csr_array(sparse.vstack([sparse.csr_array(photo[None]) for photo in pooled]))


def sparse_codes(vectors: Array, atoms: Array) -> Array:
    """The non-negative c that minimises ½‖v − c·atoms‖² + λ‖c‖₁ for each vector v, by FISTA."""
    step = 1 / np.linalg.norm(atoms, 2) ** 2
    codes = ahead = np.zeros((len(vectors), len(atoms)))
    for round in range(_CODING_STEPS):
        previous, codes = codes, np.maximum(ahead - step * ((ahead @ atoms - vectors) @ atoms.T + _SPARSITY), 0)
        ahead = codes + round / (round + 3) * (codes - previous)
    return codes
