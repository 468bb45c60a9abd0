"""Photos per CPU second beside two peers, one thread each, decoding included.

The baseline is DINOv2-small in transformers, float32, 224 px, and the nearest class token in FAISS. The fastest peer
is the same model exported to ONNX, with its MatMuls in int8. All take turns on the same photos, so that a change in the
machine's speed hits each alike.
"""

import time

import faiss
import numpy as np
import onnxruntime
import torch
from onnxruntime.quantization import quantize_dynamic
from PIL import Image
from transformers import Dinov2Model

from geotag import Geotagger
from geotag.arrays import unit
from geotag.features.model import DEFAULT_MODEL, Backbone
from tests.benchmarks.common import built_index, query_paths, report, scratch

TURN = 25
STRIDES = {"flickr": 4, "landmarks": 12}


class Baseline:
    def __init__(self, references):
        self.model = Dinov2Model.from_pretrained(Backbone.find(DEFAULT_MODEL).folder).eval()
        # An exact search takes the same time whatever the vectors are.
        self.index = faiss.IndexFlatIP(self.model.config.hidden_size)
        self.index.add(np.random.default_rng(0).normal(size=(references, self.index.d)).astype(np.float32))

    def locate(self, path):
        pixels = np.asarray(Image.open(path).convert("RGB").resize((224, 224), Image.Resampling.BICUBIC)) / 255
        pixels = ((pixels - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).astype(np.float32)
        return self.index.search(unit(self.describe(pixels.transpose(2, 0, 1)[None])), 1)

    def describe(self, pixels):
        with torch.inference_mode():
            return self.model(torch.from_numpy(pixels)).pooler_output.numpy()


class FastestPeer(Baseline):
    def __init__(self, references):
        super().__init__(references)
        exported, quantised = scratch() / "float.onnx", scratch() / "int8.onnx"
        torch.onnx.export(self.model, (torch.zeros(1, 3, 224, 224),), exported, input_names=["pixels"], dynamo=False)
        quantize_dynamic(exported, quantised, op_types_to_quantize=["MatMul"])
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(quantised, options, providers=["CPUExecutionProvider"])

    def describe(self, pixels):
        return self.session.run(None, {"pixels": pixels})[1]


def cpu_ms(systems, paths):
    seconds = dict.fromkeys(systems, 0.0)
    for start in range(0, len(paths), TURN):
        for name, system in systems.items():
            began = time.process_time()
            for path in paths[start : start + TURN]:
                system.locate(path)
            seconds[name] += time.process_time() - began
    return {name: 1000 * total / len(paths) for name, total in seconds.items()}


def main():
    torch.set_num_threads(1)
    faiss.omp_set_num_threads(1)
    geotagger = Geotagger.open(built_index("landmarks"), device="cpu")
    references = geotagger.index.snapshot.state.photos
    systems = {"baseline": Baseline(references), "fastest peer": FastestPeer(references), "geotag": geotagger}
    cpu_ms(systems, query_paths()[1:11])  # loads the witness, and compiles the loops
    for name, stride in STRIDES.items():
        ms = cpu_ms(systems, query_paths(name)[::stride])
        times = {f"times the {peer}": ms[peer] / ms["geotag"] for peer in ("baseline", "fastest peer")}
        report("speed", queries=name, **{f"{system}, ms": each for system, each in ms.items()}, **times)
