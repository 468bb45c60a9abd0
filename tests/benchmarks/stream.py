"""Through Kafka: throughput inline and by reference, beside `geotag locate`; and latency at half load."""

import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from tests.benchmarks.common import built_index, query_paths, report, scratch
from tests.support.commands import GEOTAG, eventually
from tests.support.servers import Noida, Tansu
from tests.support.stack import Stack

PHOTOS = 600
ROUNDS = 3
STORE_LATENCY_S = 0.1


def steady_rate(times):
    """Photos a second, without the first tenth, in which things warm up."""
    times = sorted(times)[len(times) // 10 :]
    return (len(times) - 1) / (times[-1] - times[0])


def locate_rate(paths, index, threads):
    command = [*GEOTAG, "locate", *paths, "--index", index, "--threads", str(threads), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        return steady_rate([time.perf_counter() for _ in process.stdout])


def backlog_rate(values, **settings):
    """The queue is filled first and the results are read afterwards, so that only the broker shares the cores."""
    # Noida would save its whole backlog again and again, with a fifth of the CPU.
    with Stack(scratch(), Tansu) as stack:
        for number, value in enumerate(values):
            stack.send(str(number), value)
        tagger = stack.start("tagger", **settings).ready()
        eventually(lambda: time.sleep(1) or tagger.metric("geotag_photos_total") >= len(values), 300)
        assert all(result["status"] != "failed" for result in stack.by_key("located", len(values)).values())
        return steady_rate([record.timestamp / 1000 for record in stack.records("located")])


def latencies(photos, every_s, index):
    """From just before each send until a consumer has the result."""
    with Stack(scratch(), Noida) as stack:
        stack.start("tagger", index=index).ready()
        stack.ask(photos[0])
        sent, seen, start = {}, {}, time.perf_counter()

        def send():
            for number, photo in enumerate(photos):
                time.sleep(max(0, start + number * every_s - time.perf_counter()))
                sent[str(number).encode()] = time.perf_counter()
                stack.send(str(number), photo, wait=False)

        threading.Thread(target=send).start()
        while len(seen) < len(photos):
            seen |= {record.key: time.perf_counter() for record in stack.records("located", 2)[1 + len(seen) :]}
            time.sleep(0.01)  # polling without a pause would take a core from the tagger
        return [seen[key] - sent[key] for key in seen]


def main():
    index, paths = built_index("landmarks"), query_paths()[:PHOTOS]
    photos = [path.read_bytes() for path in paths]

    class SlowStore(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            time.sleep(STORE_LATENCY_S)
            photo = photos[int(self.path[1:])]
            self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%b" % (len(photo), photo))

    with ThreadingHTTPServer(("127.0.0.1", 0), SlowStore) as store:
        threading.Thread(target=store.serve_forever, daemon=True).start()
        root = f"http://127.0.0.1:{store.server_port}"
        references = [{"uri": f"{root}/{n}"} for n in range(PHOTOS)]
        # A shared machine's speed drifts, so the four take turns.
        rounds = [
            [
                *(locate_rate(paths, index, threads) for threads in (1, 2)),
                backlog_rate(photos, index=index),
                backlog_rate(references, index=index, photo_roots=root),
            ]
            for _ in range(ROUNDS)
        ]
        store.shutdown()
    print(np.round(rounds, 1))
    one_core, local, inline, by_reference = np.median(rounds, axis=0)
    median, p99 = 1000 * np.percentile(latencies(photos, 2 / inline, index), [50, 99])
    report("throughput", one_thread=one_core, two_threads=local, kafka=inline, by_reference=by_reference)
    report("latency", median_ms=median, p99_ms=p99)
