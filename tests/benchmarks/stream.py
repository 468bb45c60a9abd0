"""Real uploads through Kafka: throughput inline and by reference, beside `geotag locate`; and latency at half load."""

import asyncio
import os
import subprocess
import threading
import time
from contextlib import contextmanager

import numpy as np
from kafka import TopicPartition
from PIL import Image

from geotag_workers.streaming import connection
from tests.benchmarks.common import Floors, built_index, query_paths, report, scratch, warm_up_paths
from tests.support.commands import GEOTAG, eventually
from tests.support.servers import Noida, Tansu
from tests.support.stack import Stack

PHOTOS = 500
ROUNDS = 3
STORE_LATENCY_S = 0.1
# More than `locate` reads ahead, so that no measured photo is done while the warm-up still loads a model.
BLANKS = 150


def locate_rate(paths, index, cores):
    Image.new("RGB", (64, 48)).save(blank := scratch() / "blank.jpg")
    warm_up = [*warm_up_paths(), *[blank] * BLANKS]
    allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    command = ["taskset", "-c", allowed, *GEOTAG, "locate", *warm_up, *paths, "--index", index, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        times = [time.perf_counter() for _ in process.stdout]
    assert (process.returncode, len(times)) == (0, len(warm_up) + len(paths))
    return len(paths) / (times[-1] - times[len(warm_up) - 1])


def warm_tagger(stack, **settings):
    tagger = stack.start("tagger", **settings).ready()
    for path in warm_up_paths():
        stack.send(None, path.read_bytes())
    eventually(lambda: tagger.metric("geotag_photos_total") == len(warm_up_paths()))
    return tagger


def backlog_rate(stack, tagger, values):
    """The queue is filled first and the results are read afterwards, so that only the broker shares the cores."""
    earlier = int(tagger.metric("geotag_photos_total"))
    tagger.pause()
    for answer in [stack.send(f"p{earlier + number}", value, wait=False) for number, value in enumerate(values)]:
        answer.get()
    tagger.resume()
    eventually(lambda: time.sleep(1) or tagger.metric("geotag_photos_total") == earlier + len(values), 300)
    eventually(lambda: len(stack.records("located")) == earlier + len(values))
    records = sorted(stack.records("located"), key=lambda record: record.timestamp)[earlier:]
    assert not any(b'"failed"' in record.value for record in records)
    # Results leave in batches, and the first holds work from before the clock starts.
    times = np.array([record.timestamp / 1000 for record in records])
    return np.sum(times > times[0] + 0.02) / (times[-1] - times[0])


def kafka_rates(photos, index, root):
    # Noida would save its whole backlog again and again, with a fifth of the CPU.
    with Stack(scratch(), Tansu) as stack:
        tagger = warm_tagger(stack, index=index, photo_roots=root, threads=2, session_timeout_s=30)
        references = [{"uri": f"{root}/{number}"} for number in range(len(photos))]
        return [backlog_rate(stack, tagger, values) for values in (photos, references)]


def latencies(photos, every_s, index, threads):
    """From just before each send until a consumer has the result."""
    with Stack(scratch(), Noida) as stack, connection.reader(stack.settings) as reader:
        warm_tagger(stack, index=index, threads=threads)
        reader.assign([TopicPartition(stack.topic("located"), number) for number in range(stack.partitions)])
        reader.poll(1000)
        sent, seen, start = {}, {}, time.perf_counter()

        def send():
            for number, photo in enumerate(photos):
                time.sleep(max(0, start + number * every_s - time.perf_counter()))
                sent[str(number).encode()] = time.perf_counter()
                stack.send(str(number), photo, wait=False)

        threading.Thread(target=send).start()
        while len(seen) < len(photos):
            assert time.perf_counter() < start + len(photos) * every_s + 90, "waited in vain"
            time.sleep(0.01)  # noida-db holds no fetch, so polling without a pause would take a core
            batches = reader.poll(0).values()
            seen |= {record.key: time.perf_counter() for batch in batches for record in batch if record.key in sent}
        return [seen[key] - sent[key] for key in seen]


@contextmanager
def slow_store(photos):
    """On asyncio, since a thread for each connection would take more of the tagger's cores."""

    class Connection(asyncio.Protocol):
        def connection_made(self, transport):
            self.transport = transport

        def data_received(self, request):
            photo = photos[int(request.split()[1][1:])]
            response = b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%b" % (len(photo), photo)
            loop.call_later(STORE_LATENCY_S, self.transport.write, response)

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(loop.create_server(Connection, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    loop.call_soon_threadsafe(server.close)


def report_latency(photos, full_rate, index, threads):
    median, p99 = 1000 * np.percentile(latencies(photos, 2 / full_rate, index, threads), [50, 99])
    report("latency", threads=threads, median_ms=median, p99_ms=p99)
    return {"median_ms": median}


def main():
    index, paths, floors = built_index("landmarks"), query_paths("flickr")[:PHOTOS], Floors()
    photos = [path.read_bytes() for path in paths]
    with slow_store(photos) as root:
        # A shared machine's speed drifts, so the four take turns, and each ratio is taken within its round.
        rounds = [
            [*(locate_rate(paths, index, cores) for cores in (1, 2)), *kafka_rates(photos, index, root)]
            for _ in range(ROUNDS)
        ]
    print(np.round(rounds, 1))
    rates = dict(zip(("one_core", "two_cores", "Kafka", "by_reference"), np.median(rounds, axis=0), strict=True))
    targets = {"two cores to one": 1.8, "Kafka to two cores": 0.9, "by reference to Kafka": 0.8}
    ratios = dict(zip(targets, np.median([np.divide(row[1:], row[:-1]) for row in rounds], axis=0), strict=True))
    report("throughput", **rates, **ratios)
    floors.hold("throughput", ratios, at_least=targets)

    floors.hold("latency", report_latency(photos, rates["Kafka"], index, threads=2), at_most={"median_ms": 50})
    report_latency(photos, rates["Kafka"], index, threads=8)
    floors.require()
