"""The indexer: photos.labeled in, new versions of the index out."""

import asyncio
import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from geotag.errors import InputError, SetupError
from geotag.index import compaction
from geotag.index.ordering import Origin
from geotag.index.state import IndexState
from geotag.index.store import Store
from geotag.index.writer import IndexWriter
from geotag.indexing.references import make_reference
from geotag.locating.presets import PRESETS, load_extractor
from geotag.locating.presets.base import AnyExtractor
from geotag.locating.renditions import features_of_rendition
from geotag.records import FeatureModel, Reference
from geotag_workers.intake.decoders import DecoderPool
from geotag_workers.intake.events import Event, Refused, Skipped, Upload, parse
from geotag_workers.intake.executor import PhotoExecutor
from geotag_workers.intake.fetching import without_secrets
from geotag_workers.intake.schemas import field_map
from geotag_workers.observability import health, metrics
from geotag_workers.observability.server import serve_monitoring
from geotag_workers.serving.cache import RedisCache
from geotag_workers.serving.options import extractor_options
from geotag_workers.serving.retries import retry_outages, run_periodically
from geotag_workers.settings import Settings
from geotag_workers.streaming.consuming import consume
from geotag_workers.streaming.dead_letters import dead_letter
from geotag_workers.streaming.messages import Message, Output
from geotag_workers.streaming.sending import Sender
from geotag_workers.streaming.topics import require_topics

logger = logging.getLogger(__name__)

METRICS_PORT = 9465
_SWEEP_EVERY_S = 24 * 3600


def run_indexer(settings: Settings) -> None:
    store, redis = Store(settings.index_location), RedisCache(settings)

    def on_version(state: IndexState) -> None:
        metrics.observe_index(state)
        redis.announce_version()

    writer, published = IndexWriter(store, on_version), threading.Event()
    serve_monitoring(settings, METRICS_PORT)
    retry_outages(lambda: require_topics(settings, settings.labeled_topic, settings.dead_topic))
    state = retry_outages(store.latest)
    state = state or retry_outages(partial(writer.create, _first_model(store, settings)))
    metrics.observe_index(state)
    indexer = Indexer(settings, writer, state.model, published)
    health.become_ready()

    at_start = threading.Event()
    at_start.set()
    run_periodically(lambda: compaction.merge_small(writer), settings.compact_every_s, published)
    run_periodically(lambda: compaction.compact(writer, settings.keep_versions_s), settings.compact_every_s, at_start)
    run_periodically(lambda: compaction.sweep(writer), _SWEEP_EVERY_S)
    consume(settings, f"{settings.group}-indexer", settings.labeled_topic, indexer)


def _first_model(store: Store, settings: Settings) -> FeatureModel:
    return PRESETS["default"].new_extractor(store, [], extractor_options(settings)).model


@dataclass(frozen=True)
class _Change:
    id: str
    reference: Reference | None
    model: FeatureModel
    origin: Origin


@dataclass
class _Batch:
    changes: dict[str, _Change] = field(default_factory=dict)
    is_full: asyncio.Event = field(default_factory=asyncio.Event)


def _supersedes(change: _Change, earlier: _Change) -> bool:
    """Otherwise both are published, one after the other, and the store decides.

    A removal is never superseded by an addition: it would pass for an update, and spare the kept versions.
    """
    is_later = change.origin.log == earlier.origin.log and not earlier.origin.read.covers(change.origin.message)
    return is_later and not (earlier.reference is None and change.reference)


