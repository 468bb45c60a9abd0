"""The demo's steps: index, start a broker and a tagger, send, print, clean up."""

import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from kafka import TopicPartition

from geotag.errors import SetupError
from geotag.features.extractor import Extractor
from geotag.geo import metres, to_points
from geotag.index.store import Store
from geotag.index.writer import IndexWriter
from geotag.indexing.building import add_entries
from geotag.results import Result
from geotag.training.run import train_index
from geotag_workers.cli.output import ResultRows, note, progress
from geotag_workers.demo.broker import broker_command, free_port, running, wait_for_port
from geotag_workers.demo.material import Material, from_manifests, from_own_photos
from geotag_workers.demo.scenes import write_scenes
from geotag_workers.settings import Settings
from geotag_workers.streaming.connection import reader
from geotag_workers.streaming.topics import create_topics
from geotag_workers.streaming.uploading import send_entries

_SILENCE_S = 120


def run_demo(photos: Path | None) -> int:
    """Gives the exit code."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that we still clean up
    # The demo is self-contained: an operator's brokers, Redis or credentials must not reach it.
    for name in [name for name in os.environ if name.startswith("GEOTAG_") and name != "GEOTAG_MODEL"]:
        del os.environ[name]
    with tempfile.TemporaryDirectory(prefix="geotag-demo-") as name:
        scratch, port = Path(name), free_port()
        command = broker_command(port, scratch / "broker")
        settings = Settings.load(index=str(scratch / "index"), brokers=f"127.0.0.1:{port}")
        material = _material(photos, scratch)
        _index(settings, material)
        note("starting a broker and a tagger on loopback")
        with running(command, scratch / "broker.log") as broker:
            wait_for_port(port, broker, scratch / "broker.log")
            create_topics(settings, partitions=1, replicas=1)
            tagger = [sys.executable, "-m", "geotag_workers", "run", "tagger", "--metrics-port", "0"]
            tagger += ["--index", settings.index_location, "--brokers", settings.brokers[0]]
            with running(tagger, scratch / "tagger.log") as process:
                results, seconds = _exchange(settings, material, process, scratch / "tagger.log")
    _summarise(results, material, seconds)
    if photos is None:
        print("These scenes are synthetic, and two of the nine were never indexed. Try `make demo PHOTOS=DIR`.")
    return int(any(result.status == "failed" for result in results))


def _material(photos: Path | None, scratch: Path) -> Material:
    if photos is None:
        note("rendering synthetic scenes")
        write_scenes(photos := scratch / "scenes")
    if not photos.exists():
        raise SetupError("no_photos", f"{photos} does not exist")
    return from_manifests(photos) if (photos / "queries.csv").is_file() else from_own_photos(photos, scratch)


def _index(settings: Settings, material: Material) -> None:
    note(f"indexing {len(material.references)} photos; the first run also downloads the model (88 MB)")
    writer, extractor = IndexWriter(Store(settings.index_location)), Extractor(settings.model)
    writer.create(extractor.model)
    added = add_entries(writer, extractor, material.references, settings.threads)
    for entry, _, error in progress(added, len(material.references), "indexing"):
        if error:
            note(f"left out {entry.id}: {error}")
    train_index(writer)


def _exchange(
    settings: Settings, material: Material, tagger: subprocess.Popen[bytes], log: Path
) -> tuple[list[Result], float]:
    """The results, and the seconds from the first to the last."""
    rows, results, times = ResultRows(as_json=False), dict[str, Result](), [time.monotonic()]

    def show(result: Result) -> None:
        results[result.id] = result
        rows.print_result(result)
        times.append(time.monotonic())

    for entry, error in send_entries(settings, material.queries, labeled=False):
        if error:
            show(Result.failed(entry.id, error))
    expected = len({query.id for query in material.queries})
    with reader(settings) as consumer:
        consumer.assign([TopicPartition(settings.located_topic, 0)])
        while len(results) < expected:
            if tagger.poll() is not None or time.monotonic() - times[-1] > _SILENCE_S:
                raise SetupError("demo_failed", f"the tagger stopped answering:\n{log.read_text()[-2000:]}")
            for records in consumer.poll(500).values():
                for record in records:
                    show(Result.model_validate_json(record.value))
    return list(results.values()), times[-1] - times[1]


def _summarise(results: list[Result], material: Material, seconds: float) -> None:
    counts = Counter(result.status for result in results)
    outcomes = ", ".join(f"{counts[status]} {status}" for status in ("located", "unlocated", "failed"))
    print(f"\n{len(results)} photos through Kafka in {seconds:.1f} s: {outcomes}.")
    errors = [
        float(metres(to_points(result.location.lat, result.location.lon), material.truths[result.id].point))
        for result in results
        if result.location and result.id in material.truths
    ]
    if errors:
        right = f"{sum(error < 1000 for error in errors)} of the {len(errors)} pins with a known position"
        print(f"{right} are within 1 km of it; the median error is {statistics.median(errors):.0f} m.")
