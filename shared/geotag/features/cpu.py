"""The models on onnxruntime: int8 where that agrees with the unquantised model, one thread a photo."""

import logging
from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np
import onnxruntime
from PIL import Image

from geotag.arrays import Array, unit
from geotag.features.model import Backbone, ModelFiles
from geotag.features.patches import PATCH_PIXELS, cut, prepare, resample_positions, squash
from geotag.features.tower import ImageTower
from geotag.files import write_atomically

logger = logging.getLogger(__name__)

# Raise when a graph's builder changes what it writes, so that cached graphs are made again.
_GRAPH_REVISION = 2
# DINOv2-small and SigLIP2-base stay near 0.99. Larger DINOv2 models have
# outlying activations that int8 flattens, and fall far below.
_MIN_AGREEMENT = 0.95
_TEST_CARDS = 4


class CpuRuntime:
    def __init__(self, backbone: Backbone, graph: bytes | None = None) -> None:
        self._session = _session(graph or _cached_graph(backbone, lambda: checked_graph(backbone)))
        table = backbone.weights("embeddings.position_embeddings")["embeddings.position_embeddings"][0, 1:]
        self._positions = lru_cache(64)(lambda rows, columns: resample_positions(table, rows, columns))

    def run(self, picture: Array, kept: Array | None = None) -> tuple[Array, Array]:
        positions = self._positions(picture.shape[0] // PATCH_PIXELS, picture.shape[1] // PATCH_PIXELS)
        shown = slice(None) if kept is None else kept
        token, values = self._session.run(
            None, {"patches": cut(picture)[None, shown], "positions": positions[None, shown]}
        )
        return token[0, 0], values[0, 1:]


class CpuWitnessRuntime:
    def __init__(self, tower: ImageTower, graph: bytes | None = None) -> None:
        self._session = _session(graph or _cached_graph(tower, lambda: checked_witness_graph(tower)))
        self._patch_pixels = tower.config["patch_size"]
        (table,) = tower.weights("embeddings.position_embedding.weight").values()
        self._positions = cache(lambda side: resample_positions(table, side, side))

    def run(self, picture: Array) -> Array:
        positions = self._positions(len(picture) // self._patch_pixels)
        inputs = {"patches": cut(picture, self._patch_pixels)[None], "positions": positions[None]}
        pooled: Array = self._session.run(None, inputs)[0][0, 0]
        return pooled


def checked_graph(backbone: Backbone) -> bytes:
    from geotag.features.dinov2_graph import build_graph

    def describe(graph: bytes) -> list[Array]:
        runtime = CpuRuntime(backbone, graph)
        return [runtime.run(prepare(_test_card(seed), 256))[0] for seed in range(_TEST_CARDS)]

    return _int8_if_it_agrees(backbone.name, lambda quantised: build_graph(backbone, quantised=quantised), describe)


def checked_witness_graph(tower: ImageTower) -> bytes:
    from geotag.features.siglip_graph import build_graph

    def describe(graph: bytes) -> list[Array]:
        runtime = CpuWitnessRuntime(tower, graph)
        return [runtime.run(squash(_test_card(seed), tower.config["image_size"])) for seed in range(_TEST_CARDS)]

    return _int8_if_it_agrees(tower.name, lambda quantised: build_graph(tower, quantised=quantised), describe)


def _int8_if_it_agrees(name: str, build: Callable[[bool], bytes], describe: Callable[[bytes], list[Array]]) -> bytes:
    # One graph at a time, since a float32 one takes several times its size while it loads.
    expected = unit(np.array(describe(build(False))))
    got = unit(np.array(describe(quantised := build(True))))
    agreement = float((expected * got).sum(axis=1).mean())
    if agreement >= _MIN_AGREEMENT:
        return quantised
    logger.warning("%s runs in float32: in int8 its descriptors agree only to cosine %.2f", name, agreement)
    return build(False)


def _cached_graph(model: ModelFiles, build: Callable[[], bytes]) -> str:
    path = model.graph_folder / f"{model.digest[:24]}-{_GRAPH_REVISION}.onnx"
    if not path.exists():
        write_atomically(path, build())
    return str(path)


def _session(graph: bytes | str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _test_card(seed: int) -> Image.Image:
    """Edges at several scales, as a photo has them."""
    random = np.random.default_rng(seed)
    layers = [
        random.integers(0, 256, (side, side, 3)).repeat(224 // side, 0).repeat(224 // side, 1) for side in (4, 14)
    ]
    return Image.fromarray(np.mean(layers, axis=0).astype(np.uint8))
