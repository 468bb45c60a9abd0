"""The real photos that lie beside the repository, where they are there."""

import csv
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


def part_of(manifest, folder, keep):
    """A manifest of the rows that `keep` accepts, with the photos where they are."""
    with manifest.open(encoding="utf-8") as file:
        rows = [
            row | {"path": manifest.parent / row["path"]} for n, row in enumerate(csv.DictReader(file)) if keep(n, row)
        ]
    with (part := folder / f"{manifest.parent.name}-{manifest.name}").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(
            file, [name for name in rows[0] if name != "tags" or manifest.stem == "index"], extrasaction="ignore"
        )
        writer.writeheader()
        writer.writerows(rows)
    return part


def score(name, results, queries=None):
    """The scorer's figures for results, given as dicts, on the set of this name, or on some of its `queries`."""
    lines = "".join(json.dumps(result) + "\n" for result in results)
    scorer = "score-uploads" if name == "flickr" else "score"
    command = [sys.executable, PHOTOS / scorer, queries or PHOTOS / name / "queries.csv", "/dev/stdin"]
    return json.loads(subprocess.run(command, input=lines, capture_output=True, text=True, check=True).stdout)
