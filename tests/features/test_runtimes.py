"""Our ONNX graph against the torch model that it is written from."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

from geotag.arrays import unit
from geotag.errors import SetupError
from geotag.features import cpu
from geotag.features.dinov2_graph import build_graph
from geotag.features.model import DEFAULT_MODEL, Backbone
from geotag.features.patches import grid_for, prepare, salient
from geotag_workers.demo.scenes import Scene

pytestmark = pytest.mark.xdist_group("torch")
PICTURES = [prepare(Scene(n).view(0).resize(size), 256) for n, size in enumerate([(320, 240), (200, 500), (320, 240)])]


@pytest.fixture(scope="module")
def backbone():
    return Backbone.find(DEFAULT_MODEL)


@pytest.fixture(scope="module")
def torch_runtime(backbone):
    from geotag.features.gpu import TorchRuntime

    return TorchRuntime(backbone, "cpu")


@pytest.mark.parametrize(("quantised", "least"), [(False, (0.9999, 0.9999)), (True, (0.97, 0.93))])
def test_onnx_agrees_with_torch(backbone, torch_runtime, quantised, least):
    runtime = cpu.CpuRuntime(backbone, build_graph(backbone, quantised=quantised))
    for picture, kept in [*((each, None) for each in PICTURES), (PICTURES[0], salient(PICTURES[0], 180))]:
        for ours, theirs, cosine in zip(
            runtime.run(picture, kept), torch_runtime.run(picture, kept), least, strict=True
        ):
            assert (unit(ours) * unit(theirs)).sum(axis=-1).mean() >= cosine


def test_batching_gives_each_photo_its_own_features(torch_runtime):
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(torch_runtime.run, PICTURES * 2))
    for picture, (token, values) in zip(PICTURES * 2, together, strict=True):
        alone = torch_runtime.run(picture)
        assert np.allclose(token, alone[0], atol=1e-3)
        assert np.allclose(values, alone[1], atol=1e-3)


def test_int8_is_used_only_where_it_passes_the_check(backbone, monkeypatch):
    assert b"DynamicQuantizeMatMul" in cpu.checked_graph(backbone)
    monkeypatch.setattr(cpu, "_MIN_AGREEMENT", 0.99999)
    assert b"DynamicQuantizeMatMul" not in cpu.checked_graph(backbone)


def test_no_two_neighbouring_weights_can_overflow_16_bits(backbone):
    constants = map(
        onnx.numpy_helper.to_array, onnx.load_from_string(build_graph(backbone, quantised=True)).graph.initializer
    )
    weights = [each.astype(int) for each in constants if each.dtype == np.int8 and each.ndim == 2]
    assert 120 * 255 < max(255 * np.abs(each[::2] + each[1::2]).max() for each in weights) < 2**15


def test_any_shape_fits_the_budget_and_uses_most_of_it():
    for width, height in np.random.default_rng(0).integers(1, 20_000, (500, 2)):
        rows, columns = grid_for(width, height, 256)
        assert 240 <= rows * columns <= 256
        assert (columns >= rows) == (width >= height) or rows == columns


def test_a_folder_without_a_model_is_refused(tmp_path):
    with pytest.raises(SetupError, match=r"lacks config\.json"):
        Backbone.find(str(tmp_path))
