"""The bridge to cvxopt, on three rows whose optimum is known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_classic.svm.dual.qp.interior_point import solve_qp
from sklearn_classic.svm.dual.qp.program import QP, Iterate

X, SIGNS = np.array([0.0, 2.0, 5.0]), np.array([-1.0, 1.0, 1.0])
OPTIMUM = np.array([-0.5, 0.5, 0])


class DenseSystem:
    """A `System` of plain matrices: H, U and Λ."""

    def __init__(self, H, U, penalty):
        self.H, self.U, self.Lambda = H, U, penalty
        self.hessian, self.dot, self.tdot, self.penalty = H.dot, U.dot, U.T.dot, penalty.dot

    def factor(self, barrier):
        matrix = np.block([[self.H + np.diag(barrier), self.U], [self.U.T, -self.Lambda]])
        return lambda *right: np.split(np.linalg.solve(matrix, np.hstack(right)), [len(barrier)])


def by_kernel():
    return DenseSystem(np.outer(X, X), np.ones((3, 1)), np.zeros((1, 1)))


def by_rows():
    return DenseSystem(np.zeros((3, 3)), np.column_stack([np.ones(3), X]), np.diag([0.0, 1.0]))


def problem_and_start(system, n_blocks=1):
    signs, width = np.tile(SIGNS, n_blocks), system.U.shape[1]
    box, mismatch = (signs.clip(max=0), signs.clip(0)), np.zeros((n_blocks, width // n_blocks))
    halves = np.full((2, len(signs)), 0.5)
    qp = QP(system, np.full(n_blocks, 3), -signs, *box, mismatch)
    return qp, Iterate(0 * signs, np.zeros(width), halves, 2 * halves)


def solved(qp, start, max_iter=100):
    return solve_qp(qp, start, abstol=1e-8, reltol=1e-8, max_iter=max_iter)


@pytest.mark.parametrize(("system", "model"), [(by_kernel, [-1]), (by_rows, [-1, 1])])
def test_it_reaches_a_known_optimum(system, model):
    end = solved(*problem_and_start(system())).iterate
    assert_allclose(end.step, OPTIMUM, atol=1e-6)
    assert_allclose(end.phi, model, atol=1e-6)
    assert (end.slacks < end.multipliers).tolist() == [[False, False, True], [False] * 3]
    w = end.step @ X
    primal = w**2 / 2 + np.maximum(0, 1 - SIGNS * (w * X + end.phi[0])).sum()
    assert SIGNS @ end.step - w**2 / 2 == pytest.approx(primal, rel=1e-6)


def test_it_can_be_stopped_and_resumed():
    qp, start = problem_and_start(by_kernel())
    stopped = solved(qp, start, max_iter=2)
    assert stopped.n_iter == 2
    assert np.abs(stopped.iterate.step - OPTIMUM).max() > 1e-6
    assert_allclose(solved(qp, stopped.iterate).iterate.step, OPTIMUM, atol=1e-6)


def test_each_block_gets_its_own_optimum():
    """Doubling the rows divides the multipliers by 4."""
    H, U = np.kron(np.diag([1, 4]), np.outer(X, X)), np.kron(np.eye(2), np.ones((3, 1)))
    end = solved(*problem_and_start(DenseSystem(H, U, np.zeros((2, 2))), 2)).iterate
    assert_allclose(end.step, np.r_[OPTIMUM, OPTIMUM / 4], atol=1e-6)
    assert_allclose(end.phi, [-1, -1], atol=1e-6)


def test_a_system_that_cannot_be_factored_leaves_the_start():
    class Singular(DenseSystem):
        def factor(self, barrier):
            raise np.linalg.LinAlgError

    qp, start = problem_and_start(Singular(np.outer(X, X), np.ones((3, 1)), np.zeros((1, 1))))
    end = solved(qp, start)
    assert end.n_iter == 0
    assert end.failure
    assert_array_equal(end.iterate.step, start.step)
