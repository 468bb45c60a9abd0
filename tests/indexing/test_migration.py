"""From the stored index of format 1 to format 2."""

import shutil
from itertools import islice
from pathlib import Path

import pytest

from geotag import Geotagger
from geotag.features.witness import Witness
from geotag.index import compaction
from geotag.index.store import Store
from geotag.index.tables import Tables
from geotag.index.writer import IndexWriter
from geotag.indexing import checkpoints
from geotag.indexing.erasing import compact_and_erase
from geotag.indexing.migration import migrate_index, needs_migration
from geotag.indexing.references import make_reference
from geotag.locating.presets.base import ExtractorOptions
from geotag.locating.renditions import decode_rendition
from geotag.photos.labels import Labels
from geotag_workers.demo.scenes import Scene
from tests.support.commands import eventually, geotag_json
from tests.support.pictures import view
from tests.support.references import visible
from tests.support.stack import Workers


@pytest.fixture
def writer(tmp_path):
    return IndexWriter(Store(shutil.copytree(Path(__file__).parents[1] / "index/formats/1", tmp_path / "index")))


def test_an_interrupted_migration_changes_nothing_and_a_whole_one_changes_no_answer(writer, monkeypatch):
    store, serving = writer.store, Geotagger.open(writer.store.location)
    before, answer = store.latest(), serving.locate(view(1))
    held = {version: visible(store, version) for version in store.versions()}
    assert answer.status == "located"

    def crash(_state):
        raise KeyboardInterrupt

    with monkeypatch.context() as crashing, pytest.raises(KeyboardInterrupt):
        crashing.setattr(store, "claim", crash)
        migrate_index(writer, ExtractorOptions())
    assert store.latest() == before
    assert all(store.read_segment(entry, before.model) for entry in before.segments)

    after = migrate_index(writer, ExtractorOptions())
    assert (needs_migration(after), after.trainings, after.photos) == (False, before.trainings, before.photos)
    assert {version: visible(store, version) for version in held} == held
    assert serving.refresh()
    for geotagger in (serving, Geotagger.open(store.location, version=before.version)):
        migrated = geotagger.locate(view(1))
        assert (migrated.location, migrated.landmark.label) == (answer.location, answer.landmark.label)
        assert migrated.confidence == pytest.approx(answer.confidence, abs=1e-3)


@pytest.mark.parametrize(("meanwhile", "left"), [("nothing", 5), ("damage", 8), ("removal", 5)])
def test_an_interrupted_migration_resumes_from_what_is_sound_and_not_forgotten(writer, monkeypatch, meanwhile, left):
    """The stored index has eight rows, of which six are live."""
    store, totals = writer.store, []
    monkeypatch.setattr(checkpoints, "_PHOTOS_A_FILE", 3)

    def stopping(records, _total):
        yield from islice(records, 4)
        raise KeyboardInterrupt

    def saved():
        return [path for path in store.blobs.list("spares") if path.endswith(".resume")]

    with pytest.raises(KeyboardInterrupt):
        migrate_index(writer, ExtractorOptions(), stopping)
    (path,) = saved()
    if meanwhile == "damage":
        store.blobs.write(path, store.blobs.read(path)[:-1] + b"?")
    if meanwhile == "removal":
        writer.publish({"0-0": None}, store.latest().model)
        compact_and_erase(writer, 0)
        assert not saved()
    migrate_index(writer, ExtractorOptions(), lambda records, total: totals.append(total) or records)
    assert (sum(totals), saved()) == (left, [])
    table, witness = Tables(store).of(store.latest()), Witness(None, "cpu")
    for number, row in enumerate(table.rows[:4]):
        assert table.features(number).witness @ witness(decode_rendition(store.read_rendition(row))) > 0.999


def test_a_migration_takes_in_what_changes_meanwhile(writer):
    old_extractor, changed = Geotagger.open(writer.store.location).index.snapshot.extractor, []

    def meanwhile(records, _total):
        if not changed:
            late = make_reference(
                old_extractor, "late", view(0, 50), Labels(lat=Scene(0).position[0], lon=Scene(0).position[1])
            )
            lat, lon = Scene(0).position  # a third uploader, who keeps the scene public
            third = make_reference(old_extractor, "0-4", view(0, 4), Labels(lat=lat, lon=lon, user="u4"))
            changed.append(writer.publish({"late": late, "0-4": third, "0-0": None}, old_extractor.model))
            compaction.merge_small(writer)
        return records

    migrate_index(writer, ExtractorOptions(), meanwhile)
    assert set(visible(writer.store)) == {"late", "0-1", "0-2", "0-4", "1-0", "1-1", "1-2"}
    assert Geotagger.open(writer.store.location).locate(view(0, 50)).candidates[0].references[0] == "late"


def test_the_trainer_migrates_by_itself(writer, tmp_path):
    def format_of_index():
        return geotag_json("index", "info", "--index", writer.store.location)[0]["format"]

    assert format_of_index() == 1
    with Workers(tmp_path) as workers:
        workers.start("trainer", index=writer.store.location)
        eventually(lambda: not needs_migration(writer.store.latest()))
    assert format_of_index() == 2
