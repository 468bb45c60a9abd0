"""Training: landmarks, transforms and the calibration, from the index alone."""

import math
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from geotag.arrays import Array
from geotag.index.search import Shards
from geotag.index.shard import ShardLoader
from geotag.index.state import IndexState
from geotag.index.store import Store
from geotag.index.writer import IndexWriter
from geotag.locating.presets import load_models, preset_of
from geotag.locating.retrieval import Searcher
from geotag.mmlc.labelling import PRECISE_M, label_photos
from geotag.models.calibration import Calibration, Stage
from geotag.models.fitting import SpotExample
from geotag.models.landmarks import USABLE_M, Landmarks, position_marks
from geotag.models.logit import Example
from geotag.models.trained import TrainedModels
from geotag.models.transforms import MIN_TO_FIT
from geotag.parallel import use_serial_algebra
from geotag.training.bursts import thinned
from geotag.training.corpus import Corpus
from geotag.training.holdout import MIX, Holdout, Trial
from geotag.training.misplaced import find_misplaced
from geotag.training.options import TrainingOptions
from geotag.training.transforms import TransformsTraining

# A larger index is trained on an even sample of this size, which bounds time and memory.
MAX_PHOTOS = 150_000
# With fewer places than this, an index cannot show what a look-alike scores.
_MIN_PLACES = 5
# With fewer trials, two standard errors mean little.
_MIN_TO_COMPARE = 20


@dataclass(frozen=True)
class TrainingOutcome:
    state: IndexState
    recalibrated: bool
    """False where the new calibration did worse on held-out references, so that the old one stays."""


def train_index(writer: IndexWriter, options: TrainingOptions | None = None) -> TrainingOutcome:
    def load(state: IndexState) -> tuple[IndexState, TrainedModels, Corpus | None]:
        return state, load_models(writer.store, state), load_corpus(writer.store, state)

    basis, previous, corpus = writer.store.with_latest(load)
    models, is_worse = TrainedModels(preset_of(basis.model).default_calibration), False
    if corpus:
        training = TrainingRun(corpus, previous.landmarks, options or TrainingOptions())
        is_worse = bool(basis.training and training.is_worse_than(previous.calibration, basis.training.data_version))
        models = replace(training.models, calibration=previous.calibration) if is_worse else training.models
    file = writer.store.write_training(models.dumps(), basis.version)
    return TrainingOutcome(writer.publish_training(file, basis), recalibrated=not is_worse)


def load_corpus(store: Store, state: IndexState) -> Corpus | None:
    if not state.photos:
        return None
    return Corpus(ShardLoader(store, 0, math.ceil(state.photos / MAX_PHOTOS)).load(state), store)


class TrainingRun:
    def __init__(self, corpus: Corpus, earlier: Landmarks, options: TrainingOptions) -> None:
        use_serial_algebra()
        self._corpus, untrained = corpus, TrainedModels(corpus.preset.default_calibration)
        distinct = thinned(corpus.descriptors, corpus.geotags.points)
        searcher = Searcher(corpus.preset, Shards([corpus.shard]), corpus.shard.version, untrained)
        misplaced = find_misplaced(corpus, searcher, distinct & (corpus.geotags.accuracies_m <= USABLE_M))
        landmarks, landmark_of = discover_landmarks(corpus, misplaced, earlier, options.landmark_users)
        self._transforms = TransformsTraining(corpus, distinct & ~misplaced, landmark_of, options)
        self._holdout = Holdout(corpus, distinct & ~misplaced, landmarks, landmark_of)
        self._examples: list[tuple[Trial, Example]] = []
        self.models = TrainedModels(self._calibrate(), landmarks, self._transforms.transforms())

    def is_worse_than(self, previous: Calibration, data_version: int) -> bool:
        """By more than chance, on the references that arrived after `data_version`, which the old one has not seen."""
        stage: Stage = "witnessed" if self._corpus.shard.layout.model.witness else "verified"
        new, old = self.models.calibration.weights("fused", stage), previous.weights("fused", stage)
        differences = [
            example.weight * (example.loss(new) - example.loss(old))
            for trial, example in self._examples
            if self._corpus.since[trial.photo] > data_version
        ]
        if len(differences) < _MIN_TO_COMPARE:
            return False
        return bool(np.mean(differences) > 2 * np.std(differences) / math.sqrt(len(differences)))

    def _calibrate(self) -> Calibration:
        holdout, spots, examples = self._holdout, list[SpotExample](), list[tuple[Trial, Example]]()
        places = {holdout.place_of[trial.photo] for trial in holdout.trials}
        can_weigh_places = len(places) >= _MIN_PLACES and len(self._corpus) >= MIN_TO_FIT
        for used, trials in holdout.folds():
            transforms = self._transforms.transforms(used)
            for trial in trials:
                if trial.kind == "spot":
                    spots += filter(None, [holdout.spot_example(trial, transforms)])
                elif can_weigh_places and (example := holdout.place_example(trial, transforms)):
                    examples.append((trial, example))
        counts = Counter(trial.kind for trial, _ in examples)
        # Each kind gets its share of a total that the scarcer of the two main kinds can vouch for.
        # An index of look-alike bursts has only strays, and must still be able to grow more cautious.
        if total := max(2 * min(counts["known"], counts["absent"]), counts["stray"]):
            self._examples = [(t, replace(e, weight=MIX[t.kind] * total / counts[t.kind])) for t, e in examples]
        return self._corpus.preset.calibrate([example for _, example in self._examples], spots)


def discover_landmarks(corpus: Corpus, misplaced: Array, earlier: Landmarks, min_users: int) -> tuple[Landmarks, Array]:
    """The landmarks, and each photo's or −1."""
    photos, geotags = np.flatnonzero(~misplaced), corpus.geotags
    named_before = [(centre, label) for centre, label in zip(earlier.centres, earlier.labels, strict=True) if label]
    landmark_of = np.full(len(corpus), -1)
    landmark_of[photos], clusters = label_photos(geotags.take(photos), min_users, named_before)
    has_name = np.array([bool(name) for name in geotags.names])
    placed = (landmark_of >= 0) & ((geotags.accuracies_m > PRECISE_M) | has_name)
    centres = np.reshape([cluster.centre for cluster in clusters], (-1, 3))
    labels = [cluster.label for cluster in clusters]
    marks = position_marks(corpus.keys[misplaced], geotags.points[misplaced])
    return Landmarks(centres, labels, corpus.keys[placed], landmark_of[placed], marks), landmark_of
