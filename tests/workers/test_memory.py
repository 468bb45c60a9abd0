import platform
import subprocess
import sys

import pytest

# Frees a photo, and then asks glibc how many blocks it maps for the next. A mapped block goes back when it is freed.
PROGRAM = """
import ctypes
from geotag_workers.cli.processes import set_up_process

class Usage(ctypes.Structure):
    _fields_ = [("before", ctypes.c_int * 3), ("mapped_blocks", ctypes.c_int), ("after", ctypes.c_int * 6)]

usage = ctypes.CDLL(None).mallinfo
usage.restype = Usage
set_up_process()
bytearray(5_000_000)
before, photos = usage().mapped_blocks, [bytearray(5_000_000) for _ in range(10)]
print(usage().mapped_blocks - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the threshold is glibc's")
def test_large_photos_stay_out_of_the_heap():
    assert subprocess.check_output([sys.executable, "-c", PROGRAM]) == b"10\n"
