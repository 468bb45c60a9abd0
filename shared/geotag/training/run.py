"""Training: landmarks, MMLC and the calibration, from the index alone."""

import logging
import math
from collections import Counter
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from threadpoolctl import threadpool_limits

from geotag.arrays import Array
from geotag.index.shard import ShardLoader
from geotag.index.state import IndexState
from geotag.index.store import Store
from geotag.index.writer import IndexWriter
from geotag.locating.presets import load_models, preset_of
from geotag.mmlc.classifier import ClassifierTraining, grid_search
from geotag.mmlc.labelling import PRECISE_M, label_photos
from geotag.mmlc.solver import Tradeoffs
from geotag.mmlc.text import clean, geographical_codes
from geotag.models.calibration import Calibration
from geotag.models.landmarks import Landmarks
from geotag.models.logit import Example
from geotag.models.spots import Viewpoints
from geotag.models.trained import TrainedModels
from geotag.models.transforms import MIN_TO_FIT, Transforms, Whitening
from geotag.options import LANDMARK_USERS
from geotag.parallel import available_cores, use_serial_algebra
from geotag.training.corpus import Corpus
from geotag.training.holdout import MIX, Holdout, Trial
from geotag.training.spots import fit_spots

logger = logging.getLogger(__name__)

# A larger index is trained on an even sample of this size, which bounds time and memory.
MAX_PHOTOS = 150_000
_MAX_CLASSES = 5000
_WORTH_THREADS = 20_000
# With fewer places than this that can be recognised, an index cannot show what a look-alike scores.
_MIN_PLACES = 5
_MIN_TO_COMPARE = 20


@dataclass(frozen=True)
class TrainingOptions:
    landmark_users: int = LANDMARK_USERS
    text: Literal["indicators", "codes", "none"] = "indicators"
    word_model: str = "Xenova/all-MiniLM-L6-v2"
    refinement: bool = True
    grid: bool = False


_DEFAULT_OPTIONS = TrainingOptions()


@dataclass(frozen=True)
class TrainingOutcome:
    state: IndexState
    published: bool
    """False where the new models did worse than the old on held-out references, which then stay."""


def train_index(writer: IndexWriter, options: TrainingOptions = _DEFAULT_OPTIONS) -> TrainingOutcome:
    def load(state: IndexState) -> tuple[IndexState, TrainedModels, Corpus | None]:
        return state, load_models(writer.store, state), load_corpus(writer.store, state)

    basis, previous, corpus = writer.store.with_latest(load)
    trained = TrainedModels(preset_of(basis.model).default_calibration)
    if corpus:
        training = TrainingRun(corpus, previous.landmarks, options)
        trained = training.trained
        if basis.training and training.is_worse_than(previous, basis.training.data_version):
            return TrainingOutcome(writer.publish_training(None, basis), published=False)
    file = writer.store.write_training(trained.dumps(), basis.version)
    return TrainingOutcome(writer.publish_training(file, basis), published=True)


def load_corpus(store: Store, state: IndexState) -> Corpus | None:
    if not state.photos:
        return None
    return Corpus(ShardLoader(store, 0, math.ceil(state.photos / MAX_PHOTOS)).load(state), store)


def train_classifier(corpus: Corpus, landmark_of: Array, options: TrainingOptions) -> ClassifierTraining | None:
    # Clusters come densest first, and the classifier takes the first so many.
    classes = np.where(landmark_of < _MAX_CLASSES, landmark_of, -1)
    if not corpus.can_fit_transforms or classes.max() < 1:
        return None
    tags = clean(corpus.geotags.tags if options.text != "none" else [()] * len(corpus), classes)
    if options.text == "codes" and tags.vocabulary:
        from geotag.features.words import word_vectors

        texts = geographical_codes(tags, word_vectors(options.word_model, tags.spellings), corpus.geotags.points)
    else:
        texts = tags.indicators
    tradeoffs = Tradeoffs(refine=options.refinement)
    with threadpool_limits(available_cores() if len(corpus) >= _WORTH_THREADS else 1, "blas"):
        if options.grid:
            tradeoffs = grid_search(corpus.descriptors, texts, classes, tradeoffs)
            logger.info("the grid search chose %s", tradeoffs)
        return ClassifierTraining(corpus.descriptors, texts, classes, tradeoffs)


