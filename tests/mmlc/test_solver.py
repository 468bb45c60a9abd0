"""Each update against the augmented Lagrangian of Eq. 13, written out here from the paper."""

import numpy as np
import pytest
from scipy import sparse

from geotag.mmlc.classifier import ClassifierTraining
from geotag.mmlc.solver import Solver, Tradeoffs
from geotag.mmlc.text import clean

D, N, V, C = 6, 20, 5, 3


def squared(matrix):
    return np.square(matrix).sum()


def lagrangian(s):
    t, X, Y, L = s.tradeoffs, s.X, s.Y.toarray(), s.L.toarray()
    visual, textual = s.M.T @ s.W, Y.T @ s.Wt
    sparsity = np.trace(s.W.T @ np.diag(s.D) @ s.W) + np.trace(s.Wt.T @ np.diag(s.Dt) @ s.Wt)
    fit = squared(visual - L) + t.eta * squared(textual - L) + t.beta * sparsity + t.delta * squared(visual - textual)
    constraints = zip((s.G1, s.G2, s.G3), (X - s.P @ X - s.E, s.M - s.P @ X, s.F - s.P), strict=True)
    penalty = sum((multiplier * gap).sum() + s.theta / 2 * squared(gap) for multiplier, gap in constraints)
    return np.linalg.norm(s.F, "nuc") + t.alpha * np.abs(s.E).sum() + t.gamma / 2 * fit + penalty


def random_state(seed):
    random = np.random.default_rng(seed)
    Y, L = sparse.csr_array(random.random((V, N)) < 0.4), sparse.csr_array(np.eye(C)[random.integers(0, C, N)])
    solver = Solver(random.normal(size=(D, N)), Y.astype(float), L, Tradeoffs(*random.uniform(0.3, 2, 5)))
    for name in ("M", "E", "P", "F", "W", "Wt", "G1", "G2", "G3"):
        setattr(solver, name, random.normal(size=getattr(solver, name).shape))
    solver.PX, solver.theta = solver.P @ solver.X, random.uniform(0.3, 2)
    solver.update_D()
    return solver, random


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("variable", ["W", "Wt", "M", "P", "F", "E"])
def test_no_step_away_from_an_update_lowers_the_lagrangian(variable, seed):
    solver, random = random_state(seed)
    before = lagrangian(solver)
    getattr(solver, f"update_{variable}")()
    best, least = getattr(solver, variable), lagrangian(solver)
    assert least < before
    one_entry = np.eye(best.size).reshape(-1, *best.shape)
    for direction in [best, *one_entry, *random.normal(size=(20, *best.shape))]:
        for step in (1e-4, -1e-4):
            setattr(solver, variable, best + step * direction)
            assert lagrangian(solver) >= least - 1e-10


@pytest.mark.parametrize("seed", range(4))
def test_d_minimises_the_half_quadratic_bound_of_each_rows_norm(seed):
    solver, _ = random_state(seed)
    for d, W in ((solver.D, solver.W), (solver.Dt, solver.Wt)):
        norms = np.linalg.norm(W, axis=1)
        # For every d, d·|w|² + 1/(4d) is at least |w|.
        assert d * norms**2 + 1 / (4 * d) == pytest.approx(norms)


def test_multipliers_climb_along_the_violations():
    solver, _ = random_state(0)
    theta, expected = solver.theta, solver.G2 + solver.theta * (solver.M - solver.P @ solver.X)
    solver.update_multipliers()
    assert np.allclose(solver.G2, expected)
    assert solver.theta > theta


def test_the_solver_meets_its_constraints_with_a_low_rank_p():
    random = np.random.default_rng(0)
    X = random.normal(size=(12, 3)) @ random.normal(size=(3, 90))
    labels = sparse.csr_array(np.eye(3)[X[:3].argmax(axis=0)])
    solver = Solver(X, labels.T, labels, Tradeoffs(alpha=1))
    assert solver.solve()
    assert np.allclose(X, solver.P @ X + solver.E, atol=2e-3)
    assert np.linalg.matrix_rank(solver.P, tol=0.01) == 3


def test_the_classifier_learns_with_and_without_tags_and_tags_count():
    random = np.random.default_rng(0)
    landmarks, centres = np.arange(120) % 4, random.normal(size=(4, 16))
    descriptors = (centres[landmarks] + random.normal(size=(120, 16)) * 0.5).astype(np.float32)
    trained = [
        ClassifierTraining(descriptors, clean(tags, landmarks).indicators, landmarks, Tradeoffs()).classifier(
            np.ones(120, bool)
        )
        for tags in ([[]] * 120, [[f"tower{'abcd'[landmark]}"] for landmark in landmarks])
    ]
    for classifier in trained:
        assert [classifier.scores(centre, np.arange(4)).argmax() for centre in centres] == [0, 1, 2, 3]
    assert not np.allclose(trained[0].weights, trained[1].weights, rtol=0.02)
