"""The Python interface: an open index, and the photos asked of it."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Self

from geotag.errors import InputError, SetupError
from geotag.geo import Area, Position
from geotag.index.store import Store
from geotag.locating.gates import QUICK, Gates
from geotag.locating.pipeline import Examination, Pipeline, Request
from geotag.locating.presets.base import ExtractorOptions
from geotag.locating.retrieval import Tuning
from geotag.locating.similar import Similar, find_similar
from geotag.locating.snapshots import IndexReader, LocalShards
from geotag.options import DEFAULT_METHOD, DEFAULT_THRESHOLD, METHODS, Device, Method
from geotag.photos.decoding import Decoder, decode
from geotag.photos.labels import Authorship
from geotag.photos.sources import Entry, content_id, photo_entry
from geotag.results import Result

Source = str | os.PathLike[str] | bytes | Entry


@dataclass(frozen=True)
class Geotagger:
    """Safe to call from several threads, each of which uses one core."""

    index: IndexReader
    threshold: float = DEFAULT_THRESHOLD
    method: Method = DEFAULT_METHOD
    allow_degraded: bool = False
    decoder: Decoder = decode
    tuning: Tuning = field(default_factory=Tuning)

    def __post_init__(self) -> None:
        if self.method not in METHODS or not 0 <= self.threshold <= 1:
            raise SetupError("bad_setting", f"the method must be one of {METHODS}, and the threshold 0 to 1")

    @classmethod
    def open(
        cls,
        index: str | os.PathLike[str],
        *,
        threshold: float = DEFAULT_THRESHOLD,
        method: Method = DEFAULT_METHOD,
        version: int | None = None,
        shards: int | None = None,
        model: str | None = None,
        witness_model: str | None = None,
        device: Device = "auto",
        quick: bool = False,
    ) -> Self:
        """Load an index's latest version, or a kept earlier one, into this process."""
        store = Store(os.fspath(index))
        store.require_latest()
        reader = IndexReader(store, LocalShards(store, shards), ExtractorOptions(model, witness_model, device), version)
        geotagger = cls(reader, threshold, method, tuning=Tuning(gates=QUICK if quick else Gates()))
        geotagger.refresh()
        return geotagger

    def refresh(self) -> bool:
        """Take up what has been published since. Says whether there was anything."""
        return self.index.refresh()

    def locate(
        self,
        photo: Source,
        *,
        id: str | None = None,
        near: Area | None = None,
        position: Position | None = None,
        user: str | None = None,
        tags: Sequence[str] = (),
        title: str | None = None,
        taken: datetime | str | None = None,
    ) -> Result:
        """A photo that cannot be read gives a `failed` result. Trouble with the index or an argument raises."""
        said = Authorship.check({"user": user, "tags": tags, "title": title, "taken": taken}, "bad_message")
        return self.examine(photo, id=id, near=near, position=position, said=said).result

    def examine(
        self,
        photo: Source,
        *,
        id: str | None = None,
        near: Area | None = None,
        position: Position | None = None,
        said: Authorship | None = None,
    ) -> Examination:
        """Like `locate`, with what lay behind the result."""
        return examine_source(self.pipeline().run, photo, id, near, position, said)

    def similar(
        self, photo: str | os.PathLike[str] | bytes, count: int = 10, *, user: str | None = None
    ) -> list[Similar]:
        """The indexed photos of what this one shows, best first. A photo that cannot be read raises."""
        viewer = Authorship.check({"user": user}, "bad_message").user
        snapshot, data = self.index.snapshot, photo if isinstance(photo, bytes) else photo_entry(photo).read()
        if snapshot is None:
            return []
        features = snapshot.extractor.extract(self.decoder(data, snapshot.extractor.area).pixels)
        return find_similar(features, snapshot.searcher(self.tuning, viewer), count)

    def pipeline(self) -> Pipeline:
        """For one photo, which is answered from one version whatever is published meanwhile."""
        snapshot = self.index.snapshot
        if snapshot and self.allow_degraded:
            snapshot = replace(snapshot, shards=replace(snapshot.shards, missed=set()))
        return Pipeline(snapshot, self.decoder, self.threshold, self.method, self.tuning)


def examine_source(
    run: Callable[[Request], Examination],
    photo: Source,
    id: str | None,
    near: Area | None,
    position: Position | None = None,
    said: Authorship | None = None,
) -> Examination:
    """Read a photo and run it. A fault of the photo becomes a `failed` result."""
    if isinstance(photo, bytes | bytearray | memoryview):
        id = id or content_id(photo)
        try:
            return run(Request(id, bytes(photo), None, near, position, said or Authorship()))
        except InputError as error:
            return Examination(Result.failed(id, error))
    entry = photo if isinstance(photo, Entry) else photo_entry(photo)
    said = said.completed_by(entry.labels) if said else entry.labels
    try:
        return run(Request(id or entry.id, entry.read(), entry.path, near, position, said))
    except InputError as error:
        return Examination(Result.failed(id or entry.id, entry.blame(error)))
