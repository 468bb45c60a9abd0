"""Stores written by earlier releases. A format's folder is never changed; a new format adds its own."""

import shutil
from pathlib import Path

import pytest

from geotag import Geotagger
from geotag.index import compaction
from geotag.index.store import Store
from geotag.index.writer import IndexWriter
from geotag_workers.demo.scenes import Scene
from tests.support.pictures import view
from tests.support.references import visible


@pytest.mark.parametrize("stored", sorted((Path(__file__).parent / "formats").iterdir()), ids=lambda path: path.name)
def test_a_stored_index_opens_whole_and_can_be_changed(stored, tmp_path):
    store = Store(shutil.copytree(stored, tmp_path / "index"))
    ids = {f"{scene}-{standpoint}" for scene in range(2) for standpoint in range(3)}
    assert set(visible(store)) == ids
    compaction.compact(IndexWriter(store), 0, merge_all=True)
    assert all(store.read_rendition(row) for entry in store.latest().segments for row in store.read_rows(entry))
    geotagger = Geotagger.open(store.location)
    assert [geotagger.locate(view(scene)).landmark.label for scene in range(2)] == [Scene(0).name, Scene(1).name]
    # One uploader gave that name, so it is theirs alone, though the stored training has it.
    assert {photo.landmark for photo in geotagger.similar(view(1))} == {Scene(0).name, Scene(1).name}
    assert "Given Name" in {photo.landmark for photo in geotagger.similar(view(1), user="u0")}
