"""The models on torch, in batches."""

import numpy as np
import torch
from transformers import Dinov2Model, SiglipVisionConfig, SiglipVisionModel

from geotag.arrays import Array
from geotag.features.batching import Batcher
from geotag.features.model import Backbone
from geotag.features.patches import PATCH_PIXELS
from geotag.features.tower import ImageTower


class TorchRuntime:
    def __init__(self, backbone: Backbone, device: str) -> None:
        self._device, self._batcher = device, Batcher(self._run_batch)
        self._model = Dinov2Model.from_pretrained(backbone.folder, local_files_only=True).to(device).eval()
        self._values = torch.empty(0)
        value_layers = [layer for name, layer in self._model.named_modules() if name.endswith((".value", ".v_proj"))]
        value_layers[-1].register_forward_hook(lambda _layer, _inputs, output: setattr(self, "_values", output))

    def run(self, picture: Array, kept: Array | None = None) -> tuple[Array, Array]:
        shown = np.arange(picture[::PATCH_PIXELS, ::PATCH_PIXELS, 0].size) if kept is None else np.flatnonzero(kept)
        token, values = self._batcher(picture, shown)
        return token, values

    def _run_batch(self, pictures: Array, shown: Array) -> tuple[Array, Array]:
        """(batch, height, width, 3) and (batch, n) patch numbers, to class tokens and (batch, n, width) values."""
        with torch.inference_mode():
            tokens = self._model.embeddings(torch.from_numpy(pictures).to(self._device).permute(0, 3, 1, 2))
            with_class = torch.from_numpy(np.pad(shown + 1, ((0, 0), (1, 0)))).to(self._device)
            states = self._model.encoder(tokens.take_along_dim(with_class[..., None], 1)).last_hidden_state
            return self._model.layernorm(states[:, 0]).cpu().numpy(), self._values[:, 1:].cpu().numpy()


class TorchWitnessRuntime:
    def __init__(self, tower: ImageTower, device: str) -> None:
        self._device, self._batcher, config = device, Batcher(self._run_batch), SiglipVisionConfig(**tower.config)
        self._model = SiglipVisionModel.from_pretrained(tower.folder, config=config, local_files_only=True)
        self._model.to(device).eval()

    def run(self, picture: Array) -> Array:
        return self._batcher(picture)[0]

    def _run_batch(self, pictures: Array) -> tuple[Array]:
        with torch.inference_mode():
            pixels = torch.from_numpy(pictures).to(self._device).permute(0, 3, 1, 2)
            return (self._model(pixels, interpolate_pos_encoding=True).pooler_output.cpu().numpy(),)
