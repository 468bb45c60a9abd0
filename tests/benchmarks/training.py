"""A whole training, MMLC with it, on 100k photos of 1,000 landmarks (real features, perturbed; made-up tags)."""

from geotag.index.store import Store
from geotag.index.writer import IndexWriter
from geotag.locating.presets import load_models
from geotag.training.run import train_index
from tests.benchmarks.common import in_fresh_process, memory_mb, report, seconds
from tests.benchmarks.perturbed import perturbed_index


def train(location):
    return seconds(train_index, IndexWriter(Store(location))), memory_mb(field="VmHWM")


def main():
    store = perturbed_index(100_000, photos_a_place=100)
    took_s, peak_mb = in_fresh_process(train, store.location)
    landmarks = int(load_models(store, store.latest()).transforms.classifier.knows.sum())
    report("training", photos=100_000, landmarks=landmarks, seconds=took_s, peak_gb=peak_mb / 1024)
