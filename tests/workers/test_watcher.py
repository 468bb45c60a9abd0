from collections import Counter
from contextlib import suppress

import pytest

from geotag.errors import UnavailableError
from geotag.index.blobs import Folder
from geotag_workers.serving import watcher
from geotag_workers.serving.cache import RedisCache
from geotag_workers.settings import Settings
from tests.support.references import new_writer, put


class Watched:
    """An index, and a watcher whose polls and clock are in the test's hands."""

    def __init__(self, folder, monkeypatch):
        self.writer, self.now, self.is_down = new_writer(folder), 1000.0, False
        monkeypatch.setattr(watcher, "run_periodically", lambda poll, *_: setattr(self, "poll", poll))
        monkeypatch.setattr(watcher, "monotonic", lambda: self.now)
        settings = Settings(index=str(folder))
        watcher.watch_index(self.refresh, settings, RedisCache(settings))
        self.poll()

    def refresh(self):
        if self.is_down:
            raise UnavailableError("store_unavailable", "down")
        self.state = self.writer.store.latest()
        return self.state


@pytest.fixture
def watched(tmp_path, monkeypatch):
    return Watched(tmp_path, monkeypatch)


def test_a_poll_that_finds_nothing_new_is_one_small_read(watched, monkeypatch):
    reads, read = Counter(), Folder.read
    monkeypatch.setattr(Folder, "read", lambda folder, path: reads.update([path]) or read(folder, path))
    for _ in range(10):
        watched.poll()
    assert reads == {"latest": 10}


def test_a_version_is_taken_up_by_the_next_poll_that_reaches_the_store(watched):
    put(watched.writer, "a")
    watched.is_down = True
    with suppress(UnavailableError):
        watched.poll()
    watched.is_down = False
    watched.poll()
    assert watched.state.photos == 1


def test_a_version_whose_writer_crashed_before_the_hint_is_still_found(watched, tmp_path):
    stale = (tmp_path / "latest").read_bytes()
    put(watched.writer, "a")
    (tmp_path / "latest").write_bytes(stale)
    watched.now += 5
    watched.poll()
    assert watched.state.photos == 1
