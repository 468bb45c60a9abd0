"""The public references that a training learns from, in the order of their keys, however they came to be stored."""

from contextlib import suppress
from functools import cached_property

import numpy as np

from geotag.arrays import Array
from geotag.geo import to_points
from geotag.index.shard import Shard
from geotag.index.state import NEVER
from geotag.index.store import Store
from geotag.locating.presets import preset_of
from geotag.locating.presets.base import AnyExtractor, ExtractorOptions
from geotag.locating.renditions import features_of_rendition
from geotag.mmlc.labelling import Geotags
from geotag.records import Details, Features


class Corpus:
    """The shard must hold at least one public photo."""

    def __init__(self, shard: Shard, store: Store) -> None:
        self.shard, self._store = shard, store
        self.preset = preset_of(shard.layout.model)
        live = [(part, np.flatnonzero((part.until == NEVER) & part.is_public)) for part in shard.parts]
        rows = np.concatenate([part.resident.segment.rows[which] for part, which in live])
        order = np.argsort(rows["key"])

        def column(pieces: list[Array]) -> Array:
            return np.concatenate(pieces)[order]

        self.keys = rows["key"][order]
        self.since = column([part.since[which] for part, which in live])
        self.descriptors = column([part.resident.descriptors[which] for part, which in live]).astype(np.float32)
        self._extracted: dict[int, Features] = {}
        self._stored_at = column([np.stack([np.full_like(which, at), which], 1) for at, (_, which) in enumerate(live)])
        texts = column([part.resident.segment.details[which] for part, which in live])
        details = [Details.model_validate_json(text) for text in texts]
        self.geotags = Geotags.of(to_points(rows["lat"], rows["lon"])[order], rows["accuracy_m"][order], details)

    def features(self, number: int) -> Features:
        part, row = self._stored_at[number]
        segment = self.shard.parts[part].resident.segment
        if not self.preset.stores_query_features and number not in self._extracted:
            with suppress(FileNotFoundError):  # erased while we train
                rendition = self._store.read_rendition(segment.rows[row])
                self._extracted[number] = features_of_rendition(self._extractor, rendition)
        return self._extracted.get(number) or self.shard.layout.unpack(segment.records[row])

    @cached_property
    def _extractor(self) -> AnyExtractor:
        return self.preset.load_extractor(self._store, self.shard.layout.model, ExtractorOptions())

    def __len__(self) -> int:
        return len(self.keys)
