"""MMLC as it is used: descriptors in, a score for each landmark out. Tags are needed only to train it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from geotag.arrays import Array
from geotag.mmlc.solver import Solver, Tradeoffs
from geotag.mmlc.tags import indicators


@dataclass(frozen=True)
class Classifier:
    mean: Array
    weights: Array
    """(landmarks, d): WᵀP, with the standardisation folded in."""
    knows: Array
    """(landmarks,): whether it saw enough photos of each."""

    def scores(self, descriptor: Array, landmarks: Array) -> Array:
        """Eq. 25, for the landmarks asked about."""
        scores: Array = self.weights[landmarks] @ (descriptor - self.mean)
        return scores


class ClassifierTraining:
    """Photos of no landmark take part with an empty label, which teaches the classifier what to reject."""

    def __init__(
        self, descriptors: Array, tags: Sequence[Sequence[str]], landmarks: Array, tradeoffs: Tradeoffs, fewest: int
    ) -> None:
        self._landmarks, self._fewest = landmarks, fewest
        self._mean, self._deviation = descriptors.mean(axis=0), descriptors.std(axis=0) + 1e-6
        labelled = np.flatnonzero(landmarks >= 0)
        self._count = int(landmarks.max()) + 1
        cells = np.ones(len(labelled)), (labelled, landmarks[labelled])
        labels = sparse.csr_array(cells, shape=(len(landmarks), self._count))
        standardised = np.ascontiguousarray(((descriptors - self._mean) / self._deviation).T)
        self.solver = Solver(standardised, indicators(tags, landmarks).T, labels, tradeoffs)
        self.solver.solve()

    def classifier(self, used: Array) -> Classifier:
        """W from the `used` photos alone, so that the others can test it. P, D and W′ stay as solved on all."""
        solver = self.solver
        W = solver.classifier(solver.PX[:, used], solver.Y[:, used], solver.L[used])
        seen = np.bincount(self._landmarks[used & (self._landmarks >= 0)], minlength=self._count)
        return Classifier(self._mean, (W.T @ solver.P / self._deviation).astype(np.float32), seen >= self._fewest)
