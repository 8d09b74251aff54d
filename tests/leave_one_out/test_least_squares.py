"""Leave-one-out for least squares, the ridge and the lasso, against literal refits."""

import pickle
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_diabetes

from sklearn_classic import LeastSquaresClassifier, LeastSquaresRegressor, leave_one_out_predict
from sklearn_classic.core import leave_one_out as protocol
from sklearn_classic.core.leave_one_out import OtherRowsError
from sklearn_classic.linear.least_squares import leave_one_out as ridge
from sklearn_classic.linear.leave_one_out.refits import Refits

from .refits import by_refits, share_of_error

pytestmark = pytest.mark.filterwarnings("error")


def table(n_rows=20, n_columns=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    return X, X[:, :3] @ [3, -2, 1] + rng.normal(size=n_rows)


def with_rare_levels(X):
    """A full one-hot encoding, in which rows 0 and 1 have levels of their own."""
    levels = np.r_[0, 1, 2 + np.arange(len(X) - 2) % 2]
    return np.c_[X, np.eye(4)[levels]]


def compare(model, X, y, weights=None, rows=None):
    """The leave-one-out, the in-sample and the refitted scores."""
    method = "decision_function" if is_classifier(model) else "predict"
    total = len(y) if weights is None else weights.sum()

    def refit(rest):
        return clone(model).set_params(k=model.k * total / rest)

    model.fit(X, y, weights)
    found = leave_one_out_predict(model, X, y, method=method, sample_weight=weights)
    in_sample = getattr(model, method)(X)
    assert found.shape == in_sample.shape
    chosen = slice(None) if rows is None else rows
    return found[chosen], in_sample[chosen], by_refits(refit, X, y, method, weights, rows)


def assert_exact(model, X, y, weights=None, rows=None):
    found, _, truth = compare(model, X, y, weights, rows)
    assert_allclose(found, truth, rtol=1e-7, atol=1e-7)


X, Y = table()
WEIGHTS = np.r_[1, 0.5, np.arange(18) % 5 / 2]
TABLES = {
    "plain": X,
    "raw units": X * [1e6, 1, 1e-5, 1] + [1.7e9, 2000, 0, 0],
    "dependent and constant": np.c_[X, X[:, 0] - X[:, 1], np.full(20, 7.0)],
    "rare levels": with_rare_levels(X),
    "sparse": sparse.csr_array(with_rare_levels(X * (X > 0))),
    "wide": table(20, 40)[0],
    "wide with duplicates": table(20, 40)[0][np.arange(20) % 17],
}


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("k", [0, 0.1])
@pytest.mark.parametrize(("intercept", "weights"), [(True, WEIGHTS), (False, None)], ids=["b", ""])
def test_a_ridge_is_exact(name, k, intercept, weights):
    model = LeastSquaresRegressor(k, fit_intercept=intercept)
    assert_exact(model, TABLES[name], np.c_[Y, Y**2], weights, rows=[0, 1, 2, 3, 5, 6])


@pytest.mark.parametrize("name", ["plain", "rare levels"])
def test_a_ridge_with_factors_is_exact(name):
    factors = np.arange(TABLES[name].shape[1]) % 4 * 1.5
    assert_exact(LeastSquaresRegressor(0.1, penalty_factor=factors), TABLES[name], Y, WEIGHTS)


def test_a_wide_ridge_with_unpenalised_columns_solves_the_normal_equations():
    rows = TABLES["wide"]
    factors = np.arange(40) % 4 * 1.5
    model = LeastSquaresRegressor(0.1, penalty_factor=factors).fit(rows, Y)
    Z = np.c_[np.ones(20), rows]
    hat = Z @ np.linalg.solve(Z.T @ Z + np.diag(0.1 * 20 * np.r_[0, factors]), Z.T)
    expected = Y - (Y - hat @ Y) / (1 - hat.diagonal())
    assert_allclose(leave_one_out_predict(model, rows, Y), expected, rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("name", ["rare levels", "sparse", "wide"])
@pytest.mark.parametrize("k", [0, 1e-9])
def test_rows_of_leverage_1_need_no_refit(name, k):
    with mock.patch.object(ridge, "_refitted_residual", side_effect=AssertionError):
        assert_exact(LeastSquaresRegressor(k), TABLES[name], Y, rows=[0, 1, 2])


@pytest.mark.parametrize("far", [1e5, 9999999999, 1e14])
@pytest.mark.parametrize("k", [0, 0.1])
def test_a_far_row_is_not_taken_for_a_level_of_its_own(far, k):
    rows = X.copy()
    rows[0, 0] = far
    assert_exact(LeastSquaresRegressor(k), rows, Y, rows=[0, 1])


@pytest.mark.parametrize("n_rows", [30, 2900], ids=["factored", "by a Newton step"])
def test_a_ridge_on_text_is_exact(n_rows):
    rng = np.random.default_rng(0)
    words = rng.integers(0, 2100 if n_rows == 30 else 300, (n_rows, 6))
    starts = np.arange(0, words.size + 1, 6)
    rows = sparse.csr_array((np.ones(words.size), words.ravel(), starts), (n_rows, 2100))
    assert_exact(LeastSquaresRegressor(0.01), rows, rng.normal(size=n_rows), rows=[0, 1])


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_classifier_is_exact_with_class_weights(n_classes):
    labels = np.array(list("abcd"))[Y.argsort().argsort() * n_classes // 20]
    assert_exact(LeastSquaresClassifier(class_weight={"a": 3}), X, labels, WEIGHTS)


def test_a_classifier_keeps_its_total_penalty_under_class_weights():
    labels = Y > 0
    factors = np.where(labels, 3.0, 1.0)
    model = LeastSquaresClassifier(0.5, class_weight={True: 3}).fit(X, labels)
    found = leave_one_out_predict(model, X, labels, method="decision_function")
    rest = clone(model).set_params(k=0.5 * factors.sum() / factors[1:].sum())
    assert found[0] == pytest.approx(rest.fit(X[1:], labels[1:]).decision_function(X)[0])


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(
    n_rows=st.integers(4, 12),
    n_columns=st.integers(3, 14),
    k=st.sampled_from([0, 1e-8, 1e-2, 1e4]),
    intercept=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_any_small_ridge_is_exact(n_rows, n_columns, k, intercept, seed):
    rng = np.random.default_rng(seed)
    rows = rng.integers(-1, 3, (n_rows, n_columns)) * 10.0 ** rng.integers(-1, 3, n_columns)
    weights = np.r_[1, 1, 1, rng.choice([0, 0.3, 1, 2], n_rows - 3)]
    model = LeastSquaresRegressor(k, fit_intercept=intercept)
    assert_exact(model, rows, rng.normal(size=n_rows), weights)


@pytest.mark.parametrize(
    "params",
    [
        {"k": 0.1, "l1_ratio": 1},
        {"k": 0.1, "l1_ratio": 0.5, "fit_intercept": False},
        {"k": 0.1, "l1_ratio": 1, "penalty_factor": np.arange(10) % 3},
        {"k": 0.1, "l1_ratio": 1, "positive": True},
        {"positive": True},
    ],
    ids=str,
)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_lasso_is_close(params, container):
    rows, y = table(80, 10)
    weights = np.arange(80) % 5 / 2
    model = LeastSquaresRegressor(**params)
    found = compare(model, container(rows), np.c_[y, y + rows[:, 5]], weights, list(range(12)))
    assert share_of_error(*found) < 0.25


def test_a_lasso_in_raw_units_is_close():
    rows, y = load_diabetes(return_X_y=True, scaled=False)
    found = compare(LeastSquaresRegressor(1, l1_ratio=1), rows + 1e6, y, rows=list(range(15)))
    assert share_of_error(*found) < 0.25


def test_a_wide_elastic_net_with_more_active_columns_than_rows_is_close():
    rows, y = table(25, 150)
    model = LeastSquaresRegressor(3, l1_ratio=0.02)
    assert share_of_error(*compare(model, rows, y)) < 0.25
    assert np.count_nonzero(model.coef_) > 25


@pytest.mark.parametrize("l1_ratio", [1, 0.99])
def test_a_level_with_one_row_leaves_the_lasso_with_no_refit(l1_ratio):
    rows, y = table(60)
    y[:2] += [30, -20]
    model = LeastSquaresRegressor(0.02, l1_ratio=l1_ratio)
    with mock.patch.object(Refits, "value", side_effect=AssertionError):
        found = compare(model, with_rare_levels(rows), y, rows=[0, 1])
    assert share_of_error(*found) < 0.02


def test_a_lasso_that_interpolates_does_not_run_wild():
    assert share_of_error(*compare(LeastSquaresRegressor(1e-3, l1_ratio=1), *table(15, 40))) < 0.25


@pytest.mark.parametrize("intercept", [True, False])
def test_a_lasso_with_no_column(intercept):
    with pytest.warns(UserWarning, match="Every coefficient is 0"):
        assert_exact(
            LeastSquaresRegressor(1e3, l1_ratio=1, fit_intercept=intercept), X, Y, rows=[0, 1]
        )


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_weight_of_2_is_a_repeated_row(l1_ratio):
    counts = 1 + np.arange(20) % 2
    model = LeastSquaresRegressor(0.1, l1_ratio=l1_ratio)
    weighted = leave_one_out_predict(model.fit(X, Y, counts), X, Y, sample_weight=counts)
    repeated = X.repeat(counts, axis=0), Y.repeat(counts)
    assert_allclose(weighted.repeat(counts), leave_one_out_predict(model.fit(*repeated), *repeated))


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_chunks_frames_pickles_and_later_parameters_change_nothing(l1_ratio):
    model = LeastSquaresRegressor(0.1, l1_ratio=l1_ratio, penalty_factor="std")
    expected = leave_one_out_predict(clone(model).fit(X, Y), X, Y)
    frame = pd.DataFrame(X).add_prefix("x")
    model.partial_fit(frame[:8], Y[:8]).partial_fit(frame[8:], Y[8:])
    model = pickle.loads(pickle.dumps(model)).set_params(k=9, penalty_factor=None)
    assert_allclose(leave_one_out_predict(model, frame[::-1], pd.Series(Y[::-1])), expected[::-1])


CENTRED = X - X.mean(axis=0)
STANDARD = CENTRED / X.std(axis=0)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize(
    "data",
    [
        (STANDARD[1:], Y[1:], None),
        (STANDARD, Y[::-1], None),
        (STANDARD, Y + 1, None),
        (STANDARD, np.c_[Y, Y], None),
        (CENTRED, Y, None),
        (STANDARD[:, ::-1], Y, None),
        (STANDARD, Y, WEIGHTS),
    ],
    ids=["fewer", "order", "y", "targets", "units", "columns", "weights"],
)
def test_other_data_are_refused(l1_ratio, data):
    model = LeastSquaresRegressor(0.1, l1_ratio=l1_ratio).fit(STANDARD, Y)
    with pytest.raises(OtherRowsError, match="same X, y and sample_weight"):
        leave_one_out_predict(model, *data[:2], sample_weight=data[2])


def test_too_many_active_coefficients_are_refused(monkeypatch):
    monkeypatch.setattr(protocol, "MOST_ACTIVE", 2)
    with pytest.raises(ValueError, match="active coefficients"):
        leave_one_out_predict(LeastSquaresRegressor(0.1, l1_ratio=1).fit(X, Y), X, Y)


def test_a_model_of_an_earlier_release_is_refused():
    model = LeastSquaresRegressor().fit(X, Y)
    del model._fit_record_
    with pytest.raises(ValueError, match="Fit it again"):
        leave_one_out_predict(model, X, Y)
