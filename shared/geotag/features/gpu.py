"""The backbone on torch. Photos that arrive from several threads at once go through it as one batch."""

import queue
import threading
from concurrent.futures import Future

import numpy as np
import torch
from transformers import Dinov2Model

from geotag.arrays import Array
from geotag.errors import SetupError
from geotag.features.model import Backbone

_LARGEST_BATCH = 64
_Request = tuple[Array, Future[tuple[Array, Array]]]


def is_available() -> bool:
    return bool(torch.cuda.is_available())


class TorchRuntime:
    def __init__(self, backbone: Backbone, device: str) -> None:
        if device == "cuda" and not is_available():
            raise SetupError("bad_setting", "the device is cuda, but torch finds no GPU; use the device cpu")
        self._device = device
        self._model = Dinov2Model.from_pretrained(backbone.folder, local_files_only=True).to(device).eval()
        self._values = torch.empty(0)
        value_layers = [layer for name, layer in self._model.named_modules() if name.endswith((".value", ".v_proj"))]
        value_layers[-1].register_forward_hook(lambda _layer, _inputs, output: setattr(self, "_values", output))
        self._waiting: queue.SimpleQueue[_Request] = queue.SimpleQueue()
        self._turn = threading.Lock()

    def run(self, picture: Array) -> tuple[Array, Array]:
        answer: Future[tuple[Array, Array]] = Future()
        self._waiting.put((picture, answer))
        # Whoever gets the device serves everyone who queued up meanwhile.
        while not answer.done():
            with self._turn:
                self._serve([self._waiting.get() for _ in range(min(self._waiting.qsize(), _LARGEST_BATCH))])
        return answer.result()

    def _serve(self, requests: list[_Request]) -> None:
        for shape in {picture.shape for picture, _ in requests}:
            pictures, answers = zip(*(request for request in requests if request[0].shape == shape), strict=True)
            try:
                outputs = self.run_batch(np.stack(pictures))
            except Exception as error:
                for answer in answers:
                    answer.set_exception(error)
            else:
                for answer, token, values in zip(answers, *outputs, strict=True):
                    answer.set_result((token, values))

    def run_batch(self, pictures: Array) -> tuple[Array, Array]:
        """(batch, height, width, 3) to class tokens (batch, width) and value vectors (batch, patches, width)."""
        with torch.inference_mode():
            tokens = self._model(torch.from_numpy(pictures).to(self._device).permute(0, 3, 1, 2)).pooler_output
            return tokens.cpu().numpy(), self._values[:, 1:].cpu().numpy()
