"""Giving the memory of large photos back to the system."""

import ctypes
import os
import platform

_M_MMAP_THRESHOLD = -3  # from malloc.h
_MMAP_FROM_BYTES = 2**20


def fix_mmap_threshold() -> None:
    """glibc raises the threshold to the largest block freed. Photos then come from its heap, which only grows."""
    if platform.libc_ver()[0] == "glibc" and "MALLOC_MMAP_THRESHOLD_" not in os.environ:
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, _MMAP_FROM_BYTES)
