"""What the processes tell Prometheus. Every label has a small, fixed set of values."""

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

from geotag.errors import INPUT_CODES
from geotag.index.state import IndexState

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.25, 0.4, 1, 2.5, 10, 60, 300, 3600)
_METRES = (10, 25, 50, 100, 250, 1000, 25_000, 200_000, 2_500_000)

disable_created_metrics()  # type: ignore[no-untyped-call]


def _counter(name: str, description: str, label: str, *values: str) -> Counter:
    """Each series starts at 0, or `increase` would miss its first event."""
    counter = Counter(name, description, [label])
    for value in values:
        counter.labels(value)
    return counter


PHOTOS = _counter("geotag_photos", "Photos answered.", "outcome", "visual", "exif", "time", "unlocated", "failed")
REGIONS = _counter("geotag_regions", "Unlocated photos that got a region.", "kind", "city", "country")
SKIPPED = _counter(
    "geotag_skipped_events", "Events that announced no photo.", "reason", "deletion", "test", "video", "other"
)
DEAD_LETTERS = _counter("geotag_dead_letters", "Inputs sent to the dead-letter topic.", "code", *INPUT_CODES)
STAGE_SECONDS = Histogram("geotag_stage_seconds", "Time in each stage of a photo.", ["stage"], buckets=_SECONDS)
LATENCY = Histogram("geotag_upload_to_result_seconds", "From an upload's timestamp to its result.", buckets=_SECONDS)
CONFIDENCE = Histogram("geotag_confidence", "Of visual guesses.", buckets=[tenth / 10 for tenth in range(1, 11)])
AUDITS = _counter("geotag_audits", "Uploads with GPS, located blind.", "outcome", "right", "wrong", "unlocated")
CONFIDENCE_BANDS = ("0.0", "0.5", "0.8", "0.9", "0.97")
AUDIT_GUESSES = _counter("geotag_audit_guesses", "Blind best guesses, by least confidence.", "band", *CONFIDENCE_BANDS)
AUDIT_PROMISED = _counter("geotag_audit_promised", "The sum of their confidences.", "band", *CONFIDENCE_BANDS)
AUDIT_OBSERVED = _counter("geotag_audit_observed", "Those of them within 1 km.", "band", *CONFIDENCE_BANDS)
AUDIT_ERROR = Histogram("geotag_audit_error_meters", "From a blind pin to the photo's GPS.", buckets=_METRES)
CONSUMER_LAG = Gauge("geotag_consumer_lag_messages", "Messages not yet finished, in this worker's partitions.")
WAITS = _counter(
    "geotag_waits",
    "Times that work waited for something which did not answer.",
    "code",
    *("broker_unavailable", "store_unavailable", "shard_unavailable", "fetch_failed"),
)
CACHE = _counter("geotag_cache_lookups", "Result cache lookups.", "outcome", "hit", "miss")
SHARD_CALLS = Counter("geotag_shard_calls", "Calls to shards' replicas.", ["shard", "outcome"])
SHARD_UP = Gauge("geotag_shard_up", "Whether a replica of the shard passes its health check.", ["shard"])
INDEX_CHANGES = _counter("geotag_index_changes", "Labeled photos published to the index.", "change", "put", "remove")
LEARNING = _counter("geotag_learning", "Uploads that the indexer read.", "outcome", "learnt", "burst", "skipped")
TRAININGS = _counter("geotag_trainings", "Training runs.", "outcome", "published", "worse", "overtaken")
INDEX_PHOTOS = Gauge("geotag_index_photos", "Photos in the version in use.")
INDEX_VERSION = Gauge("geotag_index_version", "The version in use.")
INDEX_PUBLISHED = Gauge("geotag_index_published_timestamp_seconds", "When the version in use was published.")
READY = Gauge("geotag_ready", "Whether the model and the index are loaded.")
STALLED = Gauge("geotag_stalled_seconds", "How long work has waited with no progress, and no outage to explain it.")


def observe_index(state: IndexState) -> None:
    INDEX_PHOTOS.set(state.photos)
    INDEX_VERSION.set(state.version)
    INDEX_PUBLISHED.set(state.created)
