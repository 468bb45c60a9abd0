"""Training: landmarks, transforms and the calibration, from the index alone."""

import math
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from geotag.arrays import Array
from geotag.index.search import Shards
from geotag.index.shard import ShardLoader
from geotag.index.state import NEVER, IndexState
from geotag.index.store import Store
from geotag.index.tables import Tables
from geotag.index.writer import IndexWriter
from geotag.locating.presets import load_models, preset_of
from geotag.locating.retrieval import Searcher
from geotag.mmlc.text import unpack_words
from geotag.models.calibration import Calibration, Stage
from geotag.models.fitting import SpotExample
from geotag.models.landmarks import USABLE_M, Landmarks
from geotag.models.logit import Example
from geotag.models.sharing import SceneReview
from geotag.models.tag_places import TagPlaces
from geotag.models.tag_sources import TagSources
from geotag.models.trained import MAX_PHOTOS, TrainedModels
from geotag.models.transforms import MIN_TO_FIT, Transforms
from geotag.parallel import use_serial_algebra
from geotag.training.bursts import thinned
from geotag.training.corpus import Corpus
from geotag.training.holdout import MIX, Holdout, Trial
from geotag.training.misplaced import find_misplaced
from geotag.training.options import TrainingOptions
from geotag.training.transforms import TransformsTraining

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
    store, options = writer.store, options or TrainingOptions()

    def train(basis: IndexState) -> TrainingOutcome:
        previous, corpus = load_models(store, basis).calibration, load_corpus(store, basis)
        models, is_worse = TrainedModels(preset_of(basis.model).default_calibration), False
        if corpus:
            training = TrainingRun(corpus, options)
            is_worse = bool(basis.training and training.is_worse_than(previous, basis.training.data_version))
            models = replace(training.models, calibration=previous) if is_worse else training.models
        file = store.write_training(models.dumps(), basis.version)
        return TrainingOutcome(writer.publish_training(file, basis), recalibrated=not is_worse)

    review_scenes(writer, options.landmark_users)
    return writer.writing(train)


def review_scenes(writer: IndexWriter, landmark_users: int) -> IndexState:
    """Settle which uploads are public, where a writer has not, or where it asked for another number of uploaders."""
    review = SceneReview(Tables(writer.store))

    def change(draft: IndexState) -> bool:
        if draft.landmark_users != landmark_users:
            draft.landmark_users, draft.review = landmark_users, "due"
        return review(draft)

    return writer.commit(change)


def load_corpus(store: Store, state: IndexState) -> Corpus | None:
    """None where no photo is public."""
    shard = ShardLoader(store, 0, max(1, math.ceil(state.photos / MAX_PHOTOS))).load(state)
    has_public = any((part.is_public & (part.until == NEVER)).any() for part in shard.parts)
    return Corpus(shard, store) if has_public else None


class TrainingRun:
    def __init__(self, corpus: Corpus, options: TrainingOptions) -> None:
        use_serial_algebra()
        self._corpus, untrained = corpus, TrainedModels(corpus.preset.default_calibration)
        distinct = thinned(corpus.descriptors, corpus.geotags.points)
        searcher = Searcher(corpus.preset, Shards([corpus.shard]), corpus.shard.version, untrained)
        misplaced = find_misplaced(corpus, searcher, distinct & (corpus.geotags.accuracies_m <= USABLE_M))
        landmarks, landmark_of = Landmarks.discover(corpus.keys, corpus.geotags, misplaced, options.landmark_users)
        self._transforms = TransformsTraining(corpus, distinct & ~misplaced, landmark_of, options)
        self._holdout = Holdout(corpus, distinct & ~misplaced, landmarks, landmark_of)
        self._examples: list[tuple[Trial, Example]] = []
        transforms = self._transforms.transforms()
        self.models = TrainedModels(
            self._calibrate(), landmarks, transforms, *_learn_tags(corpus, misplaced, transforms)
        )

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


def _learn_tags(corpus: Corpus, misplaced: Array, transforms: Transforms) -> tuple[TagPlaces, TagSources]:
    photos, text = corpus.geotags.take(np.flatnonzero(~misplaced)), transforms.text_classifier
    tags = [(*tags, name) if name else tags for tags, name in zip(photos.tags, photos.names, strict=True)]
    places = TagPlaces.learn(tags, photos.points, photos.users)
    learnt = {*places.rows, *(unpack_words(text.vocabulary) if text else ())}
    return places, TagSources.of(corpus.keys[~misplaced], tags, learnt)
