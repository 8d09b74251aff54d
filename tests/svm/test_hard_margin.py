import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import linprog
from sklearn.datasets import load_breast_cancer, load_iris, make_blobs
from sklearn.model_selection import train_test_split

from sklearn_classic import HardMarginSVM, SoftMarginSVM
from sklearn_classic.exceptions import NotSeparableError, NotSeparableWarning

from . import twin

pytestmark = pytest.mark.filterwarnings("error")

seeds = st.integers(0, 10**6)


def separable(n_rows, seed=0):
    X, _ = twin.blobs(n_rows, seed=seed)
    score = X @ [1, -2, 0.5]
    y = (score > np.median(score)).astype(int)
    return X + 0.05 * np.outer(y, [1, -2, 0.5]), y


def assert_widest(model, X, y, atol=1e-7):
    margins = (2 * y - 1) * model.decision_function(X)
    assert model.separable_.all()
    assert not model.overlap_weights_.any()
    assert margins.min() >= 1 - 1e-7
    assert_allclose(margins[model.support_], 1, atol=atol)


def assert_inside_both_hulls(weights, X, first, second):
    assert weights.min() >= 0
    assert (weights[first].sum(), weights[second].sum(), weights.sum()) == pytest.approx((1, 1, 2))
    apart = weights[first] @ X[first] - weights[second] @ X[second]
    assert np.linalg.norm(apart / X.std(axis=0)) < 1e-7


def test_raw_breast_cancer_is_separable_by_a_hair():
    X, y = load_breast_cancer(return_X_y=True)
    model = HardMarginSVM().fit(X, y)
    assert_widest(model, X, y)
    assert 1 / np.linalg.norm(model.coef_) == pytest.approx(4.13714e-5, rel=1e-5)


@pytest.mark.parametrize("size", 10.0 ** np.arange(-6, 10))
def test_the_answer_follows_any_scale(size):
    X = np.array([[0, 0], [0, 1], [-1, 0.5], [2, 0], [2, 1], [3, 0.5]]) * size
    model = HardMarginSVM().fit(X, [0, 0, 0, 1, 1, 1])
    assert_allclose(model.coef_[0] * size, [1, 0], atol=1e-9)
    assert model.margin_ == pytest.approx([2 * size])


def test_a_row_between_two_of_the_other_class_is_not_separable():
    X, y = [[0], [1], [2]], ["+", "-", "+"]
    with (
        pytest.warns(NotSeparableWarning, match=r"'\+' from '-': their convex hulls overlap"),
        pytest.warns(UserWarning, match="learned nothing from X about class '-'"),
    ):
        model = HardMarginSVM().fit(X, y)
    assert model.separable_.tolist() == [False]
    assert_allclose(model.overlap_weights_, [[0.5, 1, 0.5]])
    with pytest.raises(NotSeparableError, match="SoftMarginSVM"):
        HardMarginSVM(on_overlap="raise").fit(X, y)


@pytest.mark.parametrize("columns", [[2], [2, 3]])
def test_a_code_for_missing_does_not_make_the_hulls_meet(columns):
    X, y = load_iris(return_X_y=True)
    X = X[:, columns]
    expected = HardMarginSVM().fit(X, y == 0)
    X[100] = 9999999999
    assert_allclose(HardMarginSVM().fit(X, y == 0).coef_, expected.coef_, rtol=1e-6)


@given(seeds, st.sampled_from(["linear", "rbf"]))
def test_support_vectors_are_on_the_margin_and_are_all_that_matters(seed, kernel):
    X, y = separable(50, seed)
    params = {"kernel": kernel, "gamma": 0.3} if kernel == "rbf" else {}
    model = HardMarginSVM(**params).fit(X, y)
    assert_widest(model, X, y)
    alone = HardMarginSVM(**params).fit(X[model.support_], y[model.support_])
    assert_allclose(alone.decision_function(X), model.decision_function(X), atol=1e-6)
    if kernel == "linear":
        assert_allclose(model.coef_, model.dual_coef_ @ model.support_vectors_, atol=1e-7)


