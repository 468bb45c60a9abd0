"""Photos per CPU second beside the baseline, one thread each, decoding included.

The baseline is DINOv2-small in transformers, float32, 224 px, and the nearest class token in FAISS. All take turns
on the same photos, so that a change in the machine's speed hits each alike.
"""

import time
from dataclasses import replace

import faiss
import numpy as np
import torch
from PIL import Image
from transformers import Dinov2Model

from geotag import Geotagger
from geotag.features.model import DEFAULT_MODEL, Backbone
from geotag.locating.retrieval import Tuning
from tests.benchmarks.common import built_index, query_paths, report

TURN = 25


class Baseline:
    def __init__(self, references):
        self.model = Dinov2Model.from_pretrained(Backbone.find(DEFAULT_MODEL).folder).eval()
        # An exact search takes the same time whatever the vectors are.
        self.index = faiss.IndexFlatIP(self.model.config.hidden_size)
        self.index.add(np.random.default_rng(0).normal(size=(references, self.index.d)).astype(np.float32))

    def locate(self, path):
        pixels = np.asarray(Image.open(path).convert("RGB").resize((224, 224), Image.Resampling.BICUBIC)) / 255
        pixels = ((pixels - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).astype(np.float32)
        with torch.inference_mode():
            token = self.model(torch.from_numpy(pixels).permute(2, 0, 1)[None]).pooler_output
        return self.index.search(torch.nn.functional.normalize(token).numpy(), 1)


def main():
    torch.set_num_threads(1)
    faiss.omp_set_num_threads(1)
    geotagger = Geotagger.open(built_index("landmarks"), device="cpu")
    systems = {
        "baseline": Baseline(geotagger.index.snapshot.state.photos),
        "default": geotagger,
        "--no-glance": replace(geotagger, tuning=Tuning(glance=False)),
        **{preset: Geotagger.open(built_index("landmarks", preset), device="cpu") for preset in ("accurate", "paper")},
    }
    paths = query_paths()[::3]
    seconds = dict.fromkeys(systems, 0.0)
    for system in systems.values():
        for path in paths[:5]:
            system.locate(path)
    for start in range(0, len(paths), TURN):
        for name, system in systems.items():
            began = time.process_time()
            for path in paths[start : start + TURN]:
                system.locate(path)
            seconds[name] += time.process_time() - began
    for name, total in seconds.items():
        report(
            "speed",
            system=name,
            CPU_ms_a_photo=1000 * total / len(paths),
            times_the_baseline=seconds["baseline"] / total,
        )
