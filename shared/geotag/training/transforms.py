"""Fitting the whitening and MMLC to an index's descriptors."""

import logging
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from geotag.arrays import Array
from geotag.mmlc.classifier import ClassifierTraining, grid_search
from geotag.mmlc.solver import Tradeoffs
from geotag.mmlc.text import clean, geographical_codes
from geotag.models.transforms import MIN_TO_FIT, Transforms, Whitening
from geotag.parallel import available_cores
from geotag.training.corpus import Corpus
from geotag.training.options import TrainingOptions

logger = logging.getLogger(__name__)

# The classifier is dense, with a row for each landmark.
_MAX_CLASSES = 5000
# Below this many photos, BLAS's threads cost more than they save.
_WORTH_THREADS = 20_000


class TransformsTraining:
    """MMLC is solved once, on the `eligible` photos. Transforms can then be had from any part of them."""

    def __init__(self, corpus: Corpus, eligible: Array, landmark_of: Array, options: TrainingOptions) -> None:
        self._photos = np.flatnonzero(eligible)
        self._descriptors, self._landmark_of = corpus.descriptors[eligible], landmark_of[eligible]
        self._can_fit = bool(corpus.descriptors.shape[1]) and len(self._photos) >= MIN_TO_FIT
        self._mmlc = self._solve(corpus, options) if self._can_fit else None

    def transforms(self, used: Array | None = None) -> Transforms:
        """`used` masks the corpus's photos. By default all are."""
        text = self._mmlc.text_classifier(self._tags) if self._mmlc and used is None and self._tags.vocabulary else None
        used = np.ones(len(self._photos), bool) if used is None else used[self._photos]
        if not self._can_fit or used.sum() < MIN_TO_FIT // 2:
            return Transforms()
        whitening = Whitening.fit(self._descriptors[used], self._landmark_of[used])
        return Transforms(whitening, self._mmlc.classifier(used) if self._mmlc else None, text)

    def _solve(self, corpus: Corpus, options: TrainingOptions) -> ClassifierTraining | None:
        # Clusters come densest first, and the classifier takes the first so many.
        classes = np.where(self._landmark_of < _MAX_CLASSES, self._landmark_of, -1)
        if classes.max() < 1:
            return None
        self._tags = tags = clean(
            [corpus.geotags.tags[photo] if options.text != "none" else () for photo in self._photos.tolist()], classes
        )
        texts = tags.indicators
        if options.text == "codes" and tags.vocabulary:
            from geotag.features.words import word_vectors

            vectors = word_vectors(options.word_model, tags.spellings)
            texts = geographical_codes(tags, vectors, corpus.geotags.points[self._photos])
        tradeoffs = Tradeoffs(refine=options.refinement)
        with threadpool_limits(available_cores() if len(classes) >= _WORTH_THREADS else 1, "blas"):
            if options.grid:
                tradeoffs = grid_search(self._descriptors, texts, classes, tradeoffs)
                logger.info("the grid search chose %s", tradeoffs)
            training = ClassifierTraining(self._descriptors, texts, classes, tradeoffs)
            if not training.has_converged:
                logger.warning("MMLC's refinement did not converge, so its classifier is trained without it")
                training = ClassifierTraining(self._descriptors, texts, classes, replace(tradeoffs, refine=False))
            return training
