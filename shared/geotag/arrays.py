"""Array types, and the small helpers that every stage needs."""

import hashlib
from collections.abc import Callable
from itertools import pairwise
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])
# Keeps a regression stable where photos are near copies of each other.
_RIDGE = 0.4


def unit(vectors: Array) -> Array:
    """Scale the last axis to length 1, leaving zero vectors as they are."""
    scaled: Array = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return scaled


def ridge_weights(between: Array, similarities: Array) -> Array:
    """The ridge regression of a query on some photos, from their cosines with each other and with it.

    It says how much of the query each explains that the others do not. Ten copies of one view share one weight, and
    what the photos have in common, such as being towers, counts little.
    """
    return np.linalg.solve(between + _RIDGE * np.eye(len(between)), similarities)


def groups(labels: Array) -> list[Array]:
    """For each label 0, 1, ... the indices that carry it, in order. Negative labels belong to no group."""
    order = np.argsort(labels, kind="stable")
    starts = np.searchsorted(labels[order], np.arange(labels.max(initial=-1) + 2)).tolist()
    return [order[start:end] for start, end in pairwise(starts)]


def random_directions(dimension: int, count: int) -> Array:
    """(dimension, count) random signs. Stored codes depend on these, so they come from a stream that never changes."""
    bits = np.unpackbits(np.frombuffer(hashlib.shake_128(b"geotag").digest(dimension * count // 8), np.uint8))
    return bits.reshape(dimension, count).astype(np.float32) * 2 - 1


def compiled(function: Function) -> Function:
    """Compile an inner loop with numba, cached on disk and run without the GIL."""
    import numba

    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
