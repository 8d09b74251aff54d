"""SoftMarginSVM against its dense twin, SVC, known optima, and its own optimality conditions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.preprocessing import MinMaxScaler, scale
from sklearn.svm import SVC

from sklearn_classic import SoftMarginSVM

from . import twin

pytestmark = pytest.mark.filterwarnings("error")

KERNELS = [{"kernel": "linear"}, {"kernel": "rbf"}, {"kernel": "poly", "degree": 2, "coef0": 1.0}]
kernels, seeds = st.sampled_from(KERNELS), st.integers(0, 10**6)
Cs = st.sampled_from([0.01, 1.0, 100.0])


@given(seeds, kernels, Cs)
def test_it_agrees_with_the_dense_qp(seed, kernel, C):
    X, y = twin.blobs(50, seed=seed)
    weights = np.random.default_rng(seed).uniform(0.5, 2, 50)
    model = SoftMarginSVM(C=C, **kernel).fit(X, y, weights)
    K = twin.kernel_matrix(model, X, X)
    beta, optimum = twin.dense_dual(K, 2 * y - 1, C * weights)
    assert twin.objectives(model, X, y, weights) == pytest.approx(optimum, rel=1e-8)
    assert_allclose(model.decision_function(X) - model.intercept_, K @ beta, atol=1e-3)


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
@pytest.mark.parametrize(("n_rows", "n_classes"), [(120, 2), (120, 4), (1200, 2)])
def test_attributes_and_scores_are_those_of_svc(kernel, n_rows, n_classes):
    X, y = twin.blobs(n_rows, n_classes=n_classes)
    ours = SoftMarginSVM(C=2, tol=1e-10, **kernel).fit(X, y)
    theirs = SVC(C=2, tol=1e-9, break_ties=True, **kernel).fit(X, y)
    assert_array_equal(ours.support_, theirs.support_)
    assert_array_equal(ours.n_support_, theirs.n_support_)
    # LIBSVM keeps its kernel in float32.
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=2e-2)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4)
    assert_allclose(ours.decision_function(X + 0.1), theirs.decision_function(X + 0.1), atol=1e-3)
    assert_array_equal(ours.predict(X + 0.1), theirs.predict(X + 0.1))
    assert_allclose(twin.gaps(ours, X, y), ours.duality_gap_, atol=1e-11)


@given(seeds, kernels, Cs)
def test_the_kkt_conditions_hold(seed, kernel, C):
    X, y = twin.blobs(70, seed=seed)
    model, signs = SoftMarginSVM(C=C, **kernel).fit(X, y), 2 * y - 1
    alpha, margins = signs * twin.multipliers(model, 70), signs * model.decision_function(X)
    assert ((alpha >= 0) & (alpha <= C)).all()
    assert signs @ alpha == pytest.approx(0, abs=1e-10 * C)
    assert (margins[alpha < C * (1 - 1e-12)] >= 1 - 1e-7).all()
    assert (margins[alpha > 0] <= 1 + 1e-7).all()


@given(seeds, st.sampled_from([{"kernel": "linear"}, {"kernel": "rbf", "gamma": 0.5}]))
def test_row_order_shifts_and_swapped_labels_change_nothing_else(seed, kernel):
    X, y = twin.blobs(60, seed=seed)
    order, shift = np.random.default_rng(seed).permutation(60), np.array([2000, -1e5, 0])
    expected = SoftMarginSVM(**kernel).fit(X, y).decision_function(X)
    other = SoftMarginSVM(**kernel).fit(X[order] + shift, 1 - y[order])
    assert_allclose(-other.decision_function(X + shift), expected, atol=1e-7)


@given(seeds, kernels, Cs)
def test_k_and_its_c_give_one_model(seed, kernel, C):
    X, y = twin.blobs(40, seed=seed)
    weights = 1.0 + np.arange(40) % 3
    by_c = SoftMarginSVM(C=C, **kernel).fit(X, y, weights)
    by_k = SoftMarginSVM(1 / (2 * C * weights.sum()), **kernel).fit(X, y, weights)
    assert (by_k.k_, by_k.C_) == pytest.approx((by_c.k_, C))
    assert_allclose(by_k.decision_function(X), by_c.decision_function(X), atol=1e-7)


@pytest.mark.parametrize(("C", "optimum"), [(1, 48.8757257), (100, 2892.08851)])
def test_raw_breast_cancer_reaches_the_known_optimum(C, optimum):
    X, y = load_breast_cancer(return_X_y=True)
    model = SoftMarginSVM(C=C).fit(X, y)
    hinge = np.maximum(0, 1 - (2 * y - 1) * model.decision_function(X))
    assert np.sum(model.coef_**2) / 2 + C * hinge.sum() == pytest.approx(optimum, rel=2e-9)


def test_years_are_split_in_the_middle():
    years = np.r_[2000:2010, 2012:2022]
    model = SoftMarginSVM().fit(years[:, None], years > 2010)
    assert model.coef_[0] == pytest.approx([2 / 3], rel=1e-12)
    assert -model.intercept_ / model.coef_[0] == pytest.approx([2010.5], rel=1e-12)
    assert model.margin_ == pytest.approx([3])
    assert model.support_.tolist() == [9, 10]


def test_a_kernel_that_is_not_definite_is_refused_by_name():
    def sigmoid(A, B):
        return np.tanh(A @ B.T / 2 + 1)

    X, y = load_breast_cancer(return_X_y=True)
    X = scale(X)
    with pytest.raises(ValueError, match="'sigmoid' is not positive semi-definite"):
        SoftMarginSVM(kernel=sigmoid).fit(X, y)
    with pytest.raises(ValueError, match="'precomputed' is not positive semi-definite"):
        SoftMarginSVM(kernel="precomputed").fit(sigmoid(X, X), y)
    with pytest.raises(ValueError, match=r"'poly' with degree=2 and coef0=-3 is not positive"):
        SoftMarginSVM(kernel="poly", degree=2, coef0=-3).fit(X, y)


def test_a_class_of_weight_zero_leaves_the_fit_on_the_others():
    X, y = load_iris(return_X_y=True)
    model, rest = SoftMarginSVM().fit(X, y, sample_weight=y > 0), y > 0
    assert model.score(X[rest], y[rest]) == 0.99
    assert_allclose(model.coef_, SoftMarginSVM().fit(X[rest], y[rest]).coef_)
    assert_array_equal(X[model.support_], model.support_vectors_)


@pytest.mark.parametrize("n_rows", [90, 900])
def test_precomputed_and_callable_kernels_equal_the_named_one(n_rows):
    X, y = twin.blobs(n_rows, n_classes=3)
    named = SoftMarginSVM(kernel="rbf", tol=1e-9).fit(X, y)
    expected, K = named.decision_function(X[:30] + 0.1), twin.kernel_matrix(named, X[:30] + 0.1, X)
    given = SoftMarginSVM(kernel="precomputed", tol=1e-9).fit(twin.kernel_matrix(named, X, X), y)
    called = SoftMarginSVM(kernel=lambda A, B: twin.kernel_matrix(named, A, B), tol=1e-9).fit(X, y)
    assert_allclose(given.decision_function(K), expected, atol=1e-5)
    assert_allclose(called.decision_function(X[:30] + 0.1), expected, atol=1e-5)


def test_pairs_over_n_jobs_give_the_same_model():
    X, y = twin.blobs(150, n_classes=4)
    one, two = (SoftMarginSVM(kernel="rbf", n_jobs=n).fit(X, y) for n in (1, 2))
    assert_allclose(two.dual_coef_, one.dual_coef_, atol=1e-10)


def test_the_libsvm_guides_figure(dataset):
    data = dataset("svmguide1")
    scaler = MinMaxScaler((-1, 1)).fit(data["X"])
    model = SoftMarginSVM(C=2, kernel="rbf", gamma=2).fit(scaler.transform(data["X"]), data["y"])
    assert model.score(scaler.transform(data["X_test"]), data["y_test"]) == 0.96875


def test_k_and_c_together_are_refused():
    with pytest.raises(ValueError, match="k or C, not both"):
        SoftMarginSVM(0.1, C=1).fit(*twin.blobs(10))
