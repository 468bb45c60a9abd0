"""Ids that come from paths."""

import shutil
from collections import Counter

import pytest

from geotag.index.store import Store
from geotag.index.writer import IndexWriter
from geotag.indexing.building import add_entries
from geotag.photos.sources import list_source
from geotag_workers.demo.scenes import Scene
from tests.support.pictures import encode, gps_exif, view
from tests.support.references import visible


@pytest.fixture
def writer(tmp_path, extractor, monkeypatch):
    monkeypatch.chdir(tmp_path)
    writer = IndexWriter(Store(tmp_path / "index"))
    writer.create(extractor.model)
    return writer


def add(writer, extractor, *sources):
    entries = [entry for source in sources for entry in list_source(source, labeled=True)]
    return Counter(effect for _, effect, _ in add_entries(writer, extractor, entries, 1))


def test_two_manifests_that_list_one_name_hold_two_photos(writer, extractor, tmp_path):
    for scene, folder in enumerate(map(tmp_path.joinpath, "ab")):
        folder.mkdir()
        (folder / "IMG_0.jpg").write_bytes(view(scene))
        (folder / "list.csv").write_text("path,lat,lon\nIMG_0.jpg,5,6\n")
    assert add(writer, extractor, "a/list.csv") == add(writer, extractor, "b/list.csv") == {"added": 1}
    shutil.move("a", "moved")
    assert add(writer, extractor, "b/list.csv", "moved/list.csv") == {"updated": 2}
    assert add(writer, extractor, "b") == {"skipped": 1}
    assert set(visible(writer.store)) == {"IMG_0.jpg", (tmp_path / "b/IMG_0.jpg").as_uri()}


def test_a_folder_under_another_spelling_is_updated_and_stripped_gps_withdraws(writer, extractor, tmp_path):
    (folder := tmp_path / "trip").mkdir()
    for name in ("ours", "anns"):
        (folder / f"{name}.jpg").write_bytes(encode(Scene(0).view(0), exif=gps_exif(1, 2)))
    (folder / "list.csv").write_text("path,user\nanns.jpg,ann\n")
    assert add(writer, extractor, "trip/list.csv", "trip") == {"added": 2, "skipped": 1}
    assert add(writer, extractor, folder / ".." / "trip") == {"updated": 1, "skipped": 1}
    assert set(visible(writer.store)) == {"trip/ours.jpg"}
    (folder / "ours.jpg").write_bytes(view())
    assert add(writer, extractor, folder)["withdrawn"] == 1
    assert set(visible(writer.store, viewer="ann")) == {"anns.jpg"}
