"""Stores written by earlier releases. A format's folder is never changed; a new format adds its own."""

import shutil
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

from geotag import Geotagger
from geotag.index import compaction
from geotag.index.sketches import sketch
from geotag.index.store import Store
from geotag.index.writer import IndexWriter
from geotag.indexing.checking import IndexCheck
from geotag.locating.presets.base import ExtractorOptions
from geotag.locating.snapshots import LocalShards
from geotag.training.options import TrainingOptions
from geotag_workers.demo.scenes import Scene
from tests.support.pictures import view
from tests.support.references import visible

FORMATS = Path(__file__).parent / "formats"


@pytest.mark.parametrize("stored", sorted(FORMATS.iterdir()), ids=lambda path: path.name)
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


def test_format_2_keeps_its_owners_times_and_search_file():
    store = Store(FORMATS / "2")
    state = store.latest()
    assert not [*IndexCheck(IndexWriter(store), ExtractorOptions(), TrainingOptions(), repair=False).run()]
    assert visible(store, viewer="u4").keys() - visible(store).keys() == {"2-4"}
    shards = LocalShards(store)(state)
    shots = shards.shots("u1", datetime(2024, 5, 10), datetime(2024, 5, 11), state.version)
    assert [shots.details(row).id for row in range(len(shots))] == ["0-1"]
    assert np.linalg.norm(shards.features(shots.keys, state.version)[0].witness) == pytest.approx(1, abs=0.01)
    stored = store.read_search_rows(state.segments[0], state.model, slice(0, state.segments[0].rows))
    # Rounding may move a value across a threshold.
    assert np.mean(stored["sketch"] == sketch(stored["descriptor"].astype(np.float32))) > 0.99
