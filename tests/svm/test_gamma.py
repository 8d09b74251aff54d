"""The default gamma, and a gamma for each column."""

import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.preprocessing import normalize, scale

from sklearn_classic import (
    FastGridSearchCV,
    HardMarginSVM,
    SoftMarginSVM,
    SoftMarginSVMCV,
    SVMOutlierDetector,
    SVMRegressor,
)
from sklearn_classic.svm.search.kernel_matrices import FoldKernels

from ..catalogue import outputs
from ..model_selection import twin as searches
from . import twin

pytestmark = pytest.mark.filterwarnings("error")

RBF = SoftMarginSVM(kernel="rbf")
each_svm = pytest.mark.parametrize(
    "svm",
    [
        RBF,
        SoftMarginSVM(kernel="rbf", n_landmarks=15),
        HardMarginSVM(kernel="rbf"),
        SVMRegressor(kernel="rbf"),
        SVMOutlierDetector(),
        SoftMarginSVMCV([0.01], cv=2, kernel="rbf"),
    ],
    ids=repr,
)


@pytest.mark.parametrize(
    "X",
    [
        pytest.param(scale(load_wine().data), id="standardised"),
        pytest.param(load_digits().data[:200], id="pixels"),
        pytest.param(normalize(sparse.random(200, 300, 0.03, random_state=0)), id="text"),
    ],
)
def test_on_columns_that_share_a_scale_the_default_is_scale(X):
    y = np.arange(X.shape[0]) % 2
    model = clone(RBF).fit(X, y)
    assert isinstance(model.gamma_, float)
    assert model.gamma_ == pytest.approx(clone(RBF).set_params(gamma="scale").fit(X, y).gamma_)


def test_the_polynomial_kernel_takes_none_as_scale():
    X, y = twin.blobs(30)
    X = X * [100, 1, 1]
    assert SoftMarginSVM(kernel="poly").fit(X, y).gamma_ == pytest.approx(1 / (3 * X.var()))


@each_svm
def test_a_raw_table_gives_the_model_of_the_standardised_one(svm):
    X, y = twin.raw_blobs(40, n_classes=3)
    standardised = (X - X.mean(axis=0)) / X.std(axis=0)
    model, expected = clone(svm).fit(X, y), clone(svm).fit(standardised, y)
    assert_allclose(model.gamma_, expected.gamma_ / X.var(axis=0))
    assert_allclose(outputs(model, X), outputs(expected, standardised), atol=1e-6)
    if svm.n_landmarks is None:
        assert_array_equal(model.support_vectors_, X[model.support_])


@pytest.mark.parametrize("value", [0, 0.1, 2024, 1e18])
def test_a_constant_column_changes_nothing(value):
    X, y = twin.raw_blobs(40)
    wider = np.column_stack([X, np.full(40, value)])
    model = clone(RBF).fit(wider, y)
    wider[:, -1] += 5
    assert_allclose(model.decision_function(wider), outputs(clone(RBF).fit(X, y), X), atol=1e-9)


@given(st.integers(0, 10**6))
def test_the_default_counts_a_weight_as_repeats(seed):
    X, y = twin.raw_blobs(40, seed=seed, wild=True)
    counts = np.random.default_rng(seed).integers(0, 3, 40)
    repeated = clone(RBF).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(clone(RBF).fit(X, y, counts).gamma_, repeated.gamma_, rtol=1e-9)


def test_a_wild_value_among_standardised_columns_leaves_one_gamma():
    X, y = twin.blobs(100)
    expected = clone(RBF).fit(X, y).gamma_
    X[0, 2] = 9999999999
    assert clone(RBF).fit(X, y).gamma_ == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("wild", [False, True])
@pytest.mark.parametrize("n_empty", [0, 2100])
@pytest.mark.parametrize("contain", [np.asarray, sparse.csr_array])
def test_times_and_wild_values_keep_their_digits_in_any_containers(wild, n_empty, contain):
    X, y = twin.raw_blobs(60, wild=wild)
    queries = twin.raw_blobs(30, seed=1, wild=True)[0]
    X, queries = (np.pad(rows, [(0, 0), (0, n_empty)]) for rows in (X, queries))
    model = clone(RBF).fit(contain(X), y)
    assert_allclose(model.gamma_[:3], 1 / (3 * X[X[:, 2] < 1e9, :3].var(axis=0)), rtol=0.1)
    assert abs(twin.gaps(model, X, y)) < 1e-9
    K = twin.kernel_matrix(model, queries, X[model.support_])
    for rows in (queries, sparse.csr_array(queries)):
        assert_allclose(model.decision_function(rows), K @ model.dual_coef_[0] + model.intercept_)


@pytest.mark.parametrize("n_landmarks", [None, 50])
def test_a_narrow_kernel_scores_the_same_in_any_pair_of_containers(n_landmarks):
    warnings.filterwarnings("ignore", ".*learned nothing")  # At this gamma, that is true.
    X, y = load_breast_cancer(return_X_y=True)
    model = SoftMarginSVM(kernel="rbf", gamma=0.1, n_landmarks=n_landmarks)
    expected = model.fit(X, y).decision_function(X + 0.01)
    for fitted, queried in product([np.asarray, sparse.csr_array], repeat=2):
        scores = model.fit(fitted(X), y).decision_function(queried(X + 0.01))
        assert_allclose(scores, expected, atol=1e-6)


def test_a_far_column_may_be_empty_in_a_whole_block_of_rows():
    X, y = twin.blobs(600)
    X[:, 2] = 0
    X[0, 2] = 9999999999
    model = SoftMarginSVM(kernel="rbf", gamma=0.5).fit(sparse.csr_array(X), y)
    assert model.duality_gap_ == pytest.approx(twin.gaps(model, X, y), abs=1e-9)


