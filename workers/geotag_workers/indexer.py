"""The indexer: photos.labeled in, and the uploads if asked; new versions of the index out."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from geotag.errors import InputError, SetupError
from geotag.index import compaction
from geotag.index.forgotten import record_removal
from geotag.index.ordering import Origin
from geotag.index.state import IndexState
from geotag.index.store import Store
from geotag.index.tables import Tables
from geotag.index.writer import Change, IndexWriter, Unlearn
from geotag.indexing.bursts import without_bursts
from geotag.indexing.erasing import compact_and_erase
from geotag.indexing.references import make_reference
from geotag.locating.presets import PRESETS, load_extractor
from geotag.locating.presets.base import AnyExtractor
from geotag.locating.renditions import features_of_rendition
from geotag.records import FeatureModel, Reference
from geotag_workers.intake.decoders import DecoderPool
from geotag_workers.intake.events import Deletion, Event, Forgetting, Refused, Skipped, Upload, parse
from geotag_workers.intake.executor import PhotoExecutor
from geotag_workers.intake.fetching import without_secrets
from geotag_workers.intake.schemas import field_map
from geotag_workers.observability import health, metrics
from geotag_workers.observability.server import serve_monitoring
from geotag_workers.serving.options import extractor_options
from geotag_workers.serving.retries import retry_outages, run_periodically
from geotag_workers.serving.writing import open_writer
from geotag_workers.settings import Settings
from geotag_workers.streaming.consuming import consume
from geotag_workers.streaming.dead_letters import dead_letter
from geotag_workers.streaming.messages import Message, Output
from geotag_workers.streaming.sending import Sender
from geotag_workers.streaming.topics import require_topics

logger = logging.getLogger(__name__)

METRICS_PORT = 9465
_SWEEP_EVERY_S = 24 * 3600
# Each version costs writes, a merge and a load in every reader, and empties the cache of results.
_MIN_PUBLISH_GAP_S = 0.5


def run_indexer(settings: Settings) -> None:
    tables, published = Tables(store := Store(settings.index_location)), threading.Event()
    writer = open_writer(settings, metrics.observe_index, tables)
    uploads = [settings.uploaded_topic] if settings.learn_from_uploads else []
    serve_monitoring(settings, METRICS_PORT)
    retry_outages(lambda: require_topics(settings, settings.labeled_topic, settings.dead_topic, *uploads))
    state = retry_outages(store.latest)
    state = state or retry_outages(
        partial(writer.create, _first_model(store, settings), landmark_users=settings.landmark_users)
    )
    metrics.observe_index(state)
    indexer = Indexer(settings, writer, tables, state.model, published)
    health.become_ready()

    at_start = threading.Event()
    at_start.set()
    run_periodically(lambda: compaction.merge_small(writer), settings.compact_every_s, published)
    run_periodically(lambda: compact_and_erase(writer, settings.keep_versions_s), settings.compact_every_s, at_start)
    run_periodically(lambda: compaction.sweep(writer), _SWEEP_EVERY_S)
    consume(settings, f"{settings.group}-indexer", settings.labeled_topic, indexer, uploads)


def _first_model(store: Store, settings: Settings) -> FeatureModel:
    return PRESETS["default"].new_extractor(store, [], extractor_options(settings)).model


@dataclass(frozen=True)
class _Change:
    id: str
    new: Change
    model: FeatureModel
    origin: Origin


@dataclass(frozen=True)
class _Forget:
    user: str
    origin: Origin


_Prepared = _Change | _Forget | Output


@dataclass
class _Batch:
    changes: dict[str, _Change] = field(default_factory=dict)
    is_due: asyncio.Event = field(default_factory=asyncio.Event)


def _supersedes(change: _Change, earlier: _Change) -> bool:
    """Otherwise both are published, one after the other, and the store decides.

    A removal is never superseded by an addition: it would pass for an update, and spare the kept versions.
    """
    is_later = change.origin.log == earlier.origin.log and not earlier.origin.read.covers(change.origin.message)
    return is_later and (isinstance(earlier.new, Reference) or not isinstance(change.new, Reference))


class Indexer:
    def __init__(
        self, settings: Settings, writer: IndexWriter, tables: Tables, model: FeatureModel, published: threading.Event
    ) -> None:
        self._settings, self._writer, self._published = settings, writer, published
        self._extractor = load_extractor(writer.store, model, extractor_options(settings))
        self._executor, self._decoder = PhotoExecutor(settings), DecoderPool(settings.decode_deadline_s).started()
        self._fields = {labeled: field_map(settings, labeled=labeled) for labeled in (False, True)}
        # The writer's review reads the same tables, which are for one thread at a time.
        self._tables, self._writing = tables, threading.Lock()
        self._batch: _Batch | None = None
        self._publishing: asyncio.Task[None] | None = None
        self._published_at = 0.0
        if self._extractor.witness and model.witness:
            self._extractor.witness.load()  # or the first photo would wait for it

    async def prepare(self, message: Message, on_slow: Callable[[], None]) -> list[_Prepared]:
        labeled = message.topic == self._settings.labeled_topic
        events, prepare = (
            parse(message, labeled=labeled, fields=self._fields[labeled]),
            self._prepare if labeled else self._learn,
        )
        outcomes = await asyncio.gather(*(prepare(event, message, on_slow) for event in events))
        return [part for outcome in outcomes for part in outcome]

    async def deliver(self, prepared: list[_Prepared], sender: Sender) -> None:
        """Changes may overtake each other, since the store keeps the later one. Within a message, the last counts."""
        changes = {outcome.id: outcome for outcome in prepared if isinstance(outcome, _Change)}
        publishing = {self._add(change) for change in changes.values()}
        await sender.send([outcome for outcome in prepared if isinstance(outcome, Output)])
        for task in publishing:
            await asyncio.shield(task)  # other messages wait for it too
        for forget in (outcome for outcome in prepared if isinstance(outcome, _Forget)):
            await asyncio.to_thread(retry_outages, partial(self._forget, forget))

    async def _prepare(self, event: Event, message: Message, on_slow: Callable[[], None]) -> list[_Prepared]:
        assert message.origin
        if isinstance(event, Forgetting):
            return [_Forget(event.user, message.origin)]
        if isinstance(event, Skipped):
            metrics.SKIPPED.labels(event.reason).inc()
            return []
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
        if not isinstance(outcome, InputError):
            return [_Change(event.id, outcome, extractor.model, message.origin)]
        letter = dead_letter(self._settings.dead_topic, message, event.id, outcome)
        # Its GPS may have been stripped, and then the old position must go.
        removal = [_Change(event.id, None, extractor.model, message.origin)] if outcome.code == "no_position" else []
        return [letter, *removal]

    async def _learn(self, event: Event, message: Message, on_slow: Callable[[], None]) -> list[_Prepared]:
        """The taggers answer for an upload's faults, so none is a dead letter here."""
        assert message.origin
        if not isinstance(event, Upload | Deletion):
            metrics.LEARNING.labels("skipped").inc()
            return []
        extractor = self._extractor
        new: Change = Unlearn()
        if isinstance(event, Upload) and event.labels.user:
            outcome = await self._make_reference(event, extractor, on_slow)
            if isinstance(outcome, Reference):
                new = replace(outcome, details=outcome.details.model_copy(update={"is_learnt": True}))
            else:
                new = Unlearn(event.labels.user)
        if not isinstance(new, Reference):
            metrics.LEARNING.labels("skipped").inc()
        return [_Change(event.id, new, extractor.model, message.origin)]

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
            self._batch.is_due.set()
            self._batch = None
            return self._add(change)
        self._batch.changes[change.id] = change
        if len(self._batch.changes) >= self._settings.publish_photos:
            self._batch.is_due.set()
            self._batch = None
        elif self._is_urgent(change):
            wait_s = self._published_at + _MIN_PUBLISH_GAP_S - time.monotonic()
            asyncio.get_running_loop().call_later(wait_s, self._batch.is_due.set)
        return self._publishing

    def _is_urgent(self, change: _Change) -> bool:
        """Nobody waits for what is learnt from an upload. And under a backlog, larger batches clear it sooner."""
        is_labeled = isinstance(change.new, Reference) and not _is_learnt(change.new)
        return change.new is None or (is_labeled and not self._executor.backlog)

    async def _publish_when_due(self, batch: _Batch, previous: asyncio.Task[None] | None) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(batch.is_due.wait(), self._settings.publish_after_s)
        if previous:
            await previous
        if self._batch is batch:
            self._batch = None
        self._published_at = time.monotonic()
        await asyncio.to_thread(retry_outages, partial(self._publish, list(batch.changes.values())))

    def _forget(self, forget: _Forget) -> None:
        with self._writing:
            removed = self._writer.remove_user(forget.user, forget.origin)
        metrics.INDEX_CHANGES.labels("remove").inc(removed)
        logger.info("forgot a user, and %d photos", removed)

    def _publish(self, changes: list[_Change]) -> None:
        store, origins = self._writer.store, {change.id: change.origin for change in changes}
        for change in changes if self._settings.learn_from_uploads else []:
            if change.new is None:
                record_removal(store, ("photo", change.id), change.origin.message.timestamp)
        with self._writing:
            while True:
                try:
                    news = store.with_latest(partial(self._thinned, changes))
                    state = self._writer.publish(news, self._extractor.model, origins)
                    break
                except SetupError as error:
                    if error.code != "model_mismatch":
                        raise
                    rebuilt = store.require_latest().model
                    self._extractor = load_extractor(store, rebuilt, extractor_options(self._settings))
        for change in changes:
            if _is_learnt(change.new):
                metrics.LEARNING.labels("learnt" if _is_learnt(news[change.id]) else "burst").inc()
            elif not isinstance(change.new, Unlearn):
                metrics.INDEX_CHANGES.labels("put" if change.new else "remove").inc()
        logger.info("version %d: %d changes, %d photos", state.version, len(changes), state.photos)
        self._published.set()

    def _thinned(self, changes: list[_Change], state: IndexState) -> dict[str, Change]:
        news = {change.id: self._current(change) for change in changes}
        if not any(map(_is_learnt, news.values())):
            return news
        state.model.require(self._extractor.model)
        return without_bursts(news, self._tables.of(state))

    def _current(self, change: _Change) -> Change:
        """The index may have been rebuilt under another model since the photo's features were made."""
        if not isinstance(change.new, Reference) or change.model.identity == self._extractor.model.identity:
            return change.new
        return replace(change.new, features=features_of_rendition(self._extractor, change.new.rendition))


def _is_learnt(new: Change) -> bool:
    return isinstance(new, Reference) and new.details.is_learnt
