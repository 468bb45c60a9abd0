"""Algorithm 1: the low-rank refinement P and the classifiers W and W′, by augmented Lagrange multipliers.

Names and shapes are the paper's: X, M, E, G1 and G2 are (d, n); Y is (v, n), sparse; L is (n, c), sparse;
P, F and G3 are (d, d); W is (d, c); W′, here `Wt`, is (v, c). No (n, c) matrix is ever dense.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from geotag.arrays import Array

_EPSILON = 1e-8
# The paper starts at 1e-6, but its first hundred rounds barely move P.
_THETA_START = 1e-4
# The paper's 1.1 reaches the same solution in twice the rounds.
_THETA_GROWTH = 1.2
_THETA_MAX = 1e10
_TOLERANCE = 1e-3
_MAX_ROUNDS = 300
_REWEIGHTING_ROUNDS = 30


@dataclass(frozen=True)
class Tradeoffs:
    alpha: float = 0.01
    beta: float = 10.0
    gamma: float = 1.0
    delta: float = 0.1
    eta: float = 1.0
    refine: bool = True
    """Without it, P stays the identity: the paper's ablation."""


class Solver:
    """Each `update_` method minimises the Lagrangian (Eq. 13) over one variable, with the others fixed."""

    def __init__(self, X: Array, Y: sparse.sparray, L: sparse.sparray, tradeoffs: Tradeoffs) -> None:
        self.X, self.Y, self.L, self.tradeoffs = X, Y.astype(X.dtype), L.astype(X.dtype), tradeoffs
        d = len(X)
        self.identity = np.eye(d)
        self.M, self.E, self.G1, self.G2 = X.copy(), np.zeros_like(X), np.zeros_like(X), np.zeros_like(X)
        self.P, self.F, self.G3 = np.eye(d), np.eye(d), np.zeros((d, d))
        self.PX = X.copy()
        self.W, self.Wt = np.zeros((d, L.shape[1])), np.zeros((Y.shape[0], L.shape[1]))
        self.D, self.Dt = np.ones(d), np.ones(Y.shape[0])
        self.theta = _THETA_START
        self.rounds = 0
        self._YYt, self._YL = (Y @ Y.T).toarray().astype(float), (Y @ L).toarray().astype(float)
        self._P_inverse = np.linalg.inv(2 * (X @ X.T).astype(float) + self.identity)

    def solve(self) -> bool:
        """Run until the constraints hold. Says whether they do."""
        while self.rounds < _MAX_ROUNDS:
            self.rounds += 1
            self.update_W()
            self.update_Wt()
            self.update_D()
            if not self.tradeoffs.refine:
                if self.rounds == _REWEIGHTING_ROUNDS:
                    return True
                continue
            self.update_M()
            self.update_P()
            self.update_F()
            self.update_E()
            if self.update_multipliers() < _TOLERANCE:
                return True
        return False

    def update_D(self) -> None:
        """Eq. 11, with d′ taken from W′."""
        self.D, self.Dt = (0.5 / np.sqrt(np.square(W).sum(axis=1) + _EPSILON) for W in (self.W, self.Wt))

    def update_W(self) -> None:
        self.W = self.classifier(self.M, self.Y, self.L)

    def classifier(self, M: Array, Y: sparse.sparray, L: sparse.sparray) -> Array:
        """Eq. 15, for these photos."""
        beta, delta = self.tradeoffs.beta, self.tradeoffs.delta
        return _solve((1 + delta) * (M @ M.T) + beta * np.diag(self.D), M @ L + delta * (M @ Y.T) @ self.Wt)

    def update_Wt(self) -> None:
        """Eq. 16."""
        beta, delta, eta = self.tradeoffs.beta, self.tradeoffs.delta, self.tradeoffs.eta
        if len(self.Wt):
            targets = eta * self._YL + delta * (self.Y @ self.M.T) @ self.W
            self.Wt = _solve((eta + delta) * self._YYt + beta * np.diag(self.Dt), targets)

    def update_M(self) -> None:
        """Eq. 18, with the inverse applied to the small factors first."""
        gamma, delta, W = self.tradeoffs.gamma, self.tradeoffs.delta, self.W
        inverse = np.linalg.inv(gamma * (1 + delta) * W @ W.T + self.theta * self.identity)
        pull = gamma * inverse @ W
        self.M = self._like_X(inverse) @ (self.theta * self.PX - self.G2)
        self.M += self._like_X(pull) @ self.L.T + self._like_X(delta * pull @ self.Wt.T) @ self.Y

    def update_P(self) -> None:
        """Eq. 20, with 2θXXᵀ for the printed θXXᵀ: both constraints hold PX."""
        Gamma = self.X + self.M - self.E + (self.G1 + self.G2) / self.theta
        self.P = (Gamma @ self.X.T + self.F + self.G3 / self.theta) @ self._P_inverse
        self.PX = self._like_X(self.P) @ self.X

    def update_F(self) -> None:
        """Eq. 22 and 23, with the threshold 1/θ and a floor at 0."""
        U, singular, Vt = np.linalg.svd(self.P - self.G3 / self.theta)
        self.F = (U * np.maximum(singular - 1 / self.theta, 0)) @ Vt

    def update_E(self) -> None:
        """Eq. 24, by soft thresholding."""
        target, threshold = self.X - self.PX + self.G1 / self.theta, self.tradeoffs.alpha / self.theta
        self.E = target - target.clip(-threshold, threshold)

    def update_multipliers(self) -> float:
        """Steps 11 and 12. Gives the largest violation of a constraint."""
        violations = self.X - self.PX - self.E, self.M - self.PX, self.F - self.P
        for multiplier, violation in zip((self.G1, self.G2, self.G3), violations, strict=True):
            multiplier += self.theta * violation
        self.theta = min(_THETA_GROWTH * self.theta, _THETA_MAX)
        return float(max(max(violation.max(), -violation.min()) for violation in violations))

    def _like_X(self, matrix: Array) -> Array:
        """Small matrices are kept in float64. Products with the large ones run in X's precision."""
        return matrix.astype(self.X.dtype)


def _solve(positive_definite: Array, targets: Array) -> Array:
    solution: Array = linalg.cho_solve(linalg.cho_factor(positive_definite), targets)
    return solution