@pytest.mark.parametrize("wild", [False, True])
def test_a_large_fit_of_a_raw_table_has_a_true_gap(wild):
    X, y = twin.raw_blobs(3200, wild=wild)
    model = clone(RBF).fit(X, y)
    assert model.duality_gap_ == pytest.approx(twin.gaps(model, X, y), abs=1e-9)
    assert model.converged_


@pytest.mark.slow
def test_landmarks_on_dask_give_the_model_in_memory():
    X, y = twin.raw_blobs(200, wild=True)
    lazy = pytest.importorskip("dask.array").from_array(X, (80, 3))
    model = SoftMarginSVM(kernel="rbf", n_landmarks=X[:15])
    expected = clone(model).fit(X, y).decision_function(X)
    assert_allclose(model.fit(lazy, y).decision_function(lazy).compute(), expected, atol=1e-6)


@pytest.mark.slow
def test_jobs_share_the_gamma_of_each_column():
    X, y = twin.raw_blobs(60, n_classes=3)
    model = SoftMarginSVM(kernel="rbf", n_jobs=2).fit(X, y)
    assert_allclose(model.decision_function(X), outputs(clone(RBF).fit(X, y), X), atol=1e-9)


@pytest.mark.parametrize("contain", [list, tuple, np.array, pd.Series])
def test_a_given_array_weighs_each_column(contain):
    X, y = twin.blobs(40)
    model = SoftMarginSVM(kernel="rbf", gamma=contain([4, 0.25, 0])).fit(X, y)
    scaled = X[:, :2] * [2, 0.5]
    expected = SoftMarginSVM(kernel="rbf", gamma=1).fit(scaled, y).decision_function(scaled)
    assert_array_equal(model.gamma_, [4, 0.25, 0])
    assert_allclose(model.decision_function(X), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("kernel", "gamma", "message"),
    [
        ("rbf", [1, 2], "gamma has 2 values, and X has 3 columns"),
        ("rbf", [1, -1, 1], ">= 0 for each column"),
        ("rbf", [1, np.nan, 1], "finite number >= 0 for each column"),
        ("rbf", [0, 0, 0], "not all of them 0"),
        ("rbf", np.ones((3, 1)), "gamma must be"),
        ("rbf", pd.DataFrame(np.ones((3, 3))), "gamma must be"),
        ("poly", [1, 1, 1], "needs kernel='rbf'"),
    ],
)
def test_a_bad_array_is_refused(kernel, gamma, message):
    with pytest.raises(ValueError, match=message):
        SoftMarginSVM(kernel=kernel, gamma=gamma).fit(*twin.blobs(20))


def test_an_array_under_the_linear_kernel_is_reported_as_idle():
    with pytest.warns(UserWarning, match="gamma=.* has no effect under kernel='linear'"):
        SoftMarginSVM(gamma=np.ones(3)).fit(*twin.blobs(20))


@pytest.mark.parametrize("contain", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("wild", [False, True])
def test_a_fast_search_takes_arrays_beside_other_gammas(contain, wild):
    X, y = twin.raw_blobs(60, wild=wild)
    gamma = clone(RBF).fit(X, y).gamma_
    grid = {"C": [1, 10], "gamma": [gamma, list(3 * gamma), gamma * [1, 2, 0], None, 1e-7, "scale"]}
    options = {"cv": 2, "scoring": lambda model, X, y: model.decision_function(X).std()}
    with searches.every_fit_shared():
        ours = FastGridSearchCV(RBF, grid, **options).fit(contain(X), y)
    theirs = GridSearchCV(RBF, grid, **options).fit(X, y)
    assert_allclose(
        ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"], 1e-5
    )


@pytest.mark.parametrize("table", [twin.blobs, twin.raw_blobs])
def test_the_cv_estimator_searches_multiples_of_the_default(table):
    X, y = table(60)
    model = SoftMarginSVMCV([0.1, 0.001], cv=2, kernel="rbf").fit(X, y)
    results, default = model.cv_results_, clone(RBF).fit(X, y).gamma_
    assert sorted(set(results["gamma_multiple"])) == [1 / 16, 1 / 4, 1, 4]
    for row, params in enumerate(results["params"]):
        assert_array_equal(params["gamma"], results["gamma_multiple"][row] * default)
        assert_array_equal(params["gamma"], results["param_gamma"][row])
        scores = cross_val_score(clone(RBF).set_params(**params), X, y, cv=2)
        assert results["mean_test_score"][row] == pytest.approx(scores.mean())
    best = clone(RBF).set_params(**model.best_params_).fit(X, y)
    assert_array_equal(model.gamma_, best.gamma_)
    assert_array_equal(model.decision_function(X), best.decision_function(X))


def test_multiples_of_one_array_share_the_distances_of_each_fold(monkeypatch):
    calls, exponents = [], FoldKernels._exponents
    monkeypatch.setattr(
        FoldKernels, "_exponents", lambda *args: calls.append(1) or exponents(*args)
    )
    SoftMarginSVMCV([0.01], cv=3, kernel="rbf").fit(*twin.raw_blobs(60))
    assert len(calls) == 3


@pytest.mark.parametrize("params", [{"kernel": "rbf", "gamma": "scale"}, {"kernel": "poly"}])
def test_the_cv_estimator_keeps_a_given_gamma_and_that_of_other_kernels(params):
    model = SoftMarginSVMCV([0.01], cv=2, **params).fit(*twin.blobs(40))
    assert model.best_params_ == {"k": 0.01}
