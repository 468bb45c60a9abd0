"""The second witness: SigLIP's view of a photo. It learnt from captions, and so errs where DINOv2 does not."""

import threading
from collections.abc import Callable

from PIL import Image

from geotag.arrays import Array, unit
from geotag.errors import SetupError
from geotag.features.devices import uses_gpu
from geotag.features.patches import squash
from geotag.features.tower import DEFAULT_WITNESS, ImageTower
from geotag.options import Device
from geotag.records import WitnessModel


class Witness:
    """Loaded on first use, since most photos never need it. Safe to call from several threads."""

    def __init__(self, source: str | None, device: Device, required: WitnessModel | None = None) -> None:
        """`required` is the one whose vectors an index holds. `source` says where else its weights are to be had."""
        self._source, self._device, self._required = source, device, required
        self._lock = threading.RLock()
        self._tower: ImageTower | None = None
        self._runtime: Callable[[Array], Array] | None = None

    @property
    def model(self) -> WitnessModel:
        return self._required or _model_of(self._find())

    def __call__(self, pixels: Image.Image) -> Array:
        """A vector of length 1."""
        return self._run(squash(pixels, self._find().config["image_size"]))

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
                required = self._required
                tower = ImageTower.find(self._source or (required.name if required else DEFAULT_WITNESS))
                if required and tower.digest != required.sha256:
                    reason = f"the index's second witness is {required.name}, not {tower.name}"
                    raise SetupError("model_mismatch", f"{reason}; use that model, or run `geotag index rebuild`")
                self._tower = tower
            return self._tower


def _model_of(tower: ImageTower) -> WitnessModel:
    return WitnessModel(name=tower.name, sha256=tower.digest, dimension=tower.config["hidden_size"])
