"""The processes and commands around the geotag library."""

import geotag  # noqa: F401 - turns the libraries' telemetry off before any of them is imported
