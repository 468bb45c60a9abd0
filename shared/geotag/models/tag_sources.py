"""Which photos each learnt tag came from, so that a photo's removal takes its words out of the models."""

import zlib
from collections.abc import Sequence, Set
from dataclasses import dataclass

import numpy as np

from geotag.arrays import Array
from geotag.mmlc.tags import tag_keys
from geotag.mmlc.text import pack_words, unpack_words


@dataclass(frozen=True)
class TagSources:
    """One row for each use of a tag."""

    keys: Array
    hashes: Array

    @classmethod
    def of(cls, keys: Array, tags: Sequence[Sequence[str]], learnt: Set[str]) -> "TagSources":
        uses = [(row, _hash(word)) for row, photo in enumerate(tags) for word in tag_keys(photo) if word in learnt]
        rows, hashes = np.array(uses, np.int64).reshape(-1, 2).T
        return cls(keys[rows], hashes.astype(np.uint32))

    @classmethod
    def none(cls) -> "TagSources":
        return cls(np.zeros(0, "S16"), np.zeros(0, np.uint32))

    def without(self, keys: Array) -> "TagSources":
        """Without every tag that these photos had."""
        kept = ~np.isin(self.hashes, self.hashes[np.isin(self.keys, keys)])
        return TagSources(self.keys[kept], self.hashes[kept])

    def restrict(self, vocabulary: Array, *columns: Array) -> list[Array]:
        """A packed vocabulary and its columns, with only the words that have a source."""
        words = np.array(list(unpack_words(vocabulary)), object)
        kept = np.isin(np.array([_hash(word) for word in words], np.uint32), self.hashes)
        return [pack_words(words[kept].tolist()), *(column[kept] for column in columns)]


def _hash(word: str) -> int:
    return zlib.crc32(word.encode())