class Indexer:
    def __init__(
        self, settings: Settings, writer: IndexWriter, model: FeatureModel, published: threading.Event
    ) -> None:
        self._settings, self._writer, self._published = settings, writer, published
        self._extractor = load_extractor(writer.store, model, extractor_options(settings))
        self._executor, self._decoder = PhotoExecutor(settings), DecoderPool(settings.decode_deadline_s)
        self._fields = field_map(settings, labeled=True)
        self._batch: _Batch | None = None
        self._publishing: asyncio.Task[None] | None = None

    async def prepare(self, message: Message, on_slow: Callable[[], None]) -> list[_Change | Output]:
        events = parse(message, labeled=True, fields=self._fields)
        outcomes = await asyncio.gather(*(self._prepare(event, message, on_slow) for event in events))
        return [outcome for outcome in outcomes if outcome]

    async def deliver(self, prepared: list[_Change | Output], sender: Sender) -> None:
        """Changes may overtake each other, since the store keeps the later one. Within a message, the last counts."""
        changes = {outcome.id: outcome for outcome in prepared if isinstance(outcome, _Change)}
        publishing = {self._add(change) for change in changes.values()}
        await sender.send([outcome for outcome in prepared if isinstance(outcome, Output)])
        for task in publishing:
            await asyncio.shield(task)  # other messages wait for it too

    async def _prepare(self, event: Event, message: Message, on_slow: Callable[[], None]) -> _Change | Output | None:
        if isinstance(event, Skipped):
            metrics.SKIPPED.labels(event.reason).inc()
            return None
        outcome: Reference | InputError | None = None
        extractor = self._extractor
        if isinstance(event, Refused):
            outcome = event.error
        elif message.key and message.key.decode(errors="backslashreplace") != event.id:
            # Kafka orders and compacts by key. Under another key, a removal could be overtaken or forgotten.
            outcome = InputError("key_mismatch", "a labeled message's key must be its id")
        elif isinstance(event, Upload):
            outcome = await self._make_reference(event, extractor, on_slow)
        elif event.unless_at:
            # Whichever version the bucket serves now is the photo.
            outcome = await self._make_reference(Upload(event.id, uri=event.unless_at), extractor, on_slow)
            if isinstance(outcome, InputError) and outcome.code == "not_found":
                outcome = None
        if isinstance(outcome, InputError):
            return dead_letter(self._settings.dead_topic, message, event.id, outcome)
        assert message.origin
        return _Change(event.id, outcome, extractor.model, message.origin)

    async def _make_reference(
        self, upload: Upload, extractor: AnyExtractor, on_slow: Callable[[], None]
    ) -> Reference | InputError:
        uri = without_secrets(upload.uri) if upload.uri else None

        def work(data: bytes) -> Reference:
            return make_reference(extractor, upload.id, data, upload.labels, uri, decoder=self._decoder)

        return await self._executor.run(upload, work, on_slow)

    def _add(self, change: _Change) -> asyncio.Task[None]:
        """The task ends when the change is in a published version."""
        if self._batch is None or self._publishing is None:
            self._batch = _Batch()
            self._publishing = asyncio.create_task(self._publish_when_due(self._batch, self._publishing))
        earlier = self._batch.changes.get(change.id)
        if earlier and not _supersedes(change, earlier):
            self._batch.is_full.set()
            self._batch = None
            return self._add(change)
        self._batch.changes[change.id] = change
        if len(self._batch.changes) >= self._settings.publish_photos:
            self._batch.is_full.set()
            self._batch = None
        return self._publishing

    async def _publish_when_due(self, batch: _Batch, previous: asyncio.Task[None] | None) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(batch.is_full.wait(), self._settings.publish_after_s)
        if previous:
            await previous
        if self._batch is batch:
            self._batch = None
        await asyncio.to_thread(retry_outages, partial(self._publish, list(batch.changes.values())))

    def _publish(self, changes: list[_Change]) -> None:
        origins = {change.id: change.origin for change in changes}
        while True:
            model = self._extractor.model
            try:
                state = self._writer.publish({change.id: self._current(change) for change in changes}, model, origins)
                break
            except SetupError as error:
                if error.code != "model_mismatch":
                    raise
                rebuilt = self._writer.store.require_latest().model
                self._extractor = load_extractor(self._writer.store, rebuilt, extractor_options(self._settings))
        for change in changes:
            metrics.INDEX_CHANGES.labels("put" if change.reference else "remove").inc()
        logger.info("version %d: %d changes, %d photos", state.version, len(changes), state.photos)
        self._published.set()

    def _current(self, change: _Change) -> Reference | None:
        """The index may have been rebuilt under another model since the photo's features were made."""
        if change.reference is None or change.model.identity == self._extractor.model.identity:
            return change.reference
        return replace(change.reference, features=features_of_rendition(self._extractor, change.reference.rendition))
