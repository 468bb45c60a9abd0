"""How a photo's features are laid out as a fixed-size record."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np

from geotag.arrays import Array
from geotag.records import ELEMENT_BITS, Elements, FeatureModel, Features, Keypoints


@dataclass(frozen=True)
class RecordLayout(ABC):
    model: FeatureModel

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype([("codes", "<u8", (self.model.patches, ELEMENT_BITS // 64)), *self._fields()])

    def pack(self, features: Sequence[Features]) -> Array:
        records = np.zeros(len(features), self.dtype)
        for record, photo in zip(records, features, strict=True):
            self._fill(record, photo)
        return records

    @abstractmethod
    def unpack(self, record: Any) -> Features: ...

    @abstractmethod
    def descriptors(self, records: Array) -> Array:
        """(records, dimension) in float16."""

    @abstractmethod
    def _fields(self) -> list[tuple[Any, ...]]: ...

    @abstractmethod
    def _fill(self, record: Any, photo: Features) -> None: ...


class PatchLayout(RecordLayout):
    """A global descriptor, searched by cosine, a binary code for each patch, and the second witness's vector."""

    def unpack(self, record: Any) -> Features:
        elements = Elements(record["codes"][: record["patches"]].copy(), int(record["columns"]))
        witness = record["witness"].astype(np.float32) if self.model.witness else None
        return Features(record["descriptor"].astype(np.float32), elements, witness=witness)

    def descriptors(self, records: Array) -> Array:
        return records["descriptor"]

    def _fields(self) -> list[tuple[Any, ...]]:
        witness = [("witness", "<f2", self.model.witness.dimension)] if self.model.witness else []
        return [("descriptor", "<f2", self.model.dimension), ("patches", "<u4"), ("columns", "<u4"), *witness]

    def _fill(self, record: Any, photo: Features) -> None:
        elements = cast(Elements, photo.elements)
        record["patches"] = count = len(elements.codes)
        record["codes"][:count], record["columns"] = elements.codes, elements.columns
        record["descriptor"] = photo.descriptor
        if self.model.witness:
            record["witness"] = photo.witness


class KeypointLayout(RecordLayout):
    """Each keypoint's frame, nearest visual word and binary code, searched through an inverted file."""

    def unpack(self, record: Any) -> Features:
        count = int(record["count"])
        frames, words = record["frames"][:count].astype(np.float32), record["words"][:count].astype(np.int64)
        keypoints = Keypoints(frames, words, record["codes"][:count].copy(), np.arange(count))
        return Features(np.zeros(0, np.float32), keypoints)

    def descriptors(self, records: Array) -> Array:
        return np.zeros((len(records), 0), np.float16)

    def _fields(self) -> list[tuple[Any, ...]]:
        return [("words", "<u2", self.model.patches), ("frames", "<f2", (self.model.patches, 3)), ("count", "<u8")]

    def _fill(self, record: Any, photo: Features) -> None:
        keypoints = cast(Keypoints, photo.elements)
        record["count"] = count = len(keypoints.frames)
        record["codes"][:count], record["words"][:count] = keypoints.codes[:count], keypoints.words[:count]
        record["frames"][:count] = keypoints.frames


def layout_of(model: FeatureModel) -> RecordLayout:
    return {"dinov2": PatchLayout, "rootsift": KeypointLayout}[model.kind](model)
