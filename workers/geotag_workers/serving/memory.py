"""Giving the memory of large photos back to the system, and keeping what the next photo needs."""

import ctypes
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_THRESHOLDS = (
    # glibc would raise it to the largest block freed. Photos then come from its heap, which only grows.
    (_M_MMAP_THRESHOLD, "MALLOC_MMAP_THRESHOLD_", 2**20),
    # With that fixed, this stays at 128 KiB, and each photo's pixels cost hundreds of page faults.
    (_M_TRIM_THRESHOLD, "MALLOC_TRIM_THRESHOLD_", 8 * 2**20),
)


def fix_malloc_thresholds() -> None:
    if platform.libc_ver()[0] == "glibc":
        for option, variable, size in _THRESHOLDS:
            if variable not in os.environ:
                ctypes.CDLL(None).mallopt(option, size)
