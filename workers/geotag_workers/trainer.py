"""The trainer: refreshes landmarks, MMLC and the calibration as the index changes, off the serving path."""

import logging
import signal
import sys
import time

from geotag.errors import SetupError
from geotag.index.manifest import Manifest
from geotag.index.store import Store
from geotag.index.writer import IndexWriter
from geotag.locating.training import train_index
from geotag_workers import health, metrics
from geotag_workers.monitoring import serve_monitoring
from geotag_workers.opening import training_options
from geotag_workers.redis_link import RedisLink
from geotag_workers.settings import Settings
from geotag_workers.waiting import patiently

logger = logging.getLogger(__name__)

METRICS_PORT = 9466


def run_trainer(settings: Settings) -> None:
    # A training writes nothing until its end, so it can be dropped at any point.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    redis = RedisLink(settings)
    writer = IndexWriter(Store(settings.index_location), lambda _: redis.announce_version())
    serve_monitoring(settings, METRICS_PORT)
    health.count_computing_as_progress(settings.stuck_after_s / 4)
    logger.info("ready")
    up_to_date_at = time.monotonic()
    while True:
        manifest = patiently(writer.store.latest)
        health.become_ready()
        health.note_progress()
        if manifest:
            metrics.observe_index(manifest)
        if manifest and is_due(manifest, time.monotonic() - up_to_date_at, settings):
            _train(writer, settings)
            up_to_date_at = time.monotonic()
        elif not (manifest and manifest.changes_since_training):
            up_to_date_at = time.monotonic()
        time.sleep(settings.poll_s)


def is_due(manifest: Manifest, waited_s: float, settings: Settings) -> bool:
    """`index build` trains by itself when it ends."""
    changes = manifest.changes_since_training
    has_grown = changes >= settings.train_after_share * manifest.photos
    return bool(changes) and not manifest.building and (has_grown or waited_s >= settings.train_after_s)


def _train(writer: IndexWriter, settings: Settings) -> None:
    started = time.monotonic()
    try:
        outcome = (
            "published" if patiently(lambda: train_index(writer, training_options(settings))).published else "worse"
        )
    except SetupError as error:
        if error.code != "model_mismatch":
            raise
        outcome = "overtaken"  # by a rebuild, which brings its own training
    metrics.TRAININGS.labels(outcome).inc()
    logger.info("training: %s after %.0f s", outcome, time.monotonic() - started)
