"""From format 1 to format 2: adding the second witness's vector to each record. All else stays as it is."""

import tempfile
from dataclasses import replace
from typing import Any

from geotag.errors import StoreFullError
from geotag.index.layouts import layout_of
from geotag.index.state import IndexState
from geotag.index.writer import IndexWriter
from geotag.indexing.copies import Progress, SegmentCopies, no_progress
from geotag.locating.presets import load_extractor, preset_of
from geotag.locating.presets.base import ExtractorOptions
from geotag.locating.renditions import decode_rendition
from geotag.records import Features


def needs_migration(state: IndexState) -> bool:
    return preset_of(state.model).has_witness and state.model.witness is None


def migrate_index(writer: IndexWriter, options: ExtractorOptions, progress: Progress = no_progress) -> IndexState:
    """The index serves and may change meanwhile. Its kept versions and trainings stay, and so does all on a crash."""
    store, before = writer.store, writer.store.require_latest()
    if not needs_migration(before):
        return before
    witness, layout = load_extractor(store, before.model, options).witness, layout_of(before.model)
    assert witness
    model = before.model.model_copy(update={"witness": witness.model})

    def remake(row: Any, record: Any) -> Features:
        return replace(layout.unpack(record), witness=witness(decode_rendition(store.read_rendition(row))))

    with tempfile.TemporaryFile() as scratch:
        copies = SegmentCopies(store, model, remake, options.threads, scratch, progress)

        def catch_up(latest: IndexState) -> IndexState:
            before.model.require(latest.model)  # or a rebuild or another migration has overtaken us
            return copies.catch_up(latest)

        def switch(draft: IndexState) -> bool:
            catch_up(draft)
            copies.switch(draft)
            return True

        def migrate(begun: IndexState) -> IndexState:
            copies.start()
            store.with_latest(catch_up)
            return writer.commit(switch, copies.new_files, begun)

        with store.discarding(copies.new_files, on=StoreFullError):
            return writer.writing(migrate)
