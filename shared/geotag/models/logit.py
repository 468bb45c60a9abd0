"""Choosing among alternatives by weighted evidence (a conditional logit), and learning the weights."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from geotag.arrays import Array

Evidence = Mapping[str, Array]
"""For each kind of evidence, one value an alternative."""
Weights = Mapping[str, float]
BIAS = "bias"
# The share of references taken to be filed in the wrong place, so that one of them cannot bend the fit.
_MISFILED = 0.005
# A weight keeps this share of its prior: what one index's own photos do not need, its queries still may.
_MIN_PRIOR_SHARE = 0.25


def probabilities(evidence: Evidence, weights: Weights, prior_odds: Array | float = 1.0) -> Array:
    """With a bias among the weights, "none of these" is an alternative too, and takes what is missing from 1."""
    scores = sum(weight * evidence[name] for name, weight in weights.items() if name != BIAS) + np.log(prior_odds)
    none = -weights[BIAS] if BIAS in weights else -np.inf
    return np.asarray(np.exp(scores - np.logaddexp(np.logaddexp.reduce(scores), none)))


@dataclass(frozen=True)
class Example:
    evidence: Evidence
    credit: Array
    """How right each alternative is, from 0 to 1. Where all are 0, "none of these" is right."""
    weight: float = 1.0

    def loss(self, weights: Weights) -> float:
        return float(self.loss_by_shift(weights, np.zeros(1))[0])

    def loss_by_shift(self, weights: Weights, shifts: Array) -> Array:
        """The loss with each of these added to the bias."""
        chances = probabilities(self.evidence, weights)
        some, none = np.exp(shifts), max(0, 1 - chances.sum())
        right = some * (chances @ self.credit) if self.credit.any() else none
        return np.asarray(-np.log(_MISFILED + right / (some * chances.sum() + none)))


def fit(examples: Sequence[Example], prior: Weights, strength: float, signed: Collection[str] = ()) -> dict[str, float]:
    """The likeliest weights, drawn towards `prior`. More evidence never counts against, unless it is `signed`.

    The pull is measured in each evidence's standard deviation.
    """
    from scipy.optimize import minimize

    names, widest = list(prior), max(len(example.credit) for example in examples)
    # The last alternative is "none of these": no evidence, and no bias.
    table = np.zeros((len(examples), widest + 1, len(names)))
    exists, credit = np.zeros(table.shape[:2], bool), np.zeros(table.shape[:2])
    for row, example in enumerate(examples):
        count = len(example.credit)
        table[row, :count] = np.transpose(
            [np.ones(count) if name == BIAS else example.evidence[name] for name in names]
        )
        exists[row, :count], credit[row, :count], credit[row, -1] = True, example.credit, not example.credit.any()
    spread = table[exists].std(axis=0)
    scale = np.where(spread > 1e-6, spread, 1)
    exists[:, -1] = BIAS in prior
    table /= scale
    importance = np.array([example.weight for example in examples])
    start = np.array(list(prior.values())) * scale
    pull = np.where(np.array(names) == BIAS, 0, strength)

    def objective(weights: Array) -> tuple[float, Array]:
        scores = np.where(exists, table @ weights, -np.inf)
        chances = np.exp(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True))
        right = (chances * credit).sum(axis=1, keepdims=True)
        slope = importance[:, None] * chances * (right - credit) / (right + _MISFILED)
        loss = -importance @ np.log(right[:, 0] + _MISFILED) + pull @ np.square(weights - start) / 2
        return float(loss), np.einsum("ea,eaf->f", slope, table) + pull * (weights - start)

    bounds = [
        (None if name in (BIAS, *signed) else _MIN_PRIOR_SHARE * at, None)
        for name, at in zip(names, start, strict=True)
    ]
    return dict(zip(names, (minimize(objective, start, jac=True, bounds=bounds).x / scale).tolist(), strict=True))
