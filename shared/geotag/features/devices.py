"""Where the models run."""

import shutil
from importlib.util import find_spec

from geotag.errors import SetupError
from geotag.options import Device


def uses_gpu(device: Device) -> bool:
    has_torch = find_spec("torch") and find_spec("transformers")
    if device == "cuda" and not has_torch:
        raise SetupError("bad_setting", "the device cuda needs torch: install geotag-stream with its gpu extra")
    # Importing torch takes seconds, so first see whether there is a driver at all.
    if device == "cpu" or (device == "auto" and not (has_torch and shutil.which("nvidia-smi"))):
        return False
    import torch

    if device == "cuda" and not torch.cuda.is_available():
        raise SetupError("bad_setting", "the device is cuda, but torch finds no GPU; use the device cpu")
    return bool(torch.cuda.is_available())
