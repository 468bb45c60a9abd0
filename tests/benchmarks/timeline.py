"""Pins from time on a real trip, and the offset between two cameras on the campus."""

import csv
from datetime import datetime, timedelta

import numpy as np

from geotag.features.extractor import Extractor
from geotag.geo import Position, metres
from geotag.locating.clocks import find_offsets
from geotag.options import DEFAULT_THRESHOLD, PLACE_M
from geotag.photos.decoding import decode
from geotag.photos.sources import list_source
from geotag.timeline.offsets import Offset
from geotag.timeline.shots import Clock, Shot
from geotag.timeline.timeline import Timeline, agreed
from tests.benchmarks.common import report
from tests.support.shared_data import PHOTOS

PHONE, CAMERA = Clock(None, "phone"), Clock(None, "camera")
AHEAD = timedelta(minutes=67)


def trip_figures(every, first):
    """With GPS on one shot in `every`, from the `first` on."""
    with (PHOTOS / "trip.csv").open() as file:
        rows = [(row.pop("taken"), Position(*map(float, row.values()))) for row in csv.DictReader(file)]
    shots = [Shot(str(at), PHONE, datetime.fromisoformat(taken), where) for at, (taken, where) in enumerate(rows)]
    timeline, hidden = Timeline(shots[first::every]), [shot for at, shot in enumerate(shots) if at % every != first]
    fixes = [(agreed(timeline.fixes(PHONE, shot.taken)), shot.position) for shot in hidden]
    pins = [(fix, truth) for fix, truth in fixes if fix and fix.confidence >= DEFAULT_THRESHOLD]
    errors_m = np.array([metres(fix.point, truth.point) for fix, truth in pins])
    return {
        "published, %": 100 * len(pins) / len(hidden),
        "within 1 km, %": 100 * np.mean(errors_m < PLACE_M),
        "inside radius, %": 100 * np.mean(errors_m <= [fix.position.radius_m for fix, _ in pins]),
        "median error, m": np.median(errors_m),
    }


def walk(entries, seed):
    """The photos have no times. These are those of a walk that always goes on to the nearest spot not yet visited."""
    random, left = np.random.default_rng(seed), list(entries)
    here, time = left.pop(random.integers(len(left))), datetime(2024, 5, 4, 10)
    while left:
        distances_m = metres(np.array([each.labels.position.point for each in left]), here.labels.position.point)
        here = left.pop(distances_m.argmin())
        time += timedelta(seconds=round(distances_m.min() + 5 + random.exponential(30)))
        if random.random() < 0.5:
            yield Shot(here.id, PHONE, time, here.labels.position)
        else:
            yield Shot(here.id, CAMERA, time + AHEAD)


def main():
    for every, first in ((3, 0), (3, 1), (3, 2), (10, 0)):
        report("trip", GPS_on=f"1 shot in {every}, from shot {first + 1}", **trip_figures(every, first))
    extractor, entries = Extractor(), list_source(PHOTOS / "campus" / "queries.csv", labeled=True)
    features = {entry.id: extractor.extract(decode(entry.read(), extractor.area).pixels) for entry in entries}
    for count in (len(entries), 100, 40):
        errors_s = []
        for seed in range(20):
            chosen = np.random.default_rng(seed).permutation(len(entries))[:count]
            shots = list(walk([entries[at] for at in chosen], seed))
            found = find_offsets(shots, Timeline(shots), lambda shot: features[shot.id], 1)
            errors_s += [abs(each.seconds + AHEAD.total_seconds()) for each in found if isinstance(each, Offset)]
        report(
            "offsets",
            photos=count,
            walks=20,
            offset_found=len(errors_s),
            within_a_minute=sum(error <= 60 for error in errors_s),
            **{"worst error, s": max(errors_s, default=None)},
        )
