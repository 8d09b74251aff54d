"""Raw units beside tidy columns, millions of empty columns, and a method that SVMs lack."""

import tracemalloc
from contextlib import contextmanager

import cvxopt.solvers
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_iris

from sklearn_classic import CalibratedClassifierLOO, HardMarginSVM, SoftMarginSVM

pytestmark = pytest.mark.filterwarnings("error")

each_loss = pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
each_seed = pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))]
)


@contextmanager
def peak_below(n_bytes):
    tracemalloc.start()
    try:
        yield
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < n_bytes


def true_gaps(model, X, y):
    """The gap of each class against the rest, or of two classes, from public attributes.

    The multipliers sum to 0, so the dual is taken on centred columns, where it has more digits.
    """
    gaps, C, vectors = [], model.C_, sparse.csr_array(X)[model.support_]
    positives = model.classes_[-len(model.coef_) :]
    machines = zip(positives, model.coef_, model.intercept_, model.dual_coef_, strict=True)
    for positive, w, intercept, beta in machines:
        signs = np.where(y == positive, 1, -1)
        alpha, slacks = beta * signs[model.support_], np.maximum(0, 1 - signs * (X @ w + intercept))
        assert (alpha >= 0).all()
        assert abs(beta.sum()) <= 1e-12 * alpha.sum()
        dual_w, full = beta @ vectors, np.flatnonzero((vectors != 0).sum(axis=0) == len(beta))
        columns = vectors[:, full].toarray()
        dual_w[full] = beta @ (columns - columns.mean(axis=0))
        dual = alpha.sum() - dual_w @ dual_w / 2
        if model.loss == "hinge":
            assert (alpha <= C * (1 + 1e-12)).all()
        else:
            dual, slacks = dual - alpha @ alpha / (4 * C), slacks**2
        gaps.append(1 - dual / (w @ w / 2 + C * slacks.sum()))
    return np.array(gaps)


def assert_solved(model, X, y):
    assert model.converged_
    assert np.abs(true_gaps(model, X, y)).max() <= model.tol


def sparse_rows(rng, n_rows, n_columns, n_each):
    entries = np.arange(n_rows).repeat(n_each), rng.integers(0, n_columns, n_rows * n_each)
    entries = tuple(indices.astype(np.int32) for indices in entries)
    return sparse.csr_array((rng.random(n_rows * n_each), entries), (n_rows, n_columns))


@each_seed
@each_loss
@pytest.mark.parametrize("n_columns", [4000, 6000])
def test_sparse_columns_beside_an_income_and_a_unix_time_are_solved(n_columns, loss, seed):
    rng = np.random.default_rng(seed)
    words = sparse_rows(rng, 3000, n_columns, round(0.003 * n_columns))
    income, time = rng.lognormal(10.5, 0.7, 3000), rng.uniform(1.6e9, 1.7e9, 3000)
    scores = words @ rng.normal(size=n_columns) + income / 5e4 + time / 5e7 + rng.normal(size=3000)
    X, y = sparse.hstack([words, np.c_[income, time]], format="csr"), scores > np.median(scores)
    # The kernel matrix would take 72 MB, and the columns' Gram matrix 128 or more.
    with peak_below(60e6):
        model = SoftMarginSVM(C=1, loss=loss).fit(X, y)
    assert_solved(model, X, y)
    assert model.n_iter_.max() <= 50


@each_seed
@pytest.mark.parametrize("column", range(4))
def test_a_column_of_unix_times_costs_few_more_newton_steps(column, seed, monkeypatch):
    steps, coneqp = [], cvxopt.solvers.coneqp

    def counted(*arguments, kktsolver, **options):
        def factor(scaling):
            steps.append(1)
            return kktsolver(scaling)

        return coneqp(*arguments, kktsolver=factor, **options)

    monkeypatch.setattr(cvxopt.solvers, "coneqp", counted)
    X, y = load_iris(return_X_y=True)
    model = SoftMarginSVM(loss="squared_hinge", multi_class="ovr")
    # max_iter switches SMO off, so that cvxopt does all the work on the plain columns too.
    clone(model).set_params(max_iter=1000).fit(X, y)
    n_plain = len(steps)
    X[:, column] = np.random.default_rng(seed).integers(1.6e9, 1.7e9, len(X))
    assert_solved(model.fit(X, y), X, y)
    assert 0 < len(steps) - n_plain <= 3 * n_plain


@each_loss
@pytest.mark.parametrize("n_rows", [150, 900])
def test_empty_columns_change_no_answer_and_cost_little_beyond_coef(n_rows, loss):
    rng, width = np.random.default_rng(0), 2**22
    narrow = sparse_rows(rng, n_rows, 1000, 20)
    y = (narrow @ rng.normal(size=(1000, 3))).argmax(axis=1)
    hashed = np.sort(rng.choice(width, 1000, replace=False)).astype(np.int32)
    X = sparse.csr_array((narrow.data, hashed[narrow.indices], narrow.indptr), (n_rows, width))
    expected = SoftMarginSVM(loss=loss, multi_class="ovr").fit(narrow, y)
    # coef_ has three rows of this width, which leaves the solver less than one.
    with peak_below(4 * 8 * width):
        model = SoftMarginSVM(loss=loss, multi_class="ovr").fit(X, y)
    assert_solved(expected, narrow, y)
    assert model.converged_
    assert_allclose(model.coef_[:, hashed], expected.coef_, atol=1e-9)
    assert np.count_nonzero(model.coef_) == np.count_nonzero(model.coef_[:, hashed])
    assert_allclose(model.decision_function(X), expected.decision_function(narrow), atol=1e-9)


def test_a_coef_too_large_for_memory_is_refused_at_once_with_its_size():
    X, y = sparse_rows(np.random.default_rng(0), 3000, 2**24, 20), np.arange(3000) % 300
    with peak_below(10e6), pytest.raises(ValueError, match=r"coef_ for 300 classes.* (3[78]|40)"):
        SoftMarginSVM(multi_class="ovr").fit(X, y)


@pytest.mark.parametrize("is_fitted", [False, True])
@pytest.mark.parametrize("machine", [SoftMarginSVM, HardMarginSVM])
def test_asking_for_probabilities_names_the_calibrator(machine, is_fitted):
    X, y = load_iris(return_X_y=True)
    model = machine().fit(X, y == 0) if is_fitted else machine()
    assert not hasattr(model, "predict_proba")
    with pytest.raises(AttributeError, match="CalibratedClassifierLOO"):
        model.predict_proba(X)


def test_the_calibrator_gives_probabilities():
    X, y = load_iris(return_X_y=True)
    probabilities = CalibratedClassifierLOO(SoftMarginSVM()).fit(X, y).predict_proba(X)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert np.mean(probabilities.argmax(axis=1) == y) > 0.9
