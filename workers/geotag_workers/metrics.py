"""What the processes tell Prometheus. Every label has a small, fixed set of values."""

import logging

from prometheus_client import Counter, Gauge, Histogram, start_http_server

from geotag.index.manifest import Manifest
from geotag_workers.settings import Settings, bad_setting

logger = logging.getLogger(__name__)

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.25, 0.4, 1, 2.5, 10, 60, 300, 3600)

PHOTOS = Counter("geotag_photos", "Uploads answered, by outcome.", ["outcome"])
SKIPPED = Counter("geotag_skipped_events", "Events that announced no photo.", ["reason"])
DEAD_LETTERS = Counter("geotag_dead_letters", "Inputs sent to the dead-letter topic.", ["code"])
STAGE_SECONDS = Histogram("geotag_stage_seconds", "Time in each stage of a photo.", ["stage"], buckets=_SECONDS)
LATENCY = Histogram("geotag_upload_to_result_seconds", "From an upload's timestamp to its result.", buckets=_SECONDS)
CONFIDENCE = Histogram("geotag_confidence", "Of visual guesses.", buckets=[tenth / 10 for tenth in range(1, 11)])
CONSUMER_LAG = Gauge("geotag_consumer_lag_messages", "Messages not yet finished, in this worker's partitions.")
WAITS = Counter("geotag_waits", "Times that work waited for something which did not answer.", ["code"])
CACHE = Counter("geotag_cache_lookups", "Result cache lookups.", ["outcome"])
SHARD_CALLS = Counter("geotag_shard_calls", "Calls to shards.", ["shard", "outcome"])
INDEX_CHANGES = Counter("geotag_index_changes", "Labeled photos published to the index.", ["change"])
TRAININGS = Counter("geotag_trainings", "Training runs.", ["outcome"])
INDEX_PHOTOS = Gauge("geotag_index_photos", "Photos in the version in use.")
INDEX_VERSION = Gauge("geotag_index_version", "The version in use.")
INDEX_PUBLISHED = Gauge("geotag_index_published_timestamp_seconds", "When the version in use was published.")


def serve_metrics(settings: Settings, default_port: int) -> None:
    port = default_port if settings.metrics_port is None else settings.metrics_port
    try:
        server, _ = start_http_server(port, settings.metrics_host)
    except OSError as error:
        raise bad_setting("metrics_port", f"cannot listen on {settings.metrics_host}:{port}: {error}") from None
    logger.info("metrics at http://%s:%d/metrics", settings.metrics_host, server.server_port)


def observe_index(manifest: Manifest) -> None:
    INDEX_PHOTOS.set(manifest.photos)
    INDEX_VERSION.set(manifest.version)
    INDEX_PUBLISHED.set(manifest.created)
