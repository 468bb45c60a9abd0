"""The second witness: SigLIP's view of a photo. It learnt from captions, and so errs where DINOv2 does not."""

import threading
from collections.abc import Callable

from PIL import Image

from geotag.arrays import Array, unit
from geotag.errors import SetupError
from geotag.features.devices import uses_gpu
from geotag.features.patches import squash
from geotag.features.tower import ImageTower
from geotag.options import Device
from geotag.records import WitnessModel

WITNESS = WitnessModel(
    name="google/siglip2-base-patch16-224",
    sha256="18961e504f32bb65c0c1bb0ae3d0b23b7b2d587c733644d3df1be655b4a52fb5",
    dimension=768,
)

# On fewer patches, or with some left out, SigLIP recognises nothing.
_GLANCE_PIXELS = 144


class Witness:
    """Loaded on first use, since most photos never need it. Safe to call from several threads."""

    model = WITNESS

    def __init__(self, source: str | None, device: Device) -> None:
        """`source` says where the weights are to be had, if not on the hub."""
        self._source, self._device = source or WITNESS.name, device
        self._lock = threading.RLock()
        self._tower: ImageTower | None = None
        self._runtime: Callable[[Array], Array] | None = None

    def __call__(self, pixels: Image.Image) -> Array:
        """A vector of length 1."""
        return self._run(squash(pixels, self._find().config["image_size"]))

    def glance(self, pixels: Image.Image) -> Array:
        """A rougher one, for two fifths of the work. It resembles everything a little less."""
        return self._run(squash(pixels, _GLANCE_PIXELS))

    def load(self) -> Callable[[Array], Array]:
        with self._lock:
            if self._runtime is None and uses_gpu(self._device):
                from geotag.features.gpu import TorchWitnessRuntime

                self._runtime = TorchWitnessRuntime(self._find(), "cuda").run
            elif self._runtime is None:
                from geotag.features.cpu import CpuWitnessRuntime

                self._runtime = CpuWitnessRuntime(self._find()).run
            return self._runtime

    def _run(self, picture: Array) -> Array:
        return unit(self.load()(picture))

    def _find(self) -> ImageTower:
        with self._lock:
            if self._tower is None:
                tower = ImageTower.find(self._source)
                if tower.digest != WITNESS.sha256:
                    reason = f"{tower.name} is not {WITNESS.name}, the only witness that confidence is calibrated for"
                    raise SetupError("bad_model", reason)
                self._tower = tower
            return self._tower
