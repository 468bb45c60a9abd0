"""Getting the extractor that an index was made with, or a new one for a preset."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from PIL import Image

from geotag.arrays import Array
from geotag.errors import InputError
from geotag.features.extractor import Device, Extractor
from geotag.index.store import Store
from geotag.parallel import map_in_order
from geotag.photos.decoding import decode
from geotag.records import FeatureModel, Features

# Enough for the full vocabulary, in 2 GB.
MOST_VOCABULARY_PHOTOS = 3000


class AnyExtractor(Protocol):
    model: FeatureModel
    area: int
    """The pixels that it can make use of."""

    def extract(self, pixels: Image.Image) -> Features: ...

    def glance(self, pixels: Image.Image) -> Features | None:
        """Rougher features for less work, where there are such."""


def extractor_of(store: Store, model: FeatureModel, source: str | None = None, device: Device = "auto") -> AnyExtractor:
    """`source` says where else a backbone's weights are to be had."""
    if model.kind == "rootsift":
        from geotag.features.vocabulary import SiftExtractor

        return SiftExtractor(store.read_vocabulary(model))
    extractor = Extractor(source or model.name, model.patches, device)
    model.require(extractor.model)
    return extractor


def learn_vocabulary(store: Store, photos: Sequence[Callable[[], bytes]], threads: int) -> AnyExtractor:
    """From an even sample of the photos. It is stored, and from then on is to the index what a backbone is."""
    from geotag.features.rootsift import detect
    from geotag.features.vocabulary import SiftExtractor, fit_vocabulary

    none = np.zeros((0, 128), np.float32)

    def describe(read: Callable[[], bytes]) -> Array:
        try:
            return detect(decode(read(), SiftExtractor.area).pixels)[1]
        except (InputError, FileNotFoundError):  # reported when it is indexed, or erased since
            return none

    sample = np.sort(np.random.default_rng(0).permutation(len(photos))[:MOST_VOCABULARY_PHOTOS])
    vocabulary = fit_vocabulary(np.concatenate([none, *map_in_order(describe, [photos[at] for at in sample], threads)]))
    store.write_vocabulary(vocabulary)
    return SiftExtractor(vocabulary)
