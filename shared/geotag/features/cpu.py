"""The backbone on onnxruntime: int8 where that agrees with the unquantised model, one thread a photo."""

import logging
from functools import lru_cache
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image

from geotag.arrays import Array, unit
from geotag.features.model import Backbone
from geotag.features.patches import PATCH_PIXELS, cut, prepare, resample_positions
from geotag.files import cache_folder, write_atomically

logger = logging.getLogger(__name__)

# Raise when graph.py changes what it writes, so that cached graphs are made again.
_GRAPH_REVISION = 2
# DINOv2-small stays near 0.99. Larger models have outlying activations that int8 flattens, and fall far below.
_MIN_AGREEMENT = 0.95


class CpuRuntime:
    def __init__(self, backbone: Backbone, graph: bytes | None = None) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        source = graph or str(_cached_graph(backbone))
        self._session = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
        table = backbone.weights("embeddings.position_embeddings")["embeddings.position_embeddings"][0, 1:]
        self._positions = lru_cache(64)(lambda rows, columns: resample_positions(table, rows, columns))

    def run(self, picture: Array, kept: Array | None = None) -> tuple[Array, Array]:
        positions = self._positions(picture.shape[0] // PATCH_PIXELS, picture.shape[1] // PATCH_PIXELS)
        shown = slice(None) if kept is None else kept
        token, values = self._session.run(
            None, {"patches": cut(picture)[None, shown], "positions": positions[None, shown]}
        )
        return token[0, 0], values[0, 1:]


def _cached_graph(backbone: Backbone) -> Path:
    path = cache_folder() / f"{backbone.digest[:24]}-{_GRAPH_REVISION}.onnx"
    if not path.exists():
        write_atomically(path, checked_graph(backbone))
    return path


def checked_graph(backbone: Backbone) -> bytes:
    from geotag.features.graph import build_graph

    exact, quantised = build_graph(backbone, quantised=False), build_graph(backbone, quantised=True)
    pictures = [prepare(_test_card(seed), 256) for seed in range(4)]
    runtimes = CpuRuntime(backbone, exact), CpuRuntime(backbone, quantised)
    expected, got = (unit(np.array([runtime.run(picture)[0] for picture in pictures])) for runtime in runtimes)
    agreement = float((expected * got).sum(axis=1).mean())
    if agreement >= _MIN_AGREEMENT:
        return quantised
    logger.warning("%s runs in float32: in int8 its descriptors agree only to cosine %.2f", backbone.name, agreement)
    return exact


def _test_card(seed: int) -> Image.Image:
    """Edges at several scales, as a photo has them."""
    random = np.random.default_rng(seed)
    layers = [
        random.integers(0, 256, (side, side, 3)).repeat(224 // side, 0).repeat(224 // side, 1) for side in (4, 14)
    ]
    return Image.fromarray(np.mean(layers, axis=0).astype(np.uint8))
