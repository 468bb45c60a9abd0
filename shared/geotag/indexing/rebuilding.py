"""Making an index's features again under another model. The old version serves, and may change, until the switch."""

from dataclasses import replace
from functools import partial
from typing import Any

from geotag.errors import SetupError
from geotag.index.state import IndexState
from geotag.index.writer import IndexWriter
from geotag.indexing.copies import Progress, SegmentCopies, copying, no_progress
from geotag.locating.presets import preset_of
from geotag.locating.presets.base import AnyExtractor
from geotag.locating.renditions import decode_rendition, features_of_rendition
from geotag.models.trained import TrainedModels
from geotag.records import FeatureModel, Features
from geotag.training.options import TrainingOptions
from geotag.training.run import TrainingRun, load_corpus, review_scenes


def rebuild_index(
    writer: IndexWriter,
    extractor: AnyExtractor,
    threads: int,
    options: TrainingOptions,
    progress: Progress = no_progress,
) -> IndexState:
    store = writer.store
    if store.require_latest().model.identity == extractor.model.identity:
        raise SetupError("same_model", f"the index already uses {extractor.model.name}; name another with --model")

    review_scenes(writer, options.landmark_users)

    def remake(row: Any, model: FeatureModel, stored: Features) -> Features:
        rendition = store.read_rendition(row)
        if model.witness and model.witness == extractor.model.witness:
            return replace(extractor.extract(decode_rendition(rendition)), witness=stored.witness)
        return features_of_rendition(extractor, rendition)

    with copying(store, extractor.model, remake, threads, progress) as copies:
        return writer.writing(partial(_train_and_switch, writer, copies, options))


def _train_and_switch(
    writer: IndexWriter, copies: SegmentCopies, options: TrainingOptions, begun: IndexState
) -> IndexState:
    store = writer.store
    copies.start()
    staged = store.with_latest(copies.catch_up)
    corpus, untrained = load_corpus(store, staged), TrainedModels(preset_of(staged.model).default_calibration)
    models = TrainingRun(corpus, options).models if corpus else untrained
    training = store.write_training(models.dumps(), staged.version)

    def switch(draft: IndexState) -> bool:
        draft.garbage += [earlier.path for earlier in draft.trainings]
        draft.garbage += preset_of(draft.model).extractor_files(draft.model)
        copies.switch(draft)
        draft.trainings = [training]
        return True

    return writer.commit(switch, [training.path], begun)
