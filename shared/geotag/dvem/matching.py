"""One-to-one correspondences between two photos' elements."""

import numpy as np

from geotag.arrays import Array, compiled
from geotag.bits import MAX_WORD_DISTANCE, popcount

# Lowe's ratio test. His 0.8 lets through twice the chance matches between photos of like buildings.
_MAX_DISTANCE_RATIO = 0.75


def distinct_nearest(query: Array, reference: Array) -> tuple[Array, Array]:
    """For (n, d) and (m, d) descriptors: the pairs that are each other's nearest, and far nearer than the next."""
    if not len(query) or len(reference) < 2:
        return np.zeros(0, np.int64), np.zeros(0, np.int64)
    ours, theirs = query.astype(np.float32), reference.astype(np.float32)
    squared = np.square(ours).sum(axis=1)[:, None] + np.square(theirs).sum(axis=1) - 2 * ours @ theirs.T
    rows, nearest, their_nearest = np.arange(len(query)), squared.argmin(axis=1), squared.argmin(axis=0)
    least = squared[rows, nearest]
    squared[rows, nearest] = np.inf
    kept = (their_nearest[nearest] == rows) & (least < _MAX_DISTANCE_RATIO**2 * squared.min(axis=1))
    return rows[kept], nearest[kept]


@compiled
def mutual_nearest(query: Array, reference: Array) -> tuple[Array, Array, Array]:
    """For (n, 2) and (m, 2) uint64 codes: the pairs that are each other's nearest, and (n,) nearest distances."""
    # Distance in the high bits and position in the low ones: a plain minimum finds both, and the loop vectorises.
    low, high = reference[:, 0].copy(), reference[:, 1].copy()
    nearest_reference = np.empty(len(query), np.int64)
    nearest_query = np.full(len(reference), 1 << 40, np.int64)
    for i in range(len(query)):
        query_low, query_high, best = query[i, 0], query[i, 1], 1 << 40
        for j in range(len(reference)):
            distance = (popcount(query_low ^ low[j]) + popcount(query_high ^ high[j])) << 20
            best = min(best, distance | j)
            nearest_query[j] = min(nearest_query[j], distance | i)
        nearest_reference[i] = best
    partners = nearest_reference & 0xFFFFF
    mutual = np.flatnonzero(nearest_query[partners] & 0xFFFFF == np.arange(len(query)))
    return mutual, partners[mutual], nearest_reference >> 20


@compiled
def same_word_pairs(words: Array, codes: Array, their_words: Array, their_codes: Array) -> Array:
    """(pairs, 3): our assignment, their keypoint and the distance, where the word is one and the codes are near.

    `words` must be sorted.
    """
    pairs = [(0, 0, 0)][:0]
    for theirs in range(len(their_words)):
        ours = np.searchsorted(words, their_words[theirs])
        while ours < len(words) and words[ours] == their_words[theirs]:
            distance = popcount(codes[ours, 0] ^ their_codes[theirs, 0]) + popcount(
                codes[ours, 1] ^ their_codes[theirs, 1]
            )
            if distance <= MAX_WORD_DISTANCE:
                pairs.append((int(ours), theirs, distance))
            ours += 1
    table = np.empty((len(pairs), 3), np.int64)
    for row, pair in enumerate(pairs):
        table[row] = pair
    return table


@compiled
def one_to_one(ours: Array, theirs: Array, distances: Array) -> Array:
    """Which pairs to keep: again and again, the element with the fewest candidates left takes its closest."""
    is_open, kept = np.ones(len(ours), np.bool_), np.zeros(len(ours), np.bool_)
    our_options, their_options = np.bincount(ours), np.bincount(theirs)
    while True:
        best, least = -1, 1 << 40
        for pair in range(len(ours)):
            rank = min(our_options[ours[pair]], their_options[theirs[pair]]) << 8 | distances[pair]
            if is_open[pair] and rank < least:
                best, least = pair, rank
        if best < 0:
            return np.flatnonzero(kept)
        kept[best] = True
        for pair in range(len(ours)):
            if is_open[pair] and (ours[pair] == ours[best] or theirs[pair] == theirs[best]):
                is_open[pair] = False
                our_options[ours[pair]] -= 1
                their_options[theirs[pair]] -= 1
