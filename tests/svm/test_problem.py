"""The dual problems, their losses and intercepts, and the certificate."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq

from sklearn_classic.svm.dual.certificate import certify, kernel_point, relative_gap
from sklearn_classic.svm.dual.losses import best_intercept, total_loss
from sklearn_classic.svm.dual.problem import Problems, classification_problems, regression_problem
from sklearn_classic.svm.dual.stack import stack_of


def stacked(*problems):
    return stack_of(Problems.joined(problems), np.arange(len(problems)))[0]


def two_classes(signs, costs, loss="hinge"):
    rows = np.flatnonzero(costs)
    signs, costs = np.array(signs, dtype=float)[rows], np.array(costs, dtype=float)[rows]
    return classification_problems(np.array([len(rows)]), rows, signs, costs, loss)


def certificate_on_three_rows(beta):
    x = np.array([0.0, 2.0, 5.0])
    point = kernel_point(np.array([beta]), (beta @ x) * x[None])
    return certify(stacked(two_classes([-1, 1, 1], np.ones(3))), point)


def test_losses_are_the_hinge_and_the_tube():
    rng = np.random.default_rng(0)
    f, targets, costs = rng.normal(size=20), rng.normal(size=20), rng.integers(0, 3, 20) / 2
    signs = np.sign(targets)
    for problem, losses in [
        (two_classes(signs, costs), 1 - signs * f),
        (regression_problem(targets, costs, 0.3), np.abs(targets - f) - 0.3),
        (regression_problem(targets, costs, 0.0), np.abs(targets - f)),
    ]:
        assert costs[problem.rows].all()
        stack = stacked(problem)
        (loss,) = total_loss(stack, f[stack.rows] + stack.linear)
        assert loss == pytest.approx(costs @ np.maximum(losses, 0))


@pytest.mark.parametrize("epsilon", [0.0, 0.2])
@given(st.integers(0, 10**6))
def test_no_intercept_beats_the_best(epsilon, seed):
    rng = np.random.default_rng(seed)
    stack = stacked(regression_problem(rng.normal(size=9), rng.integers(1, 4, 9) / 10, epsilon))
    residuals = rng.normal(size=9)[stack.rows] + stack.linear
    least = min(total_loss(stack, residuals - kink) for kink in residuals[0])
    assert total_loss(stack, residuals + best_intercept(stack, residuals)) == pytest.approx(least)


def test_a_flat_loss_gives_the_middle_intercept():
    stack = stacked(two_classes([-1, 1, 1, 1], [0.3, 0.1, 0.1, 0.1]))
    residuals = stack.linear + np.array([0.0, 0.2, 0.3, 0.4])
    assert best_intercept(stack, residuals) == pytest.approx([-0.2])


@given(st.integers(0, 10**6))
def test_no_intercept_beats_the_best_under_the_squared_hinge(seed):
    rng = np.random.default_rng(seed)
    signs, costs, values = np.resize([1, -1], 9), np.exp(3 * rng.normal(size=9)), rng.normal(size=9)
    stack = stacked(two_classes(signs, costs, "squared_hinge"))
    scores = values + best_intercept(stack, values + stack.linear)
    hinges = np.maximum(0, 1 - signs * scores)
    assert total_loss(stack, scores + stack.linear) == pytest.approx([costs @ hinges**2])
    assert costs @ (signs * hinges) == pytest.approx(0, abs=1e-9 * costs.sum())


@given(st.integers(0, 10**6), st.sampled_from([1e-8, 1, 1e12]), st.sampled_from([0, 1e6]))
def test_the_squared_hinges_intercept_is_the_root_of_its_slope(seed, C, offset):
    rng = np.random.default_rng(seed)
    signs = np.where(np.arange(300) < 10, 1, -1)
    costs = C * np.exp(3 * rng.normal(size=300))
    values = offset + rng.normal(size=300)
    stack = stacked(two_classes(signs, costs, "squared_hinge"))

    def slope(intercept):
        return -costs @ (signs * np.maximum(0, 1 - signs * (values + intercept)))

    root = brentq(slope, -offset - 10, -offset + 10)
    assert best_intercept(stack, values + stack.linear) == pytest.approx([root], abs=1e-7)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@given(st.integers(0, 10**6))
def test_padding_changes_no_loss(loss, seed):
    rng = np.random.default_rng(seed)
    problems = [two_classes(np.resize([1, -1], n), rng.uniform(1, 3, n), loss) for n in (4, 9)]
    values, losses = rng.normal(size=9), []
    for stack in stacked(problems[0]), stacked(*problems):
        residuals = values[stack.rows] + stack.linear
        losses.append(total_loss(stack, residuals + best_intercept(stack, residuals)[:, None])[0])
    assert losses[1] == pytest.approx(losses[0])


def test_the_optimum_has_no_gap():
    found = certificate_on_three_rows([-0.5, 0.5, 0])
    assert (found.primal[0], found.dual[0], found.intercept[0]) == pytest.approx((0.5, 0.5, -1))
    assert found.gap[0] == pytest.approx(0)


@pytest.mark.parametrize("beta", [[-0.5, 0.5, 1e-6], [-1.5, 1.5, 0], [-0.4, 0.5, -0.1]])
def test_infeasible_multipliers_have_no_finite_gap(beta):
    assert certificate_on_three_rows(beta).gap[0] == np.inf


def test_a_dual_above_the_primal_is_no_proof():
    assert relative_gap(np.array([1.0]), np.array([1.02])) == pytest.approx([0.02])
