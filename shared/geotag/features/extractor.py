"""Pixels to features. Nothing here is fitted to data, so stored features stay valid however the index grows."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

import numpy as np
from PIL import Image

from geotag.arrays import Array, random_directions, unit
from geotag.features.devices import uses_gpu
from geotag.features.model import DEFAULT_MODEL, Backbone
from geotag.features.patches import PATCH_PIXELS, prepare, salient
from geotag.features.witness import WITNESS, Witness
from geotag.options import Device
from geotag.parallel import use_serial_algebra
from geotag.records import ELEMENT_BITS, Elements, FeatureModel, Features

# As many as in the 224 px square that DINOv2 was trained on.
DEFAULT_PATCHES = 256
# For each glance: its grid's patches, and how many of them the backbone is shown. Leaving out the flattest, which are
# mostly sky, loses less than a coarser grid would, and less than merging or pruning tokens on the way.
_GLANCES = (80, 48), (144, 90)
_NO_ELEMENTS = Elements(np.zeros((0, ELEMENT_BITS // 64), "<u8"), 1)


class Runtime(Protocol):
    def run(self, picture: Array, kept: Array | None = None) -> tuple[Array, Array]:
        """A prepared picture to its class token (width,) and last value vectors (patches, width).

        `kept` masks the patches that the backbone is shown.
        """


class Extractor:
    """Safe to call from several threads."""

    def __init__(
        self,
        model: str | None = None,
        patches: int = DEFAULT_PATCHES,
        device: Device = "auto",
        witness_model: str | None = None,
        of_index: FeatureModel | None = None,
    ) -> None:
        """With `of_index`, it makes the features that this index holds, or refuses."""
        use_serial_algebra()
        backbone = Backbone.find(model or DEFAULT_MODEL)
        width = backbone.config["hidden_size"]
        self.witness = Witness(witness_model, device)
        stored = of_index.witness if of_index else WITNESS
        self.model = FeatureModel(
            name=backbone.name, sha256=backbone.digest, dimension=width, patches=patches, witness=stored
        )
        if of_index:
            of_index.require(self.model)
        self.area = patches * PATCH_PIXELS**2
        self._runtime = _runtime(backbone, device)
        self._directions = random_directions(width, ELEMENT_BITS)

    def extract(self, pixels: Image.Image) -> Features:
        picture = prepare(pixels, self.model.patches)
        token, values = self._runtime.run(picture)
        # Less the photo's own mean, a patch keeps what it shows and loses the light that it was taken in.
        bits = (values - values.mean(axis=0)) @ self._directions > 0
        return Features(unit(token), Elements(np.packbits(bits, axis=1).view("<u8"), picture.shape[1] // PATCH_PIXELS))

    @property
    def glances(self) -> Sequence[Callable[[Image.Image], Features]]:
        """An index with more patches than usual was made for accuracy, and gets none."""
        count = len(_GLANCES) if _GLANCES[-1][0] < self.model.patches <= DEFAULT_PATCHES else 0
        return [partial(self._glance, number) for number in range(count)]

    def _glance(self, number: int, pixels: Image.Image) -> Features:
        grid, shown = _GLANCES[number]
        picture = prepare(pixels, grid)
        token, _ = self._runtime.run(picture, salient(picture, shown))
        return Features(unit(token), _NO_ELEMENTS, number)


def _runtime(backbone: Backbone, device: Device) -> Runtime:
    if uses_gpu(device):
        from geotag.features.gpu import TorchRuntime

        return TorchRuntime(backbone, "cuda")
    from geotag.features.cpu import CpuRuntime

    return CpuRuntime(backbone)
