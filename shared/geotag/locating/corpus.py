"""The references that a training learns from, in the order of their keys, however they came to be stored."""

import numpy as np

from geotag.arrays import Array
from geotag.geo import to_points
from geotag.index.manifest import NEVER
from geotag.index.segment import elements_of
from geotag.index.shard import Shard
from geotag.mmlc.labelling import Geotags
from geotag.records import Details, Features


class Corpus:
    """The shard must hold at least one photo."""

    def __init__(self, shard: Shard) -> None:
        self.shard = shard
        live = [(part, np.flatnonzero(part.until == NEVER)) for part in shard.parts]
        rows = np.concatenate([part.resident.segment.rows[which] for part, which in live])
        order = np.argsort(rows["key"])

        def column(pieces: list[Array]) -> Array:
            return np.concatenate(pieces)[order]

        self.keys = rows["key"][order]
        self.since = column([part.since[which] for part, which in live])
        self.descriptors = column([part.resident.nearest.descriptors(which) for part, which in live])
        self._stored_at = column([np.stack([np.full_like(which, at), which], 1) for at, (_, which) in enumerate(live)])
        texts = column([part.resident.segment.details[which] for part, which in live])
        details = [Details.model_validate_json(text) for text in texts]
        self.geotags = Geotags(
            points=to_points(rows["lat"], rows["lon"])[order],
            accuracies_m=rows["accuracy_m"][order],
            tags=[photo.tags for photo in details],
            users=[photo.user for photo in details],
            names=[photo.landmark for photo in details],
        )

    def features(self, number: int) -> Features:
        part, row = self._stored_at[number]
        return Features(self.descriptors[number], elements_of(self.shard.parts[part].resident.segment.records[row]))

    def __len__(self) -> int:
        return len(self.keys)
