"""The models on torch. Photos that arrive from several threads at once go through the backbone as one batch."""

import queue
import threading
from collections import defaultdict
from concurrent.futures import Future

import numpy as np
import torch
from transformers import Dinov2Model, SiglipVisionConfig, SiglipVisionModel

from geotag.arrays import Array
from geotag.features.model import Backbone
from geotag.features.patches import PATCH_PIXELS
from geotag.features.tower import ImageTower

_MAX_BATCH = 64
_Request = tuple[Array, Array, Future[tuple[Array, Array]]]


class TorchRuntime:
    def __init__(self, backbone: Backbone, device: str) -> None:
        self._device = device
        self._model = Dinov2Model.from_pretrained(backbone.folder, local_files_only=True).to(device).eval()
        self._values = torch.empty(0)
        value_layers = [layer for name, layer in self._model.named_modules() if name.endswith((".value", ".v_proj"))]
        value_layers[-1].register_forward_hook(lambda _layer, _inputs, output: setattr(self, "_values", output))
        self._waiting: queue.SimpleQueue[_Request] = queue.SimpleQueue()
        self._turn = threading.Lock()

    def run(self, picture: Array, kept: Array | None = None) -> tuple[Array, Array]:
        answer: Future[tuple[Array, Array]] = Future()
        shown = np.arange(picture[::PATCH_PIXELS, ::PATCH_PIXELS, 0].size) if kept is None else np.flatnonzero(kept)
        self._waiting.put((picture, shown, answer))
        # Whoever gets the device serves everyone who queued up meanwhile.
        while not answer.done():
            with self._turn:
                self._serve([self._waiting.get() for _ in range(min(self._waiting.qsize(), _MAX_BATCH))])
        return answer.result()

    def _serve(self, requests: list[_Request]) -> None:
        batches = defaultdict[object, list[_Request]](list)
        for request in requests:
            batches[request[0].shape, len(request[1])].append(request)
        for batch in batches.values():
            pictures, shown, answers = zip(*batch, strict=True)
            try:
                outputs = self._run_batch(np.stack(pictures), np.stack(shown))
            except Exception as error:
                for answer in answers:
                    answer.set_exception(error)
            else:
                for answer, token, values in zip(answers, *outputs, strict=True):
                    answer.set_result((token, values))

    def _run_batch(self, pictures: Array, shown: Array) -> tuple[Array, Array]:
        """(batch, height, width, 3) and (batch, n) patch numbers, to class tokens and (batch, n, width) values."""
        with torch.inference_mode():
            tokens = self._model.embeddings(torch.from_numpy(pictures).to(self._device).permute(0, 3, 1, 2))
            with_class = torch.from_numpy(np.pad(shown + 1, ((0, 0), (1, 0)))).to(self._device)
            states = self._model.encoder(tokens.take_along_dim(with_class[..., None], 1)).last_hidden_state
            return self._model.layernorm(states[:, 0]).cpu().numpy(), self._values[:, 1:].cpu().numpy()


class TorchWitnessRuntime:
    """Few photos get this far, so they go one by one."""

    def __init__(self, tower: ImageTower, device: str) -> None:
        self._device, config = device, SiglipVisionConfig(**tower.config)
        self._model = SiglipVisionModel.from_pretrained(tower.folder, config=config, local_files_only=True)
        self._model.to(device).eval()

    def run(self, picture: Array) -> Array:
        with torch.inference_mode():
            pixels = torch.from_numpy(picture).to(self._device).permute(2, 0, 1)[None]
            pooled: Array = self._model(pixels).pooler_output[0].cpu().numpy()
            return pooled
