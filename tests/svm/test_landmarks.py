"""With landmarks, a model is the certified optimum under Nyström's approximation of its kernel."""

import pickle
import tracemalloc

import cvxopt.solvers
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.linalg import pinvh
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_classic import FastGridSearchCV, SoftMarginSVM, SoftMarginSVMCV, SVMRegressor
from sklearn_classic.svm import base
from sklearn_classic.svm.kernels.landmarks import Landmarks

from . import twin

pytestmark = pytest.mark.filterwarnings("error")
each_loss = pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
KERNELS = [{"kernel": "rbf"}, {"kernel": "poly", "coef0": 1.0}, {"kernel": "linear"}]
each_kernel = pytest.mark.parametrize("kernel", KERNELS, ids=lambda params: params["kernel"])


def true_gap(model, X, y, weights=1.0):
    """From public attributes alone, for two classes or a regression."""
    Z, coef, costs = model.landmarks_, model.landmark_coef_[0], model.C_ * weights + 0 * y
    among, against = twin.kernel_matrix(model, Z, Z), twin.kernel_matrix(model, X, Z)
    beta, scores = twin.multipliers(model, len(X)), against @ coef + model.intercept_
    assert abs(beta.sum()) <= 1e-11 * np.abs(beta).sum()
    dual = -(beta @ against) @ pinvh(among) @ (beta @ against) / 2
    if isinstance(model, SVMRegressor):
        assert_allclose(model.predict(X), scores, atol=1e-9)
        losses = np.maximum(np.abs(y - scores) - model.epsilon, 0)
        dual += beta @ y - model.epsilon * np.abs(beta).sum()
    else:
        assert_allclose(model.decision_function(X), scores, atol=1e-9)
        assert (beta * (2 * y - 1) >= 0).all()
        losses, dual = np.maximum(1 - (2 * y - 1) * scores, 0), dual + np.abs(beta).sum()
    if getattr(model, "loss", "") == "squared_hinge":
        losses, dual = losses**2, dual - np.sum(beta[beta != 0] ** 2 / costs[beta != 0]) / 4
    else:
        assert (np.abs(beta) <= costs * (1 + 1e-12)).all()
    return 1 - dual / (coef @ among @ coef / 2 + costs @ losses)


def assert_certified(model, X, y, weights=1.0):
    gap = true_gap(model, X, y, weights)
    assert abs(gap) <= model.tol
    assert model.duality_gap_ == pytest.approx([gap], abs=1e-6)


@each_loss
@each_kernel
@pytest.mark.parametrize("n_rows", [200, 5000])
def test_the_gap_of_a_classifier_is_true(n_rows, kernel, loss):
    X, y = twin.blobs(n_rows)
    weights = np.random.default_rng(0).integers(0, 4, n_rows) * 1.0
    model = SoftMarginSVM(loss=loss, n_landmarks=30, **kernel).fit(X, y, weights)
    assert_certified(model, X, y, weights)
    assert (model.landmarks_[:, None] == X[weights > 0]).all(axis=2).any(axis=1).all()


@each_kernel
@pytest.mark.parametrize("epsilon", [0, 0.1])
@pytest.mark.parametrize("n_rows", [200, 3000])
def test_the_gap_of_a_regression_is_true(n_rows, epsilon, kernel):
    X, y = twin.blobs(n_rows, n_classes=n_rows)
    model = SVMRegressor(epsilon=epsilon, n_landmarks=30, **kernel).fit(X, 3 * y / n_rows)
    assert_certified(model, X, 3 * y / n_rows)


@each_loss
@pytest.mark.parametrize("cache_size", [0.01, 4])
def test_features_that_do_not_fit_in_the_cache_give_the_same_optimum(cache_size, loss):
    X, y = twin.blobs(4000, 6)
    model = SoftMarginSVM(kernel="rbf", loss=loss, n_landmarks=150, cache_size=cache_size)
    assert_certified(model.fit(X, y), X, y)


@given(st.integers(0, 10**6), st.sampled_from([2, 3]), st.sampled_from(["ovo", "ovr"]))
def test_with_a_landmark_for_every_row_the_model_is_the_exact_one(seed, n_classes, multi_class):
    X, y = twin.blobs(40, n_classes=n_classes, seed=seed)
    exact = SoftMarginSVM(C=3, kernel="rbf", multi_class=multi_class).fit(X, y)
    model = clone(exact).set_params(n_landmarks=1000).fit(X, y)
    assert_allclose(model.decision_function(X + 0.1), exact.decision_function(X + 0.1), atol=1e-6)
    assert_array_equal(model.support_, exact.support_)
    assert_allclose(model.dual_coef_, exact.dual_coef_, atol=1e-4)


@pytest.mark.parametrize(("multi_class", "n_machines"), [("ovo", 6), ("ovr", 4)])
def test_each_machine_has_a_row_of_coefficients_on_the_same_landmarks(multi_class, n_machines):
    X, y = twin.blobs(300, n_classes=4, noise=0.1)
    model = SoftMarginSVM(C=10, kernel="rbf", multi_class=multi_class, n_landmarks=20).fit(X, y)
    assert model.landmark_coef_.shape == (n_machines, 20)
    scores = twin.kernel_matrix(model, X, model.landmarks_) @ model.landmark_coef_.T
    own = model.pair_scores if multi_class == "ovo" else model.decision_function
    assert_allclose(own(X), scores + model.intercept_, atol=1e-10)
    assert model.score(X, y) > 0.7


