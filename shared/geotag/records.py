"""What the stages hand each other."""

from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from geotag.arrays import Array
from geotag.errors import SetupError
from geotag.geo import Position

ELEMENT_BITS = 128


Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class WitnessModel(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    sha256: Sha256
    dimension: int


class FeatureModel(BaseModel):
    """Features can be compared only when these agree. The name just says where to get the weights."""

    model_config = ConfigDict(frozen=True)

    name: str
    sha256: Sha256
    """Of the backbone's weights, or of the visual vocabulary."""
    dimension: int
    patches: int
    """The most elements that a photo has."""
    kind: Literal["dinov2", "rootsift"] = "dinov2"
    witness: WitnessModel | None = None
    """The second witness, whose vector each record holds. The paper preset has none, and nor has format 1."""

    @property
    def search_identity(self) -> str:
        """Of all that is searched and verified, and that trained models depend on."""
        return f"{self.sha256[:16]}-{self.patches}"

    @property
    def identity(self) -> str:
        return f"{self.search_identity}-{self.witness.sha256[:8]}" if self.witness else self.search_identity

    def require(self, other: "FeatureModel") -> None:
        if other.identity != self.identity:
            raise SetupError(
                "model_mismatch",
                f"the index was made with {self.name} ({self.identity}), not {other.name} ({other.identity}); "
                "use that model, or run `geotag index rebuild`",
            )


@dataclass(frozen=True, slots=True)
class Elements:
    codes: Array
    """(patches, 2) uint64: each patch's 128 bits, row by row."""
    columns: int

    @property
    def points(self) -> Array:
        """(patches, 2): column and row."""
        return _grid(self.columns, len(self.codes) // self.columns)

    @property
    def size(self) -> tuple[float, float]:
        return self.columns, len(self.codes) // self.columns


@lru_cache(256)
def _grid(columns: int, rows: int) -> Array:
    return np.indices((rows, columns), np.float32).reshape(2, -1)[::-1].T.copy()


@dataclass(frozen=True, slots=True)
class Keypoints:
    """SIFT elements. The first assignments are each keypoint's nearest word; a query has further ones after them."""

    frames: Array
    """(keypoints, 3): x, y and scale, in pixels."""
    words: Array
    codes: Array
    """(assignments, 2) uint64: the Hamming embedding within the word."""
    owners: Array
    """(assignments,): the keypoint."""
    size: tuple[float, float] = (0, 0)

    @property
    def points(self) -> Array:
        return np.ascontiguousarray(self.frames[:, :2])


AnyElements = Elements | Keypoints


@dataclass(frozen=True, slots=True)
class Features:
    descriptor: Array
    """(dimension,) float32 of length 1. RootSIFT features have none, and their dimension is 0."""
    elements: AnyElements
    glance: int | None = None
    """Which of the cheaper passes it is from. Those give no elements."""
    witness: Array | None = None
    """The second witness's vector, of length 1. A query gets one only when it may get a pin."""

    @property
    def is_glance(self) -> bool:
        return self.glance is not None


class Details(BaseModel):
    """A reference's text."""

    id: str
    uri: str | None = None
    user: str | None = None
    tags: tuple[str, ...] = ()
    landmark: str | None = None
    private: bool | None = None
    """With a user and neither value, it is public once enough uploaders have photos of its scene."""
    taken: datetime | None = None
    """Aware where the offset is known, else the camera's local time."""
    camera: str | None = None
    has_own_position: bool = False
    """Its position came from the photo or its sidecar, rather than from whoever sent it."""
    is_learnt: bool = False
    """It was taken from the uploads, rather than sent to be indexed."""


@dataclass(frozen=True, slots=True)
class Reference:
    """A geotagged photo, ready to be stored."""

    details: Details
    position: Position
    features: Features
    rendition: bytes
