import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sklearn_classic.svm.problem import (
    best_intercept,
    certify,
    classification_problem,
    regression_problem,
    total_loss,
)
from sklearn_classic.svm.qp import solve_qp


class DenseOperators:
    def __init__(self, K):
        self.K = K

    def hessian(self, x):
        return self.K @ x

    def constraints(self, x):
        return x.sum(keepdims=True)

    def constraints_transposed(self, y):
        return np.full(len(self.K), y[0])

    def factor(self, barrier):
        ones = np.ones((len(barrier), 1))
        system = np.block([[self.K + np.diag(barrier), ones], [ones.T, 0]])
        return lambda x, y: np.split(np.linalg.solve(system, np.concatenate([x, y])), [-1])


def test_losses_are_the_hinge_and_the_tube():
    rng = np.random.default_rng(0)
    f, targets, costs = rng.normal(size=20), rng.normal(size=20), rng.integers(0, 3, 20) / 2
    signs = np.sign(targets)
    for problem, losses in [
        (classification_problem(signs, costs), 1 - signs * f),
        (regression_problem(targets, costs, 0.3), np.abs(targets - f) - 0.3),
    ]:
        assert costs[problem.rows].all()
        loss = total_loss(problem, f[problem.rows] + problem.linear)
        assert loss == pytest.approx(costs @ np.maximum(losses, 0))


@given(st.integers(0, 10**6))
def test_no_intercept_beats_the_best(seed):
    rng = np.random.default_rng(seed)
    problem = regression_problem(rng.normal(size=9), rng.integers(1, 4, 9) / 10, 0.2)
    values = rng.normal(size=9)[problem.rows]
    residuals = values + problem.linear
    least = min(total_loss(problem, residuals - kink) for kink in residuals)
    assert total_loss(problem, residuals + best_intercept(problem, values)) == pytest.approx(least)


def test_a_flat_loss_gives_the_middle_intercept():
    problem = classification_problem(np.array([-1, 1, 1, 1]), np.array([0.3, 0.1, 0.1, 0.1]))
    assert best_intercept(problem, np.array([0.0, 0.2, 0.3, 0.4])) == pytest.approx(-0.2)


def test_the_qp_solver_reaches_a_known_optimum_and_can_be_stopped():
    x = np.array([0.0, 2.0, 5.0])
    problem = classification_problem(np.array([-1, 1, 1]), np.ones(3))
    K = np.outer(x, x)
    arguments = DenseOperators(K), problem.linear, problem.lower, problem.upper, np.zeros(1)
    end = solve_qp(*arguments)
    np.testing.assert_allclose(end.x, [-0.5, 0.5, 0], atol=1e-6)
    np.testing.assert_allclose(end.y, [-1], atol=1e-6)
    assert (end.slacks < end.pulls).tolist() == [[False, False, True], [False] * 3]
    assert certify(problem, end.x, K @ end.x).gap < 1e-6

    stopped = solve_qp(*arguments, watch=lambda point: point.n_iter == 2)
    capped = solve_qp(*arguments, max_iter=2)
    for name in ["x", "y", "slacks", "pulls", "n_iter"]:
        np.testing.assert_allclose(getattr(stopped, name), getattr(capped, name))
    np.testing.assert_allclose(solve_qp(*arguments, start=stopped).x, end.x, atol=1e-6)
