"""Problems that chunking finishes are solved on a factor of K, to the same certified optimum."""

from itertools import combinations

import cvxopt.solvers
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.linalg import pinvh
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from sklearn_classic import SoftMarginSVM
from sklearn_classic.svm.dual import jobs, solve
from sklearn_classic.svm.dual.plan import Method
from sklearn_classic.svm.kernels.factored import Factor, FactoredStack

from . import twin

pytestmark = pytest.mark.filterwarnings("error")
MODELS = {
    "linear": SoftMarginSVM(),
    "linear landmarks": SoftMarginSVM(n_landmarks=6),
    "rbf landmarks": SoftMarginSVM(kernel="rbf", n_landmarks=40),
    "poly landmarks": SoftMarginSVM(kernel="poly", degree=2, coef0=1, n_landmarks=40),
}
each_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


@pytest.fixture
def methods(monkeypatch):
    """The method of each problem that is solved."""
    seen = []
    backend = solve._backend

    def spy(stack, own_jobs, *others):
        seen.extend(job.plan.method for job in own_jobs)
        return backend(stack, own_jobs, *others)

    monkeypatch.setattr(solve, "_backend", spy)
    return seen


def clusters(sizes=(400, 300, 350, 200, 60)):
    """Classes that overlap a little, in shuffled rows."""
    rng = np.random.default_rng(0)
    y = rng.permutation(np.arange(len(sizes)).repeat(sizes))
    return 1.3 * rng.normal(size=(len(sizes), 8))[y] + rng.normal(size=(len(y), 8)), y


def true_gaps(model, X, y, weights):
    """Each pair's gap under Nyström's kernel, from public attributes."""
    among = twin.kernel_matrix(model, model.landmarks_, model.landmarks_)
    against = twin.kernel_matrix(model, X[model.support_], model.landmarks_)
    owners = y[model.support_]
    scores = model.pair_scores(X)
    gaps = []
    for pair, (first, second) in enumerate(combinations(model.classes_, 2)):
        beta = (owners == first) * model.dual_coef_[second - 1]
        beta += (owners == second) * model.dual_coef_[first]
        assert abs(beta.sum()) <= 1e-11 * np.abs(beta).sum()
        assert (beta * np.where(owners == first, 1, -1) >= 0).all()
        assert (np.abs(beta) <= model.C_ * weights[model.support_] * (1 + 1e-12)).all()
        signs = 1.0 * (y == first) - (y == second)
        losses = np.abs(signs) * np.maximum(1 - signs * scores[:, pair], 0)
        coef = model.landmark_coef_[pair]
        primal = coef @ among @ coef / 2 + model.C_ * weights @ losses
        dual = np.abs(beta).sum() - (beta @ against) @ pinvh(among) @ (beta @ against) / 2
        gaps.append(1 - dual / primal)
    return np.array(gaps)


@pytest.mark.parametrize("contain", [np.asarray, sparse.csr_array])
def test_a_product_through_the_factor_is_that_with_the_kernel_matrix(contain):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 5)) + 3
    rows = rng.permutation(900)[:700]
    table = np.array([rows[:200], rows[500:], rows[100:300], rng.choice(rows, 200)])
    beta = rng.normal(size=table.shape)
    beta -= beta.mean(axis=1, keepdims=True)
    beta[2] = 0
    kernels = FactoredStack(Factor.of_rows(contain(X), rows), table, map, 2**20)
    coef, shifts = kernels.coefficients(beta)
    values = kernels.times(beta, np.float64)
    for problem, own in enumerate(table):
        assert_allclose(coef[problem], beta[problem] @ X[own], atol=1e-10)
        expected = X[own] @ X[own].T @ beta[problem] + shifts[problem]
        assert_allclose(values[problem], expected, atol=1e-9)


@each_model
@pytest.mark.parametrize("C", [0.03, 10])
def test_the_gaps_are_true(model, C, methods):
    X, y = clusters()
    # Fifty rows are repeated, and a few of those under another label.
    X[:50] = X[50:100]
    y[5:50] = y[55:100]
    weights = np.random.default_rng(0).integers(0, 4, len(y)) / 4
    model = clone(model).set_params(C=C).fit(X, y, weights)
    gaps = (true_gaps if model.n_landmarks else twin.gaps)(model, X, y, weights)
    assert Method.FACTORED in methods
    assert np.abs(gaps).max() <= model.tol
    assert_allclose(model.duality_gap_, gaps, atol=1e-8)


@each_model
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("contain", [np.asarray, sparse.csr_array, np.float32])
def test_the_model_is_that_of_the_normal_equations(model, loss, contain, methods, monkeypatch):
    X, y = clusters()
    X = contain(X + 1)
    found = clone(model).set_params(loss=loss).fit(X, y)
    assert Method.FACTORED in methods
    monkeypatch.setattr(jobs, "choose_chunking", lambda sizes, plan: None)
    expected = clone(found).fit(X, y)
    assert_allclose(found.pair_scores(X), expected.pair_scores(X), atol=1e-6)
    assert_allclose(found.margin_, expected.margin_, rtol=1e-6)


def test_columns_far_from_zero_keep_their_digits(methods):
    X, y = clusters()
    far, near = (SoftMarginSVM().fit(X + offset, y) for offset in (1e7, 0))
    assert Method.FACTORED in methods
    assert_allclose(far.pair_scores(X + 1e7), near.pair_scores(X), atol=1e-4)


def test_a_noisy_pair_goes_to_the_normal_equations_and_the_others_do_not(methods):
    X, y = clusters([600, 100, 100, 100])
    y[np.flatnonzero(y == 0)[::2]] = 4
    model = SoftMarginSVM(C=30).fit(X, y)
    assert set(methods) == {Method.FACTORED, Method.LOW_RANK}
    assert np.abs(twin.gaps(model, X, y)).max() <= model.tol


def test_a_class_that_lies_on_the_margin_is_not_made_one_working_set(methods):
    X = np.random.default_rng(0).normal(size=(1800, 3))
    with pytest.warns(UserWarning, match="learned nothing"):
        SoftMarginSVM(C=0.01, multi_class="ovr").fit(X, np.arange(1800) % 20)
    assert set(methods) == {Method.LOW_RANK}


def test_a_pair_of_small_classes_is_solved_beside_a_pair_that_newton_screens():
    X, y = clusters([1500, 1500, 50, 50])
    model = SoftMarginSVM().fit(X, y)
    assert np.abs(twin.gaps(model, X, y)).max() <= model.tol


def test_chunking_does_not_end_a_fit(methods, monkeypatch):
    def idle(*arguments, initvals, **options):
        calls.append(initvals)
        return {**initvals, "status": "optimal", "iterations": 5}

    calls = []
    monkeypatch.setattr(cvxopt.solvers, "coneqp", idle)
    with pytest.warns(ConvergenceWarning):
        clone(MODELS["rbf landmarks"]).fit(*clusters())
    assert set(methods) == {Method.FACTORED}
    assert calls
