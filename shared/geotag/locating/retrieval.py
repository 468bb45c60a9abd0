"""Search: the references that look most like a query, and what their global descriptors say about it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from geotag.arrays import Array, ridge_weights
from geotag.dvem.scoring import Parameters
from geotag.geo import Area
from geotag.index.search import Hits, Searchable
from geotag.locating.gates import Gates
from geotag.models.trained import TrainedModels
from geotag.options import PLACE_M, SHORTLIST_LENGTH
from geotag.records import Features

if TYPE_CHECKING:
    from geotag.locating.presets.base import Preset

# Hubness is the mean similarity to this many neighbours, as in cross-domain similarity local scaling.
_HUBNESS_NEIGHBOURS = 10
# A glance weighs only a place's best few references, and its best rival.
_GLANCE_LENGTH = 32


@dataclass(frozen=True)
class Tuning:
    """DVEM's parameters. Confidence is calibrated for the defaults."""

    dvem: dict[str, float] = field(default_factory=dict)
    """Those of `Parameters` that differ from the preset's."""
    location_m: float = PLACE_M
    length: int = SHORTLIST_LENGTH
    by_landmark: bool = False
    """Photos with a given landmark name form one candidate location, however near or far."""
    glance: bool = True
    """Let cheaper passes turn away photos that match nothing."""
    witness: bool = True
    """Ask a model of another family before a pin is published."""
    gates: Gates = field(default_factory=Gates)


@dataclass(frozen=True)
class Searcher:
    """One version of an index, seen through one training's models."""

    preset: "Preset"
    shards: Searchable
    version: int
    models: TrainedModels
    tuning: Tuning = field(default_factory=Tuning)
    viewer: str | None = None
    """The user who asks."""

    @cached_property
    def dvem_parameters(self) -> Parameters:
        return replace(self.preset.dvem_parameters, **self.tuning.dvem)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Shortlist:
    """The hits that can place a query. Its arrays have one row a hit, most similar first."""

    features: Features
    hits: Hits
    landmarks: Array
    searcher: Searcher
    near: Area | None = None

    @cached_property
    def _whitened(self) -> Array:
        return self.searcher.models.transforms.whiten(np.vstack([self.features.descriptor, self.hits.descriptors]))

    @cached_property
    def whitened_similarities(self) -> Array:
        return np.asarray(self._whitened[1:] @ self._whitened[0])

    @cached_property
    def whitened_shares(self) -> Array:
        return ridge_weights(self._whitened[1:] @ self._whitened[1:].T, self.whitened_similarities)

    @cached_property
    def class_scores(self) -> Array:
        return self.searcher.models.transforms.class_scores(self.features.descriptor, self.landmarks)

    def take(self, which: Array) -> "Shortlist":
        return replace(self, hits=self.hits.take(which), landmarks=self.landmarks[which])

    def hubness(self, rows: Array) -> Array:
        """How near these hits lie to their own neighbours. One that resembles everything says little by resembling."""
        between = self._whitened[1:][rows] @ self._whitened[1:].T
        return np.asarray(np.sort(between)[:, -_HUBNESS_NEIGHBOURS - 1 : -1].sum(axis=1) / _HUBNESS_NEIGHBOURS)


def retrieve(features: Features, searcher: Searcher, near: Area | None = None) -> Shortlist:
    length = min(searcher.tuning.length, _GLANCE_LENGTH) if features.is_glance else searcher.tuning.length
    query = replace(searcher.preset.query(features, length, searcher.version), viewer=searcher.viewer)
    hits = searcher.shards.search(query)
    if near:  # in a large index, look-alikes elsewhere may crowd a hinted area out
        hits = Hits.best([hits, searcher.shards.search(replace(query, area=near))], 2 * query.limit)
    return Shortlist(features, *searcher.models.landmarks.usable_hits(hits), searcher, near)
