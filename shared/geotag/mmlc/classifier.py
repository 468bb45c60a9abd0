"""MMLC as it is used: descriptors or tags in, a score for each landmark out."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from geotag.arrays import Array, unit
from geotag.mmlc.labelling import MIN_PHOTOS
from geotag.mmlc.solver import Solver, Tradeoffs
from geotag.mmlc.text import CleanTags, pack_words, unpack_words

GRID = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)
_EVERY_NTH_IS_HELD_OUT = 5


@dataclass(frozen=True)
class Classifier:
    mean: Array
    weights: Array
    """(landmarks, d): WᵀP, with the standardisation folded in."""
    knows: Array
    """(landmarks,): whether it saw enough photos of each."""
    refinement: Array
    """(d, d): P, likewise, with each row weighted by ‖Wᵢ‖."""

    def scores(self, descriptor: Array, landmarks: Array) -> Array:
        """Eq. 25, for the landmarks asked about."""
        scores: Array = self.weights[landmarks] @ (descriptor - self.mean)
        return scores

    def refine(self, descriptors: Array) -> Array:
        """Vectors whose products are the visual similarity of Eq. 26."""
        return unit((descriptors - self.mean) @ self.refinement.T)


@dataclass(frozen=True)
class TextClassifier:
    """The text modality, W′, as it applies to single tags."""

    vocabulary: Array
    weights: Array
    """(vocabulary, landmarks)."""

    @cached_property
    def _rows(self) -> dict[str, int]:
        return unpack_words(self.vocabulary)

    def scores(self, keys: Iterable[str], landmarks: Array) -> Array:
        """W′ᵀy, for the landmarks asked about: near 1 where the tags name one, and 0 for those it does not know."""
        scores = self.weights[[self._rows[key] for key in keys if key in self._rows]].sum(axis=0, dtype=float)
        known = (landmarks >= 0) & (landmarks < len(scores))
        return np.where(known, scores[np.where(known, landmarks, 0)], 0)


class ClassifierTraining:
    """Photos of no landmark take part with an empty label, which teaches the classifier what to reject."""

    def __init__(self, descriptors: Array, texts: sparse.csr_array, landmarks: Array, tradeoffs: Tradeoffs) -> None:
        self._landmarks = landmarks
        self._mean, self._deviation = descriptors.mean(axis=0), descriptors.std(axis=0) + 1e-6
        labelled = np.flatnonzero(landmarks >= 0)
        self._count = int(landmarks.max()) + 1
        cells = np.ones(len(labelled)), (labelled, landmarks[labelled])
        labels = sparse.csr_array(cells, shape=(len(landmarks), self._count))
        standardised = np.ascontiguousarray(((descriptors - self._mean) / self._deviation).T)
        self.solver = Solver(standardised, texts.T, labels, tradeoffs)
        self.has_converged = self.solver.solve()

    def classifier(self, used: Array) -> Classifier:
        """W from the `used` photos alone, so that the others can test it. P, D and W′ stay as solved on all."""
        solver = self.solver
        W, P = solver.classifier(solver.PX[:, used], solver.Y[:, used], solver.L[used]), solver.P / self._deviation
        seen = np.bincount(self._landmarks[used & (self._landmarks >= 0)], minlength=self._count)
        refinement = np.linalg.norm(W, axis=1, keepdims=True) * P
        return Classifier(self._mean, (W.T @ P).astype(np.float32), seen >= MIN_PHOTOS, refinement.astype(np.float32))

    def text_classifier(self, tags: CleanTags) -> TextClassifier:
        """With sparse codes as features, a tag stands for the features that all its photos have: its own code."""
        photos_of = sparse.csr_array(tags.indicators.T)
        texts = sparse.csr_array(self.solver.Y.T)
        weights = self.solver.Wt
        if texts.shape != tags.indicators.shape or (texts != tags.indicators).nnz:
            codes = [texts[photos_of.indices[a:b]].min(axis=0).toarray().ravel() for a, b in pairwise(photos_of.indptr)]
            weights = np.array(codes) @ weights
        return TextClassifier(pack_words(tags.vocabulary), weights.astype(np.float16))


def grid_search(descriptors: Array, texts: sparse.csr_array, landmarks: Array, start: Tradeoffs) -> Tradeoffs:
    """The paper's grid, one trade-off at a time, by the squared error on a held-out fifth of the photos."""
    held = np.arange(len(landmarks)) % _EVERY_NTH_IS_HELD_OUT == 0

    def error(tradeoffs: Tradeoffs) -> float:
        try:
            training = ClassifierTraining(descriptors[~held], texts[~held], landmarks[~held], tradeoffs)
            classifier = training.classifier(np.ones((~held).sum(), bool))
        except np.linalg.LinAlgError:  # the grid's corners can make the problem singular
            return np.inf
        scores = (descriptors[held] - classifier.mean) @ classifier.weights.T
        return float(np.square(scores - (landmarks[held, None] == np.arange(scores.shape[1]))).sum())

    for name in ("beta", "gamma", "alpha", "delta", "eta"):
        start = min((replace(start, **{name: value}) for value in GRID), key=error)  # type: ignore[arg-type]
    return start
