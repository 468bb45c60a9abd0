"""The second witness's vectors for an index of format 1, which holds none: made from renditions as they are needed."""

import logging
import threading
from contextlib import suppress
from functools import lru_cache, partial

import numpy as np

from geotag.arrays import Array
from geotag.features.witness import Witness
from geotag.index.catalogue import Catalogue
from geotag.index.segment import ROW
from geotag.index.store import Store
from geotag.locating.renditions import decode_rendition
from geotag.locating.witnessing import FromRendition
from geotag.models.calibration import ordinary_photo

logger = logging.getLogger(__name__)

# 150 MB of vectors.
_MAX_REMEMBERED = 50_000


class RenditionVectors:
    def __init__(self, store: Store) -> None:
        self._store, self._catalogue = store, Catalogue(store)
        self._has_warned = threading.Event()
        # By the rendition's row, which outlasts versions and changes when the photo is updated.
        self._of_row = lru_cache(_MAX_REMEMBERED)(self._make)

    def at(self, version: int, witness: Witness) -> FromRendition:
        return partial(self._of_id, version, witness)

    def _of_id(self, version: int, witness: Witness, id: str) -> Array:
        row = self._catalogue.row(id, version)
        with suppress(FileNotFoundError):
            if row is not None:
                return self._of_row(witness, row.tobytes())
        return ordinary_photo()  # removed meanwhile, so it resembles nothing

    def _make(self, witness: Witness, row: bytes) -> Array:
        if not self._has_warned.is_set():
            self._has_warned.set()
            logger.warning("this index has format 1, so first pins are slow; `geotag index migrate` ends that")
        return witness(decode_rendition(self._store.read_rendition(np.frombuffer(row, ROW)[0])))
