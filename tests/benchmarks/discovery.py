"""`geotag landmarks` on Dresden's real tags, and on a million points made by copying them to 56 other places."""

import csv
import time

from tests.benchmarks.common import report, scratch
from tests.support.commands import geotag_json
from tests.support.shared_data import PHOTOS

COPIES = 56


def main():
    with (dresden := PHOTOS / "dresden-tags.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    with (million := scratch() / "million.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        for copy in range(COPIES):
            tags = (";".join(f"{tag}x{copy}x" for tag in row["tags"].split(";") if tag) for row in rows)
            moved = ({"lon": float(row["lon"]) + 2 * copy, "user": f"{row['user']}-{copy}"} for row in rows)
            writer.writerows(row | new | {"tags": own} for row, new, own in zip(rows, moved, tags, strict=True))
    for manifest, points in ((dresden, len(rows)), (million, COPIES * len(rows))):
        started = time.perf_counter()
        found = geotag_json("landmarks", manifest)
        first = ", ".join(each["label"] for each in found[:4]) if manifest is dresden else None
        report(
            "discovery", points=points, seconds=time.perf_counter() - started, landmarks=len(found), most_visited=first
        )
