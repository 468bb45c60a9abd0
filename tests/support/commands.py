"""Running `geotag` as a user does."""

import json
import os
import subprocess
import sys
import time

GEOTAG = [sys.executable, "-m", "geotag_workers"]


def geotag(*arguments, exits=0, env=None, **options):
    command = [*GEOTAG, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}), timeout=900, **options)
    assert done.returncode == exits, done.stderr[-3000:] + done.stdout[-1000:]
    assert "Traceback" not in done.stderr, done.stderr
    return done


def geotag_json(*arguments, **options):
    return [json.loads(line) for line in geotag(*arguments, "--json", **options).stdout.splitlines()]


def eventually(check, within_s=90, pause_s=0.05):
    """The first true value that `check` gives. The limit only ends a hung test; timings are for the benchmarks."""
    deadline = time.monotonic() + within_s
    while not (value := check()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause_s)
    return value