@pytest.mark.parametrize("distance", [0, 1e-12, 1e-9])
def test_repeated_and_nearly_equal_landmarks_change_nothing(distance):
    X, y = twin.blobs(400)
    model = SoftMarginSVM(kernel="rbf", n_landmarks=X[:15]).fit(X, y)
    twice = clone(model).set_params(n_landmarks=np.vstack([X[:15], X[:15] + distance])).fit(X, y)
    assert_allclose(twice.decision_function(X), model.decision_function(X), atol=1e-6)


@pytest.mark.parametrize("n_columns", [1, 2])
def test_many_landmarks_on_few_columns_are_singular_and_give_the_exact_model(n_columns):
    X, y = twin.blobs(1500)
    X = X[:, :n_columns].clip(-2, 2)
    exact = SoftMarginSVM(kernel="rbf", tol=1e-9).fit(X, y)
    model = clone(exact).set_params(n_landmarks=300, tol=1e-4).fit(X, y)
    assert np.linalg.matrix_rank(twin.kernel_matrix(model, *[model.landmarks_] * 2)) < 300
    assert_allclose(model.decision_function(X), exact.decision_function(X), atol=1e-3)


def awkward_wine(fault):
    X, y = load_wine(return_X_y=True)
    X, rng = scale(X), np.random.default_rng(0)
    if "codes" in fault:
        X[[3, 70, 150], [0, 5, 9]] = 9999999999
    if "times" in fault:
        X = np.column_stack([X, 1.7e9 + rng.uniform(0, 1e4, len(X))])
    if "dependent" in fault:
        X = np.column_stack([X, X[:, 1] + X[:, 2], np.zeros(len(X))])
    if "wide" in fault:
        X = np.column_stack([X, 0.1 * rng.normal(size=(len(X), 200))])
    return X, y


@pytest.mark.parametrize("contain", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "fault", ["codes", "times", "codes, dependent", "times, dependent", "times, wide"]
)
def test_linear_landmarks_keep_narrow_columns_beside_a_wide_one(fault, contain):
    X, y = awkward_wine(fault)
    exact = SoftMarginSVM().fit(X, y)
    model = SoftMarginSVM(n_landmarks=len(X)).fit(contain(X), y)
    assert_allclose(model.pair_scores(X), exact.pair_scores(X), rtol=1e-5, atol=1e-5)
    assert_allclose(model.landmark_coef_ @ model.landmarks_, model.coef_, atol=1e-4)


def test_sparse_landmarks_too_wide_for_a_basis_withstand_codes_for_missing():
    X, y = awkward_wine("codes")
    X = sparse.hstack([X, sparse.csr_array((len(X), 50_000))], format="csr")
    exact, model = (SoftMarginSVM(n_landmarks=count).fit(X, y) for count in (None, len(y)))
    assert_allclose(model.coef_, exact.coef_, atol=1e-4)


def test_far_landmarks_do_not_hide_the_others_from_a_polynomial_kernel():
    X, y = awkward_wine("codes")
    model = SoftMarginSVM(kernel="poly", degree=1, gamma=1, n_landmarks=len(X)).fit(X, y)
    assert_allclose(
        model.pair_scores(X)[4:70], SoftMarginSVM().fit(X, y).pair_scores(X)[4:70], 0.01
    )


def test_a_callable_kernel_equals_the_named_one():
    X, y = twin.blobs(300)
    named = SoftMarginSVM(kernel="poly", gamma=1, coef0=1, degree=2, n_landmarks=8).fit(X, y)
    called = SoftMarginSVM(kernel=lambda A, B: (A @ B.T + 1) ** 2, n_landmarks=8).fit(X, y)
    assert_allclose(called.decision_function(X), named.decision_function(X), atol=1e-8)


