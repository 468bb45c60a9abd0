"""A tagger's memory, decoding children included, over 20,000 photos and under a backlog of 5 MB messages."""

import subprocess
import time

from tests.benchmarks.common import built_index, memory_mb, query_paths, report, scratch
from tests.support.commands import eventually
from tests.support.servers import Tansu
from tests.support.stack import Stack


def total_mb(tagger):
    pid = tagger.process.pid
    children = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True).stdout.split()
    return sum(map(memory_mb, [pid, *children]))


def watch(photos, count, steps):
    """The largest reading in each of `steps` equal parts of a backlog."""
    # Noida answers a fetch with the whole partition, whatever limit the client sets.
    with Stack(scratch(), Tansu, partitions=12) as stack:
        for number in range(count):
            stack.send(str(number), photos[number % len(photos)], wait=number % 10 == 9)
        tagger, peaks = stack.start("tagger", index=built_index("landmarks")).ready(), [0] * steps

        def is_done():
            done = int(tagger.metric("geotag_photos_total"))
            step = min(done * steps // count, steps - 1)
            peaks[step] = max(peaks[step], round(total_mb(tagger)))
            time.sleep(0.5)
            return done >= count

        eventually(is_done, 1800)
        return peaks


def main():
    photos = [path.read_bytes() for path in query_paths()]
    for load, peaks in (
        ("400 messages of 5 MB", watch([photo.ljust(5_000_000) for photo in photos[:20]], 400, 5)),
        ("20,000 photos", watch(photos, 20_000, 5)),
    ):
        report("memory", backlog=load, **{f"fifth {number}, MB": peak for number, peak in enumerate(peaks, 1)})
