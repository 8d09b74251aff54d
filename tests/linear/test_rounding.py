"""Columns that are dependent but for the rounding of their values."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from sklearn_classic import (
    LeastSquaresClassifier,
    LeastSquaresRegressor,
    LeastSquaresRegressorCV,
    LogisticClassifier,
    LogisticClassifierCV,
)

MODELS = [LeastSquaresRegressor, LeastSquaresClassifier, LogisticClassifier]


def shifted_copy(n_rows=200, dtype=np.float32, shift=2):
    rng = np.random.default_rng(0)
    x, other = rng.random((2, n_rows)).astype(dtype)
    return np.column_stack([x, other, x + dtype(shift)]), (rng.random(n_rows) < x).astype(int)


@pytest.mark.parametrize("make", MODELS)
@pytest.mark.parametrize("n_rows", [200, pytest.param(120_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("store", [np.asarray, np.float64, sparse.csr_array])
def test_a_shifted_float32_copy_is_named(make, n_rows, store):
    X, y = shifted_copy(n_rows)
    with pytest.warns(UserWarning, match="of column 0, column 2 are linearly dependent up to"):
        make().fit(store(X), y)


def test_frames_chunks_shares_and_float64():
    X, y = shifted_copy()
    with pytest.warns(UserWarning, match="column 'a', column 'c' are"):
        LeastSquaresRegressor().partial_fit(pd.DataFrame(X, columns=list("abc")), y)
    with pytest.warns(UserWarning, match="column 0, column 1, column 2 are"):
        LeastSquaresRegressor().fit(X / X.sum(axis=1, keepdims=True), y)
    with pytest.warns(UserWarning, match="column 0, column 2 are"):
        LeastSquaresRegressor().fit(*shifted_copy(dtype=np.float64, shift=1e11))


@pytest.mark.parametrize("make", MODELS)
def test_the_cure_works(make):
    assert np.abs(make(k=1e-4).fit(*shifted_copy()).coef_).max() < 5


def test_exact_float32_values_are_trusted():
    x = np.arange(4000, dtype=np.float32)
    X = np.column_stack([x**2, x**2 + (x == 7)])
    model = LeastSquaresRegressor().fit(X, 3.0 * (x == 7))
    assert model.coef_ == pytest.approx([-3, 3])


def with_rounded_constant(dtype=np.float64):
    """The last column is 0.3, or the next number: mostly so in the second class."""
    X, y = shifted_copy(dtype=dtype)
    is_above = (y == 1) ^ (np.arange(len(y)) % 4 == 0)
    X[:, 2] = np.where(is_above, np.nextafter(dtype(0.3), dtype(1)), dtype(0.3))
    return X, y


@pytest.mark.parametrize("make", MODELS)
@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_std_does_not_magnify_the_rounding_of_a_constant(make, l1_ratio, dtype, store):
    X, y = with_rounded_constant(dtype)
    model = make(0.01, l1_ratio=l1_ratio, penalty_factor="std")
    expected = np.append(model.fit(X[:, :2], y).coef_, 0)
    found = model.fit(store(X), y).coef_.ravel()
    assert_allclose(found, expected, atol=1e-12 + 10 * np.finfo(dtype).eps)


def test_nor_does_it_where_each_chunk_is_constant():
    X, y = with_rounded_constant()
    model = LeastSquaresRegressor(0.01, penalty_factor="std")
    for value in np.unique(X[:, 2]):
        model.partial_fit(X[X[:, 2] == value], y[X[:, 2] == value])
    assert abs(model.coef_[2]) < 1e-12


@pytest.mark.filterwarnings("ignore:The best k")
@pytest.mark.parametrize("make", [LeastSquaresRegressorCV, LogisticClassifierCV])
@pytest.mark.parametrize("options", [{}, {"l1_ratio": 1}, {"penalty_factor": "std"}], ids=str)
def test_the_rounding_of_a_constant_does_not_stretch_the_range_of_k(make, options):
    X, y = with_rounded_constant()
    expected = make(3, **options).fit(X[:, :2], y).cv_results_
    found = make(3, **options).fit(X, y).cv_results_
    assert_allclose(found["param_k"], expected["param_k"])
    assert_allclose(found["mean_test_score"], expected["mean_test_score"])


@pytest.mark.parametrize("make", MODELS)
@pytest.mark.parametrize(
    "options",
    [{}, {"positive": True}, {"k": 0.01, "l1_ratio": 1, "penalty_factor": [1, 1, 0]}],
    ids=str,
)
def test_an_unpenalised_rounded_constant_is_named_alone(make, options):
    with pytest.warns(UserWarning, match="of column 2 are constant up to its rounding"):
        make(**options).fit(*with_rounded_constant())
