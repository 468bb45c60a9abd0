"""Filling an index from a SOURCE."""

from collections import Counter
from collections.abc import Iterator, Sequence

from geotag.errors import InputError, SetupError
from geotag.index.compaction import merge_small
from geotag.index.writer import IndexWriter
from geotag.indexing.references import make_reference
from geotag.locating.presets.base import AnyExtractor
from geotag.parallel import map_in_order
from geotag.photos.sources import Entry
from geotag.records import Reference

# What an interruption can cost.
_PHOTOS_A_VERSION = 256


def start_build(writer: IndexWriter, extractor: AnyExtractor, entries: Sequence[Entry], shards: int) -> list[Entry]:
    """The entries still to add: all of them, or what an interrupted build left."""
    state = writer.create(extractor.model, shards=shards, building=True)
    if state.photos and not state.building:
        advice = "use `geotag index add` to extend it, or build in another place"
        raise SetupError("index_exists", f"{writer.store.location} already holds an index; {advice}")
    state.model.require(extractor.model)
    held = writer.holds([entry.id for entry in entries])
    # Of an id that is listed twice, the stored photo may be the earlier one.
    listed = Counter(entry.id for entry in entries)
    return [entry for entry, is_held in zip(entries, held, strict=True) if not is_held or listed[entry.id] > 1]


def add_entries(
    writer: IndexWriter, extractor: AnyExtractor, entries: Sequence[Entry], threads: int
) -> Iterator[tuple[Entry, InputError | None]]:
    """Yields each entry with its fault, if any. All are stored once the iterator ends."""

    def prepare(entry: Entry) -> Reference | InputError:
        try:
            data, uri = entry.read(), entry.path.absolute().as_uri()
            return make_reference(extractor, entry.id, data, entry.labels, uri, entry.path)
        except InputError as error:
            return entry.blame(error)

    batch: dict[str, Reference] = {}
    for done, (entry, outcome) in enumerate(zip(entries, map_in_order(prepare, entries, threads), strict=True), 1):
        if isinstance(outcome, Reference):
            batch[entry.id] = outcome
        if batch and (len(batch) == _PHOTOS_A_VERSION or done == len(entries)):
            writer.publish(batch, extractor.model)
            merge_small(writer)
            batch = {}
        yield entry, outcome if isinstance(outcome, InputError) else None
