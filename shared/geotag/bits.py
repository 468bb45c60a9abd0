"""Hamming distances inside compiled loops."""

from typing import Any

from numba import types
from numba.extending import intrinsic

# Two keypoints of one visual word match up to this distance, of 128 bits (Jégou, Douze and Schmid, 2009).
MAX_WORD_DISTANCE = 46


@intrinsic  # type: ignore[untyped-decorator]
def popcount(_context: Any, _word: Any) -> Any:
    return types.int64(types.uint64), lambda _target, builder, _signature, arguments: builder.ctpop(arguments[0])
