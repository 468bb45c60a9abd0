"""One-to-one correspondences between two photos' binary elements."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from geotag.arrays import Array, compiled


@intrinsic  # type: ignore[untyped-decorator]
def _popcount(_context: Any, _word: Any) -> Any:
    return types.int64(types.uint64), lambda _target, builder, _signature, arguments: builder.ctpop(arguments[0])


@compiled
def mutual_nearest(query: Array, reference: Array) -> tuple[Array, Array, Array]:
    """For (n, 2) and (m, 2) uint64 codes: the pairs that are each other's nearest, and their Hamming distances."""
    # Distance in the high bits and position in the low ones: a plain minimum finds both, and the loop vectorises.
    low, high = reference[:, 0].copy(), reference[:, 1].copy()
    nearest_reference = np.empty(len(query), np.int64)
    nearest_query = np.full(len(reference), 1 << 40, np.int64)
    for i in range(len(query)):
        query_low, query_high, best = query[i, 0], query[i, 1], 1 << 40
        for j in range(len(reference)):
            distance = (_popcount(query_low ^ low[j]) + _popcount(query_high ^ high[j])) << 20
            best = min(best, distance | j)
            nearest_query[j] = min(nearest_query[j], distance | i)
        nearest_reference[i] = best
    partners = nearest_reference & 0xFFFFF
    mutual = np.flatnonzero(nearest_query[partners] & 0xFFFFF == np.arange(len(query)))
    return mutual, partners[mutual], nearest_reference[mutual] >> 20
