"""The processes and commands around the geotag library."""

import os

import geotag  # noqa: F401 - turns the libraries' telemetry off before any of them is imported

# Each copy of OpenBLAS starts threads as it loads, which by default spin for 2**26 cycles.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
