"""An inverted file over one segment, with Hamming embedding and burstiness (Jégou, Douze and Schmid, 2009).

IDF and the burstiness between photos are sums over the whole collection, so a search takes three rounds: shards count
the query's words, then sum each keypoint's matches, and only then score their photos.
"""

import math
from dataclasses import replace

import numpy as np

from geotag.arrays import Array, compiled
from geotag.bits import MAX_WORD_DISTANCE, popcount
from geotag.index.search import Words

_SIGMA = 30.0


def no_statistics(words: Words) -> Array:
    return np.zeros(len(words.words) + 1 if words.idf is None else words.owners.max(initial=-1) + 1)


class InvertedFile:
    def __init__(self, records: Array) -> None:
        self._counts = records["count"].astype(np.int64)
        used = np.arange(records["words"].shape[1]) < self._counts[:, None]
        order = np.argsort(records["words"][used], kind="stable")
        self._starts = np.searchsorted(records["words"][used][order], np.arange(2**16 + 1))
        self._rows, self._codes = np.nonzero(used)[0].astype(np.int32)[order], records["codes"][used][order]
        # Compiling the loops takes seconds, which the first call's deadline does not have.
        no_words = Words(np.zeros(0, np.int64), np.zeros((0, 2), np.uint64), np.zeros(0, np.int64))
        for words in (no_words, replace(no_words, idf=np.zeros(0))):
            self.statistics(words, np.ones(len(records), bool))

    def statistics(self, words: Words, mask: Array) -> Array:
        """Without IDF: the photos that hold each word, and then all photos. With it: each keypoint's summed matches."""
        if words.idf is None:
            return np.append(_photos_with(words.words, self._starts, self._rows, mask), mask.sum())
        owners, _, weights = self._matches(words, mask)
        return np.bincount(owners, weights, len(no_statistics(words)))

    def scores(self, words: Words, mask: Array) -> Array:
        assert words.bursts is not None
        owners, rows, weights = self._matches(words, mask)
        # A shard that was out of the second round has matches that the sums lack.
        weights = _damped(weights, np.maximum(words.bursts[owners], weights))
        scores = np.bincount(rows, weights, len(self._counts)) / np.sqrt(np.maximum(self._counts, 1))
        return np.asarray(scores, np.float32)

    def _matches(self, words: Words, mask: Array) -> tuple[Array, Array, Array]:
        """Each match's keypoint, photo, and weight after the burstiness within that photo."""
        assert words.idf is not None
        assignments, rows, weights = _near_postings(
            words.words, words.codes, self._starts, self._rows, self._codes, mask
        )
        owners, weights = words.owners[assignments], weights * np.square(words.idf[assignments])
        _, in_photo = np.unique(owners * len(mask) + rows, return_inverse=True)
        return owners, rows, _damped(weights, np.bincount(in_photo, weights)[in_photo])


def _damped(weights: Array, sums: Array) -> Array:
    damped: Array = weights * np.sqrt(weights / sums)
    return damped


@compiled
def _photos_with(words: Array, starts: Array, rows: Array, mask: Array) -> Array:
    counts = np.zeros(len(words))
    for at, word in enumerate(words):
        for posting in range(starts[word], starts[word + 1]):
            counts[at] += mask[rows[posting]] and (posting == starts[word] or rows[posting] != rows[posting - 1])
    return counts


@compiled
def _near_postings(
    words: Array, codes: Array, starts: Array, rows: Array, their_codes: Array, mask: Array
) -> tuple[Array, Array, Array]:
    assignments, photos, weights = [0][:0], [0][:0], [0.0][:0]
    for at, word in enumerate(words):
        for posting in range(starts[word], starts[word + 1]):
            distance = popcount(codes[at, 0] ^ their_codes[posting, 0]) + popcount(
                codes[at, 1] ^ their_codes[posting, 1]
            )
            if distance <= MAX_WORD_DISTANCE and mask[rows[posting]]:
                assignments.append(at)
                photos.append(rows[posting])
                weights.append(math.exp(-((distance / _SIGMA) ** 2)))
    return np.array(assignments), np.array(photos), np.array(weights)