class TrainingRun:
    def __init__(self, corpus: Corpus, earlier: Landmarks, options: TrainingOptions) -> None:
        use_serial_algebra()
        self._corpus = corpus
        landmarks, self._landmark_of = _discover(corpus, earlier, options.landmark_users)
        self._mmlc = train_classifier(corpus, self._landmark_of, options)
        self._holdout = Holdout(corpus, landmarks, self._landmark_of)
        self.examples: list[tuple[Trial, Example]] = []
        self.trained = TrainedModels(self._calibrate(), landmarks, self._transforms(np.ones(len(corpus), bool)))

    def is_worse_than(self, previous: TrainedModels, data_version: int) -> bool:
        """By more than chance, on the references that arrived after `data_version`, which neither model has seen."""
        differences = []
        for trial, ours in self.examples:
            if self._corpus.since[trial.photo] > data_version and (
                theirs := self._holdout.place_example(trial, previous.transforms, previous.landmarks)
            ):
                new, old = self.trained.calibration.places["fused"], previous.calibration.places["fused"]
                differences.append(ours.weight * (ours.loss(new) - theirs.loss(old)))
        if len(differences) < _MIN_TO_COMPARE:
            return False
        return bool(np.mean(differences) > 2 * np.std(differences) / math.sqrt(len(differences)))

    def _transforms(self, used: Array) -> Transforms:
        if not self._corpus.can_fit_transforms or used.sum() < MIN_TO_FIT // 2:
            return Transforms()
        whitening = Whitening.fit(self._corpus.descriptors[used], self._landmark_of[used])
        return Transforms(whitening, self._mmlc.classifier(used) if self._mmlc else None)

    def _calibrate(self) -> Calibration:
        holdout, spots = self._holdout, list[tuple[Viewpoints, Array]]()
        known_places = {holdout.place_of[trial.photo] for trial in holdout.trials if trial.kind == "known"}
        can_weigh_places = len(known_places) >= _MIN_PLACES and len(self._corpus) >= MIN_TO_FIT
        for used, trials in holdout.folds():
            transforms = self._transforms(used)
            for trial in trials:
                if trial.kind == "spot":
                    spots += filter(None, [holdout.spot_example(trial, transforms)])
                elif can_weigh_places and (example := holdout.place_example(trial, transforms)):
                    self.examples.append((trial, example))
        counts = Counter(trial.kind for trial, _ in self.examples)
        # Each kind gets its share of a total that the scarcer of the two main kinds can vouch for.
        total = 2 * min(counts["known"], counts["absent"])
        self.examples = [(t, replace(e, weight=MIX[t.kind] * total / counts[t.kind])) for t, e in self.examples]
        weights, radius_factor = fit_spots(spots, self._corpus.preset.default_calibration)
        places = self._corpus.preset.fit_places([example for _, example in self.examples if example.weight])
        return Calibration(places=places, spots=weights, radius_factor=radius_factor)


def _discover(corpus: Corpus, earlier: Landmarks, landmark_users: int) -> tuple[Landmarks, Array]:
    named_before = [(centre, label) for centre, label in zip(earlier.centres, earlier.labels, strict=True) if label]
    landmark_of, clusters = label_photos(corpus.geotags, landmark_users, named_before)
    has_name = np.array([bool(name) for name in corpus.geotags.names])
    placed = (landmark_of >= 0) & ((corpus.geotags.accuracies_m > PRECISE_M) | has_name)
    centres = np.reshape([cluster.centre for cluster in clusters], (-1, 3))
    labels = [cluster.label for cluster in clusters]
    return Landmarks(centres, labels, corpus.keys[placed], landmark_of[placed]), landmark_of
