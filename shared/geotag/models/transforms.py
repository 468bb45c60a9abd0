"""What is learnt from the index's descriptors. It is applied to the shortlist, never to what is stored."""

from dataclasses import dataclass

import numpy as np

from geotag.arrays import Array, groups, unit
from geotag.mmlc.classifier import Classifier, TextClassifier

# Below this many photos, a covariance is mostly noise.
MIN_TO_FIT = 40


@dataclass(frozen=True)
class Whitening:
    """Plays down what varies within a landmark: light, season and framing."""

    mean: Array
    matrix: Array

    @classmethod
    def fit(cls, descriptors: Array, landmarks: Array) -> "Whitening":
        mean = descriptors.mean(axis=0)
        residuals = descriptors - mean
        for rows in groups(landmarks):
            if len(rows) > 1:
                residuals[rows] -= residuals[rows].mean(axis=0)
        variances, axes = np.linalg.eigh(residuals.T @ residuals / len(residuals))
        # Shrunk halfway to the mean variance, or the weakest directions' noise would be blown up.
        return cls(mean, (axes / np.sqrt(variances.clip(min=0) + variances.mean() + 1e-9)).astype(np.float32))

    def __call__(self, descriptors: Array) -> Array:
        return unit((descriptors - self.mean) @ self.matrix)


@dataclass(frozen=True)
class Transforms:
    whitening: Whitening | None = None
    classifier: Classifier | None = None
    text_classifier: TextClassifier | None = None

    def whiten(self, descriptors: Array) -> Array:
        return self.whitening(descriptors) if self.whitening else descriptors

    def class_scores(self, descriptor: Array, landmarks: Array) -> Array:
        """MMLC's score for each reference's landmark, or 0 where it has none."""
        if self.classifier is None:
            return np.zeros(len(landmarks))
        classes = landmarks.clip(0, len(self.classifier.knows) - 1)
        known = (classes == landmarks) & self.classifier.knows[classes]
        return np.where(known, self.classifier.scores(descriptor, classes), 0)