def _mapped(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


def _on_dask(X, folder):
    return pytest.importorskip("dask.array").from_array(X, (700, X.shape[1]))


@pytest.mark.parametrize("contain", [lambda X, _: sparse.csr_array(X), _mapped, _on_dask])
@pytest.mark.parametrize(
    "model",
    [
        SoftMarginSVM(),
        SoftMarginSVM(loss="squared_hinge"),
        SVMRegressor(),
        SoftMarginSVMCV([1e-4, 1], cv=2),
    ],
    ids=str,
)
def test_the_container_does_not_change_the_model(model, contain, tmp_path):
    X, y = twin.blobs(2500)
    model = clone(model).set_params(kernel="rbf", n_landmarks=20, cache_size=0.5)
    expected = clone(model).fit(X, y)
    model.fit(contain(X, tmp_path), y)
    assert_allclose(model.landmark_coef_, expected.landmark_coef_, rtol=1e-5, atol=1e-6)
    assert_allclose(np.asarray(model.predict(contain(X, tmp_path))), expected.predict(X), atol=1e-6)


def test_on_dask_only_landmarks_and_undecided_rows_come_to_the_client(monkeypatch):
    from sklearn_classic.core.design.storage import DaskRows

    taken, take = [], DaskRows.take
    monkeypatch.setattr(DaskRows, "take", lambda self, at: taken.append(len(at)) or take(self, at))
    X, y = twin.blobs(20_000)
    lazy = pytest.importorskip("dask.array").from_array(X, (10_000, 3))
    for loss in ("hinge", "squared_hinge"):
        assert_certified(SoftMarginSVM(kernel="rbf", loss=loss, n_landmarks=20).fit(lazy, y), X, y)
    assert max(taken) < len(X) / 4


def test_no_matrix_of_all_rows_by_all_landmarks_is_held():
    X, y = twin.blobs(30_000, 6)
    model = SoftMarginSVM(kernel="rbf", n_landmarks=300, cache_size=20)
    tracemalloc.start()
    model.fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 30_000 * 300 * 0.75


def test_a_pickle_holds_no_training_rows_but_the_landmarks():
    X, y = twin.blobs(3000, 100)
    model = SoftMarginSVM(kernel="rbf", n_landmarks=10).fit(X[:, :100], X[:, 0] > 0)
    assert model.support_vectors_.shape == (0, 100)
    assert len(pickle.dumps(model)) < 16 * len(y) + 2 * model.landmarks_.nbytes
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


def test_the_seed_chooses_the_landmarks():
    X, y = twin.blobs(200)
    models = [SoftMarginSVM(kernel="rbf", n_landmarks=10, random_state=s) for s in (0, 0, 1)]
    first, same, other = (model.fit(X, y).landmarks_ for model in models)
    assert_array_equal(first, same)
    assert not np.array_equal(first, other)


def test_a_search_computes_the_features_once_for_each_fold_and_gamma(monkeypatch):
    X, y = twin.blobs(300, n_classes=3)
    model, grid = SoftMarginSVM(kernel="rbf", n_landmarks=15), {"C": [1, 3, 9], "gamma": [0.2, 1]}
    expected = GridSearchCV(model, grid, cv=3, refit=False).fit(X, y).cv_results_
    calls, features = [], Landmarks.features
    monkeypatch.setattr(Landmarks, "features", lambda *given: calls.append(1) or features(*given))
    found = FastGridSearchCV(model, grid, cv=3, refit=False).fit(X, y).cv_results_
    assert_allclose(found["mean_test_score"], expected["mean_test_score"])
    assert len(calls) == 3 * 2


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n_landmarks": 0}, "n_landmarks must be"),
        ({"n_landmarks": 0.5}, "n_landmarks must be"),
        ({"n_landmarks": "many"}, "n_landmarks must be"),
        ({"n_landmarks": [1, 2, 3]}, "n_landmarks must be"),
        ({"n_landmarks": [[1.0, 2.0]]}, "n_landmarks has 2 columns, and X has 3"),
        ({"n_landmarks": [[1.0, 2.0, np.nan]]}, "n_landmarks contains NaN"),
        ({"n_landmarks": pd.DataFrame(np.eye(3), columns=list("cba"))}, "columns of X"),
        ({"n_landmarks": 30_000}, "30,000 landmarks would take .* Lower n_landmarks"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_landmarks_are_refused(params, message):
    X, y = twin.blobs(30_000)
    with pytest.raises(ValueError, match=message):
        SoftMarginSVM(kernel="rbf", **params).fit(pd.DataFrame(X, columns=list("abc")), y)


def test_a_precomputed_kernel_has_no_landmarks():
    with pytest.raises(ValueError, match="n_landmarks needs the rows"):
        SoftMarginSVM(kernel="precomputed", n_landmarks=2).fit(np.eye(4), [0, 0, 1, 1])


def test_a_very_large_exact_fit_names_landmarks_before_it_starts(monkeypatch):
    X, y = twin.blobs(base._MANY_ROWS + 1)
    monkeypatch.delattr(cvxopt.solvers, "coneqp")
    for model in (SoftMarginSVM(kernel="rbf"), SVMRegressor(kernel="poly")):
        with pytest.raises(UserWarning, match=r"200,001 rows may take hours.*n_landmarks"):
            model.fit(X, y)


def test_an_interrupt_leaves_the_old_model_whole(monkeypatch):
    def interrupted(*arguments, **options):
        raise KeyboardInterrupt

    X, y = twin.blobs(300)
    model = SoftMarginSVM(kernel="rbf", n_landmarks=10).fit(X, y)
    before = model.decision_function(X)
    monkeypatch.setattr(cvxopt.solvers, "coneqp", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X + 1, 1 - y)
    assert_array_equal(model.decision_function(X), before)


def test_the_progress_bar_shows_the_gap(capsys):
    SoftMarginSVM(kernel="rbf", n_landmarks=10, verbose=True).fit(*twin.blobs(3000))
    assert "gap " in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [SoftMarginSVM(kernel="rbf", n_landmarks=100), SVMRegressor(kernel="rbf", n_landmarks=100)]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
