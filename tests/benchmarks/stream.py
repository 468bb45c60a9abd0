"""Through Kafka: throughput inline and by reference, beside `geotag locate`; and latency at half load."""

import json
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from tests.benchmarks.common import built_index, query_paths, report, scratch
from tests.support.commands import GEOTAG
from tests.support.servers import Noida
from tests.support.stack import Stack

PHOTOS = 600
STORE_LATENCY_S = 0.1


def steady_rate(times):
    """Photos a second, without the first tenth, in which things warm up."""
    times = sorted(times)[len(times) // 10 :]
    return (len(times) - 1) / (times[-1] - times[0])


def locate_rate(paths, index, threads):
    command = [*GEOTAG, "locate", *paths, "--index", index, "--threads", str(threads), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        return steady_rate([time.perf_counter() for _ in process.stdout])


def through(stack, name, values, every_s=0):
    """Each message's time of sending, and of its result being seen."""
    sent, seen, done = {}, {}, len(stack.records("located"))

    def send():
        start = time.perf_counter()
        for number, value in enumerate(values):
            time.sleep(max(0, start + number * every_s - time.perf_counter()))
            sent[f"{name}{number}".encode()] = time.perf_counter()
            stack.send(f"{name}{number}", value, wait=False)

    threading.Thread(target=send).start()
    while len(seen) < len(values):
        for record in stack.records("located", 1000)[done + len(seen) :]:
            assert json.loads(record.value)["status"] != "failed"
            seen[record.key] = time.perf_counter()
        time.sleep(0 if every_s else 0.2)  # polling for every result would take CPU from the tagger
    return np.array([(sent[key], seen[key]) for key in seen])


def main():
    index, paths = built_index("landmarks"), query_paths()[:PHOTOS]
    photos = [path.read_bytes() for path in paths]

    class SlowStore(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            time.sleep(STORE_LATENCY_S)
            photo = photos[int(self.path[1:])]
            self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%b" % (len(photo), photo))

    one_core, local = locate_rate(paths[:300], index, 1), locate_rate(paths, index, 2)
    with ThreadingHTTPServer(("127.0.0.1", 0), SlowStore) as store, Stack(scratch(), Noida) as stack:
        threading.Thread(target=store.serve_forever, daemon=True).start()
        root = f"http://127.0.0.1:{store.server_port}"
        stack.start("tagger", index=index, photo_roots=root).ready()
        inline = steady_rate(through(stack, "inline", photos)[:, 1])
        by_reference = steady_rate(through(stack, "uri", [{"uri": f"{root}/{n}"} for n in range(PHOTOS)])[:, 1])
        median, p99 = 1000 * np.percentile(np.diff(through(stack, "paced", photos, 2 / inline)), [50, 99])
        store.shutdown()
    report("throughput", one_thread=one_core, two_threads=local, kafka=inline, by_reference=by_reference)
    report("latency", median_ms=median, p99_ms=p99)
