"""The files of SigLIP's image tower. The text tower, three quarters of the model's file, is never downloaded."""

import hashlib
import json
import logging
from dataclasses import dataclass
from functools import cached_property
from http import HTTPStatus
from pathlib import Path
from typing import Any

from geotag.errors import SetupError
from geotag.features.model import FILES, ModelFiles, hub_errors, model_folder
from geotag.files import write_atomically, writing

logger = logging.getLogger(__name__)

_PREFIX = "vision_model."
# SigLIP's config.json leaves out whatever is as in its base model.
_BASE_CONFIG = {
    "hidden_size": 768,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "image_size": 224,
    "patch_size": 16,
    "layer_norm_eps": 1e-6,
}


@dataclass(frozen=True)
class ImageTower(ModelFiles):
    prefix = _PREFIX

    @classmethod
    def find(cls, name: str) -> "ImageTower":
        """`name` is a folder, or a model on the Hugging Face hub, which is contacted only the first time."""
        if Path(name).is_dir():
            tower = cls(str(Path(name).resolve()), model_folder(name, FILES))
        else:  # with the graph beside it, a container's image can bring both
            tower = cls(name, folder := _download(name), folder)
        if tower.config.get("model_type") != "siglip_vision_model":
            raise SetupError("bad_model", f"the model {name} is not a SigLIP model of a fixed resolution")
        return tower

    @cached_property
    def config(self) -> dict[str, Any]:
        return _BASE_CONFIG | dict(json.loads((self.folder / "config.json").read_bytes()).get("vision_config", {}))

    def _hash_weights(self) -> str:
        """Of the tower's tensors alone, so that the whole file and our part of it are one model."""
        digest = hashlib.sha256()
        for _, tensor in sorted(self.weights().items()):
            digest.update(tensor.tobytes())
        return digest.hexdigest()


def _download(name: str) -> Path:
    import huggingface_hub as hub

    with hub_errors(name):
        folder = hub.cached_assets_path("geotag", name, "image-tower")
        if not all((folder / file).exists() for file in FILES):
            write_atomically(folder / "config.json", Path(hub.hf_hub_download(name, "config.json")).read_bytes())
            _download_tensors(name, folder / "model.safetensors")
        return Path(folder)


def _download_tensors(name: str, path: Path) -> None:
    """One range of the hub's file, under a header of its own."""
    import huggingface_hub as hub
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    listed = hub.parse_safetensors_file_metadata(name, "model.safetensors").tensors
    tensors = {key: info for key, info in listed.items() if key.startswith(_PREFIX)}
    start = min(info.data_offsets[0] for info in tensors.values())
    end = max(info.data_offsets[1] for info in tensors.values())
    header = json.dumps(
        {
            key: {"dtype": info.dtype, "shape": info.shape, "data_offsets": [at - start for at in info.data_offsets]}
            for key, info in listed.items()
            if start <= info.data_offsets[0] < end
        }
    ).encode()
    # The offsets count from the end of the file's own header, so the range is counted back from the file's end.
    url = hub.hf_hub_url(name, "model.safetensors")
    data_start = (hub.get_hf_file_metadata(url).size or 0) - max(info.data_offsets[1] for info in listed.values())
    headers = build_hf_headers() | {"range": f"bytes={data_start + start}-{data_start + end - 1}"}
    logger.warning("downloading the image tower of %s (%d MB), once", name, (end - start) / 1e6)
    with writing(path) as write, hub.get_session().stream("GET", url, headers=headers, timeout=60) as response:
        if response.status_code != HTTPStatus.PARTIAL_CONTENT:
            raise OSError(f"it answers a request for part of the file with status {response.status_code}")
        write(len(header).to_bytes(8, "little") + header)
        for chunk in response.iter_bytes():
            write(chunk)
