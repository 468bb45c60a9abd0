"""Filling an index from a SOURCE."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

from geotag.errors import InputError, SetupError
from geotag.index.compaction import merge_small
from geotag.index.writer import IndexWriter
from geotag.indexing.ids import FileIds
from geotag.indexing.references import make_reference
from geotag.locating.presets.base import AnyExtractor
from geotag.options import LANDMARK_USERS
from geotag.parallel import map_in_order
from geotag.photos.sources import Entry
from geotag.records import Reference

# What an interruption can cost.
_PHOTOS_A_VERSION = 256

Effect = Literal["added", "updated", "skipped", "withdrawn"]


def start_build(
    writer: IndexWriter, extractor: AnyExtractor, entries: Sequence[Entry], shards: int, users: int = LANDMARK_USERS
) -> list[Entry]:
    """The entries still to add: all of them, or what an interrupted build left. `users` make a scene public."""
    state = writer.create(extractor.model, shards=shards, building=True, landmark_users=users)
    if state.photos and not state.building:
        advice = "use `geotag index add` to extend it, or build in another place"
        raise SetupError("index_exists", f"{writer.store.location} already holds an index; {advice}")
    state.model.require(extractor.model)
    ids = FileIds(writer.store, entries)
    # Of an id that is listed twice, the stored photo may be the earlier one.
    listed = Counter(entry.id for entry in entries)
    return [entry for entry in entries if not ids.held(entry) or listed[entry.id] > 1]


def add_entries(
    writer: IndexWriter, extractor: AnyExtractor, entries: Sequence[Entry], threads: int
) -> Iterator[tuple[Entry, Effect, InputError | None]]:
    """Yields each entry with what became of it, and its fault, if any. All are stored once the iterator ends."""

    def prepare(entry: Entry) -> Reference | InputError:
        try:
            data, uri = entry.read(), entry.path.resolve().as_uri()
            return make_reference(extractor, entry.id, data, entry.labels, uri, entry.path)
        except InputError as error:
            return entry.blame(error)

    ids, batch = FileIds(writer.store, entries), dict[str, Reference | None]()
    for done, (entry, outcome) in enumerate(zip(entries, map_in_order(prepare, entries, threads), strict=True), 1):
        effect = _stage(entry, outcome, ids, batch)
        if batch and (len(batch) == _PHOTOS_A_VERSION or done == len(entries)):
            writer.publish(batch, extractor.model)
            merge_small(writer)
            batch = {}
        yield entry, effect, outcome if isinstance(outcome, InputError) else None


def _stage(entry: Entry, outcome: Reference | InputError, ids: FileIds, batch: dict[str, Reference | None]) -> Effect:
    if isinstance(outcome, InputError):
        held = ids.held(entry)
        # Under another name, it says nothing against a position that a manifest gave.
        if outcome.code == "no_position" and held and (held.has_own_position or held.id == entry.id):
            batch[held.id] = None
            return "withdrawn"
        return "skipped"
    held = ids.held(entry, outcome)
    if (
        held
        and not entry.is_id_given
        and (held.user or held.private)
        and not (entry.labels.user or entry.labels.private)
    ):
        return "skipped"  # without its labels, it would pass for the operator's, and so be public
    id = held.id if held else ids.unused_id(entry)
    batch[id] = reference = replace(outcome, details=outcome.details.model_copy(update={"id": id}))
    ids.add(reference)
    return "updated" if held else "added"
