"""The trainer: refreshes landmarks, MMLC and the calibration as the index changes, off the serving path."""

import logging
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from geotag.errors import SetupError
from geotag.index.state import FORMAT, IndexState
from geotag.index.writer import IndexWriter
from geotag.indexing.migration import migrate_index, needs_migration
from geotag.training.run import train_index
from geotag_workers.observability import health, metrics
from geotag_workers.observability.server import serve_monitoring
from geotag_workers.serving.options import extractor_options, training_options
from geotag_workers.serving.retries import retry_outages
from geotag_workers.serving.writing import open_writer
from geotag_workers.settings import Settings

logger = logging.getLogger(__name__)

METRICS_PORT = 9466
# A training is not urgent, and each look costs three requests to the store.
_MIN_POLL_S = 1.0


def run_trainer(settings: Settings) -> None:
    # A training writes nothing until its end, so it can be dropped at any point.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    writer = open_writer(settings)
    serve_monitoring(settings, METRICS_PORT)
    health.count_computing_as_progress(settings.stuck_after_s / 4)
    logger.info("ready")
    up_to_date_at = time.monotonic()
    while True:
        state = retry_outages(writer.store.latest)
        health.become_ready()
        health.note_progress()
        if state:
            metrics.observe_index(state)
        if state and needs_migration(state):
            _migrate(writer, settings)
        elif state and is_due(state, time.monotonic() - up_to_date_at, settings):
            _train(writer, settings)
            up_to_date_at = time.monotonic()
        elif not (state and state.changes_since_training):
            up_to_date_at = time.monotonic()
        time.sleep(max(settings.poll_s, _MIN_POLL_S))


def is_due(state: IndexState, waited_s: float, settings: Settings) -> bool:
    """`index build` trains by itself when it ends."""
    changes = state.changes_since_training
    has_grown = changes >= settings.train_after_share * state.photos
    is_outdated = state.training and not state.training.has_members
    return not state.building and bool(is_outdated or (changes and (has_grown or waited_s >= settings.train_after_s)))


def _train(writer: IndexWriter, settings: Settings) -> None:
    started, outcome = time.monotonic(), "overtaken"
    with _unless_overtaken():
        trained = retry_outages(lambda: train_index(writer, training_options(settings)))
        outcome = "published" if trained.recalibrated else "worse"
    metrics.TRAININGS.labels(outcome).inc()
    logger.info("training: %s after %.0f s", outcome, time.monotonic() - started)


def _migrate(writer: IndexWriter, settings: Settings) -> None:
    logger.info("migrating the index to format %d", FORMAT)
    with _unless_overtaken():
        retry_outages(lambda: migrate_index(writer, extractor_options(settings)))


@contextmanager
def _unless_overtaken() -> Iterator[None]:
    """By a rebuild, which brings its own training and the latest format."""
    try:
        yield
    except SetupError as error:
        if error.code != "model_mismatch":
            raise
