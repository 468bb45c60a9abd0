"""Columns that lie in several segments, read by a row's number among them all without being joined."""

from collections.abc import Sequence
from functools import cache

import faiss
import numpy as np

from geotag.arrays import Array

# With more rows than this from each segment, numpy's indexing is quicker than a loop over the rows.
_FEW_ROWS = 16


class Numbering:
    def __init__(self, sizes: Sequence[int]) -> None:
        self.starts = np.cumsum([0, *sizes])

    def locate(self, rows: Array) -> list[tuple[int, int]]:
        """Each row's segment, and its number there."""
        segments = np.searchsorted(self.starts, rows, "right") - 1
        return list(zip(segments.tolist(), (rows - self.starts[segments]).tolist(), strict=True))


class Column:
    """Of at least one piece."""

    def __init__(self, pieces: Sequence[Array]) -> None:
        self._numbering = Numbering([len(piece) for piece in pieces])
        self._dtype, self._shape = pieces[0].dtype, pieces[0].shape[1:]
        self._bytes = [(piece if self._shape else piece[:, None]).view(np.uint8) for piece in pieces]

    def take(self, rows: Array) -> Array:
        """The rows must be in ascending order."""
        pieces, starts = self._bytes, self._numbering.starts
        if len(rows) <= _FEW_ROWS * len(pieces):
            taken = np.frombuffer(b"".join([pieces[at][row] for at, row in self._numbering.locate(rows)]), np.uint8)
        else:
            runs = zip(pieces, starts, np.split(rows, np.searchsorted(rows, starts[1:-1])), strict=False)
            taken = np.concatenate([piece[run - start] for piece, start, run in runs]).ravel()
        return taken.view(self._dtype).reshape(len(rows), *self._shape)


def from_half(vectors: Array) -> Array:
    """float16 rows as float32. numpy's own conversion takes several times as long."""
    if not vectors.size:
        return vectors.astype(np.float32)
    return np.asarray(_half_codec(vectors.shape[1]).decode(vectors.view(np.uint8)))


@cache
def _half_codec(dimension: int) -> faiss.ScalarQuantizer:
    return faiss.ScalarQuantizer(dimension, faiss.ScalarQuantizer.QT_fp16)
