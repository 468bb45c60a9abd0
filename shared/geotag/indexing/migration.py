"""From format 1 to format 2: adding the second witness's vector to each record. All else stays as it is."""

from dataclasses import replace
from typing import Any

from geotag.index.state import IndexState
from geotag.index.writer import IndexWriter
from geotag.indexing.copies import Progress, copying, no_progress
from geotag.locating.presets import load_extractor, preset_of
from geotag.locating.presets.base import ExtractorOptions
from geotag.locating.renditions import decode_rendition
from geotag.records import FeatureModel, Features


def needs_migration(state: IndexState) -> bool:
    return preset_of(state.model).has_witness and state.model.witness is None


def migrate_index(writer: IndexWriter, options: ExtractorOptions, progress: Progress = no_progress) -> IndexState:
    """The index serves and may change meanwhile. Its kept versions and trainings stay. After a crash, it resumes."""
    store, before = writer.store, writer.store.require_latest()
    if not needs_migration(before):
        return before
    witness = load_extractor(store, before.model, options).witness
    assert witness
    model = before.model.model_copy(update={"witness": witness.model})

    def remake(row: Any, _model: FeatureModel, stored: Features) -> Features:
        return replace(stored, witness=witness(decode_rendition(store.read_rendition(row))))

    with copying(store, model, remake, options.threads, progress) as copies:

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

        return writer.writing(migrate)
