"""Photos that arrive from several threads at once go through a model as one batch."""

import queue
import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future

import numpy as np

from geotag.arrays import Array

_MAX_BATCH = 64
Arrays = tuple[Array, ...]
_Request = tuple[Arrays, Future[Arrays]]


class Batcher:
    """Nothing waits for a batch to fill: whoever gets the model serves everyone who queued up meanwhile."""

    def __init__(self, run_batch: Callable[..., Arrays]) -> None:
        """`run_batch` takes and gives arrays with one row a photo."""
        self._run_batch = run_batch
        self._waiting: queue.SimpleQueue[_Request] = queue.SimpleQueue()
        self._turn = threading.Lock()

    def __call__(self, *inputs: Array) -> Arrays:
        answer: Future[Arrays] = Future()
        self._waiting.put((inputs, answer))
        while not answer.done():
            with self._turn:
                if not answer.done():
                    self._serve([self._waiting.get() for _ in range(min(self._waiting.qsize(), _MAX_BATCH))])
        return answer.result()

    def _serve(self, requests: list[_Request]) -> None:
        batches = defaultdict[object, list[_Request]](list)
        for request in requests:
            batches[tuple(array.shape for array in request[0])].append(request)
        for batch in batches.values():
            inputs, answers = zip(*batch, strict=True)
            try:
                outputs = self._run_batch(*map(np.stack, zip(*inputs, strict=True)))
            except Exception as error:
                for answer in answers:
                    answer.set_exception(error)
            else:
                for answer, *rows in zip(answers, *outputs, strict=True):
                    answer.set_result(tuple(rows))
