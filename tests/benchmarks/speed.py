"""Photos per CPU second beside two peers, one thread each, decoding included.

The baseline is DINOv2-small in transformers, float32, 224 px, and the nearest class token in FAISS. The fastest peer
is the same model exported to ONNX, with its MatMuls in int8. All take turns on the same photos, so that a change in the
machine's speed hits each alike.
"""

import time
from copy import copy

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
from geotag.geo import Position
from geotag.index.store import Store
from geotag.indexing.references import make_reference
from geotag.photos.sources import list_source
from tests.benchmarks.common import Floors, built_index, query_paths, report, scratch, warm_up_paths
from tests.support.shared_data import PHOTOS

TURN, PEER_STRIDE = 48, 16
STAGES = ("decode", "features", "search", "verify", "witness", "proof")
ENDS = {
    "first_glance": "first glance",
    "glance": "second glance",
    "verified": "verification",
    "witnessed": "witness",
    "proved": "proof",
}
NOWHERE = Position(70, 100)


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


def cpu_ms(works, items, strides=None):
    """For each work, an item's mean. One whose time does not depend on the photo may take only every so many."""
    times = {name: [] for name in works}
    for start in range(0, len(items), TURN):
        for name, work in works.items():
            for item in items[start : start + TURN : (strides or {}).get(name, 1)]:
                began = time.process_time()
                work(item)
                times[name].append(time.process_time() - began)
    return {name: 1000 * np.mean(each) for name, each in times.items()}


def compare(peers, name, paths, quick):
    # Opened anew, so that no run finds the keypoints that an earlier one made.
    geotagger, examined = Geotagger.open(built_index("landmarks"), device="cpu", quick=quick), []
    for path in warm_up_paths():
        geotagger.locate(path)

    def locate(path):
        examination = geotagger.examine(path)
        examined.append((examination.seconds, examination.attempt and examination.attempt.estimate.places.stage))

    ms = cpu_ms({**peers, "geotag": locate}, paths, dict.fromkeys(peers, PEER_STRIDE))
    times = {f"times the {peer}": ms[peer] / ms["geotag"] for peer in peers}
    configuration = "--quick" if quick else "default"
    report("speed", queries=name, configuration=configuration, **{f"{k}, ms": v for k, v in ms.items()}, **times)
    stages = {stage: 1000 * np.mean([seconds.get(stage, 0) for seconds, _ in examined]) for stage in STAGES}
    report("profile", queries=name, configuration=configuration, **stages)
    ends = {label: 100 * np.mean([stage == end for _, stage in examined]) for end, label in ENDS.items()}
    report("cascade", queries=name, configuration=configuration, **ends)
    return times


def other_work(floors):
    geotagger = Geotagger.open(built_index("landmarks"), device="cpu")
    extractor = geotagger.index.snapshot.extractor
    unwitnessed = copy(extractor)
    unwitnessed.witness = None
    works = {
        "a known position, far from any landmark": lambda each: geotagger.locate(each.read(), position=NOWHERE),
        "a reference": lambda each: make_reference(extractor, each.id, each.read(), each.labels),
        "a reference without the witness": lambda each: make_reference(unwitnessed, each.id, each.read(), each.labels),
    }
    entries = list(list_source(PHOTOS / "landmarks" / "index.csv", labeled=True))[::20]
    cpu_ms(works, entries[:2])
    ms = cpu_ms(works, entries)
    report("other work", **ms)
    floors.hold("indexing", {"ratio": ms["a reference"] / ms["a reference without the witness"]}, at_most={"ratio": 4})


def main():
    torch.set_num_threads(1)
    faiss.omp_set_num_threads(1)
    floors, references = Floors(), Store(built_index("landmarks")).latest().photos
    peers = {"baseline": Baseline(references).locate, "fastest peer": FastestPeer(references).locate}
    cpu_ms(peers, warm_up_paths())
    for name, stride, peer in (("flickr", 1, "fastest peer"), ("landmarks", 12, "baseline")):
        paths = query_paths(name)[::stride]
        floors.hold(name, compare(peers, name, paths, quick=False), at_least={f"times the {peer}": 2})
        compare(peers, name, paths, quick=True)
    other_work(floors)
    floors.require()