@given(seeds, st.integers(5, 16))
def test_its_verdict_is_that_of_a_linear_programme(seed, n_rows):
    X, y = np.random.default_rng(seed).normal(size=(n_rows, 4)), np.arange(n_rows) % 2
    rows = (1 - 2 * y)[:, None] * np.c_[X, np.ones(n_rows)]
    X = np.add(X, [0, 2000, 0, 1e4]) * [1, 1, 1e-3, 1e5]
    if linprog(np.zeros(5), rows, -np.ones(n_rows), bounds=(None, None)).success:
        assert_widest(HardMarginSVM().fit(X, y), X, y)
    else:
        with pytest.warns(NotSeparableWarning):
            model = HardMarginSVM().fit(X, y)
        assert_inside_both_hulls(model.overlap_weights_[0], X, y == 0, y == 1)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_many_rows(kernel):
    X, y = separable(6000)
    model = HardMarginSVM(kernel=kernel).fit(X, y)
    assert_widest(model, X, y, atol=1e-3)
    square = model.dual_coef_ @ (model.decision_function(X[model.support_]) - model.intercept_)
    gap = 2 - 2 * np.abs(model.dual_coef_).sum() / square
    assert model.duality_gap_ == pytest.approx(gap, abs=1e-8)
    assert model.duality_gap_ <= 1e-4


def test_each_pair_of_classes_has_its_own_verdict():
    X, y = load_iris(return_X_y=True)
    with pytest.warns(NotSeparableWarning, match="class 1 from 2:"):
        model = HardMarginSVM().fit(X, y)
    assert model.separable_.tolist() == [True, True, False]
    assert_inside_both_hulls(model.overlap_weights_[2], X, y == 1, y == 2)
    assert model.k_ == pytest.approx([0, 0, 1e-6 * X[y > 0].var(axis=0).min()])
    assert_allclose(-model.coef_[2], SoftMarginSVM(model.k_[2]).fit(X[y > 0], y[y > 0]).coef_[0])


def test_a_kernel_separates_what_no_line_does():
    X, y = np.array([[0.0, 0], [1, 1], [0, 1], [1, 0]]), np.array([0, 0, 1, 1])
    assert_widest(HardMarginSVM(kernel="poly", degree=2, coef0=1).fit(X, y), X, y)


def test_overlap_in_a_kernels_space_is_shown_there():
    X, y = twin.blobs(200, 2, noise=1)
    with pytest.warns(NotSeparableWarning, match="hulls overlap"):
        model = HardMarginSVM(kernel="poly", degree=2, coef0=1).fit(X, y)
    beta = model.overlap_weights_[0] * (2 * y - 1)
    assert beta @ twin.kernel_matrix(model, X, X) @ beta < 1e-9


def test_a_row_in_both_classes_is_the_overlap_under_any_kernel():
    X, y = separable(30)
    X, y = np.vstack([X, X[4]]), np.r_[y, 1 - y[4]]
    with pytest.warns(NotSeparableWarning):
        model = HardMarginSVM(kernel="rbf").fit(X, y)
    assert np.flatnonzero(model.overlap_weights_).tolist() == [4, 30]


def test_wide_sparse_rows():
    X = sparse.random_array((80, 3000), density=0.01, format="csr", random_state=0)
    y = np.arange(80) % 2
    assert_widest(HardMarginSVM().fit(X, y), X, y)


def test_weights_do_not_move_a_hard_margin():
    # The rows and weights of scikit-learn's check_class_weight_classifiers.
    X, y = make_blobs(centers=2, random_state=0, cluster_std=20)
    X, X_test, y, _ = train_test_split(X, y, test_size=0.5, random_state=0)
    weighted = HardMarginSVM(kernel="rbf", class_weight={0: 1000, 1: 1e-4}).fit(X, y)
    assert_widest(weighted, X, y)
    plain = HardMarginSVM(kernel="rbf", gamma=weighted.gamma_).fit(X, y)
    assert_array_equal(weighted.predict(X_test), plain.predict(X_test))
