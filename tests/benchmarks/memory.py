"""A tagger's memory, decoding children included, over 20,000 messages and under a backlog of 5 MB messages."""

import subprocess
import time
from itertools import chain, cycle, islice

from PIL import Image

from geotag_workers.settings import Settings
from tests.benchmarks.common import Floors, built_index, memory_mb, query_paths, report, scratch, warm_up_paths
from tests.support.commands import eventually
from tests.support.pictures import encode
from tests.support.servers import Tansu
from tests.support.stack import Stack

MAX_RISE_MB = 30


def total_mb(tagger):
    pid = tagger.process.pid
    children = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True).stdout.split()
    return sum(map(memory_mb, [pid, *children]))


def watch(photos, count, steps=5):
    """The largest reading in each of `steps` equal parts of a backlog."""
    # Noida answers a fetch with the whole partition, whatever limit the client sets.
    with Stack(scratch(), Tansu, partitions=12) as stack:
        first, unconfirmed = [path.read_bytes() for path in warm_up_paths()], 0
        for number, photo in enumerate(islice(chain(first, cycle(photos)), count)):
            unconfirmed += len(photo)
            answer = stack.send(str(number), photo, wait=False)
            if unconfirmed > 20e6 or number == count - 1:
                answer.get()
                unconfirmed = 0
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
    photos, floors = [path.read_bytes() for path in query_paths("flickr")], Floors()
    # A blank frame needs no model, and shows a leak in the stream as well as any other photo.
    blank = encode(Image.new("RGB", (512, 384)))
    mixed = [each for photo in photos for each in (photo, *[blank] * 9)]
    # The messages in hand fill their bound only when the broker keeps up, so it may be late in the run that they do.
    in_flight_mb = Settings().in_flight_bytes / 2**20
    for load, peaks, rise_mb in (
        ("400 messages of 5 MB", watch([photo.ljust(5_000_000) for photo in photos[:80]], 400), in_flight_mb),
        ("2,000 uploads among 18,000 blank frames", watch(mixed, 20_000), MAX_RISE_MB),
    ):
        report("memory", backlog=load, **{f"fifth {number}, MB": peak for number, peak in enumerate(peaks, 1)})
        floors.hold(load, {"rise_mb": peaks[-1] - max(peaks[:2])}, at_most={"rise_mb": rise_mb})
    floors.require()
