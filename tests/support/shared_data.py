"""The real photos that lie beside the repository, where they are there."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

SHARED = Path(__file__).parents[3] / "shared"
PHOTOS = SHARED / "photos"
UPLOADS = SHARED / "uploads"

needs_photos = pytest.mark.skipif(not PHOTOS.is_dir(), reason="../shared/photos is absent")
needs_uploads = pytest.mark.skipif(not UPLOADS.is_dir(), reason="../shared/uploads is absent")


def score(name, results, queries=None):
    """The scorer's figures for results, given as dicts, on the set of this name, or on some of its `queries`."""
    lines = "".join(json.dumps(result) + "\n" for result in results)
    scorer = "score-uploads" if name == "flickr" else "score"
    command = [sys.executable, PHOTOS / scorer, queries or PHOTOS / name / "queries.csv", "/dev/stdin"]
    return json.loads(subprocess.run(command, input=lines, capture_output=True, text=True, check=True).stdout)
