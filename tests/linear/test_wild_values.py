"""Wild targets and offsets add a constant to the objective, which must not end a fit early."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from sklearn_classic import LeastSquaresRegressor, LogisticClassifier

from .problems import classification

CODE = 9999999999
PENALTIES = pytest.mark.parametrize(
    "options", [{}, {"l1_ratio": 0.5}, {"l1_ratio": 1}, {"positive": True}], ids=str
)


def with_two_empty_rows(n_rows, n_columns):
    """Sparse rows with their targets, and then two rows of zeros that have none."""
    rng = np.random.default_rng(0)
    X = rng.random((n_rows, n_columns)) * (rng.random((n_rows, n_columns)) < 20 / n_columns)
    y = X @ rng.normal(size=n_columns) + 0.3 * rng.normal(size=n_rows)
    return sparse.csr_array(np.vstack([X, np.zeros((2, n_columns))])), y


def assert_same_to_the_codes_rounding(found, expected):
    assert_allclose(found, expected, atol=1e-3 * abs(expected).max())


@PENALTIES
@pytest.mark.parametrize("shape", [(200, 30), (400, 2200)], ids=str)
def test_wild_targets_that_no_column_can_fit_change_nothing(options, shape):
    X, y = with_two_empty_rows(*shape)
    model = LeastSquaresRegressor(1e-3, fit_intercept=False, **options)
    expected = model.fit(X, np.append(y, [0, 0])).coef_
    assert_same_to_the_codes_rounding(model.fit(X, np.append(y, [CODE, CODE])).coef_, expected)


def test_wild_targets_do_not_pass_no_fit_for_the_optimum():
    X, y = with_two_empty_rows(400, 2200)
    model = LeastSquaresRegressor(1e-3, fit_intercept=False)
    expected = model.fit(X, np.append(y / 1000, [0, 0])).coef_
    found = model.fit(X, np.append(y / 1000, [CODE, CODE])).coef_
    assert np.linalg.norm(found - expected) < 0.2 * np.linalg.norm(expected)


@PENALTIES
@pytest.mark.parametrize("shape", [(200, 30), (300, 600)], ids=str)
def test_wild_targets_with_an_indicator_of_their_own_change_nothing(options, shape):
    X, y = with_two_empty_rows(*shape)
    X = sparse.hstack([X, np.append(0 * y, [1, 1])[:, None]], format="csr")
    model = LeastSquaresRegressor(1e-3, penalty_factor=[1] * shape[1] + [0], **options)
    expected = model.fit(X, np.append(y, [100, 100])).coef_[:-1]
    assert_same_to_the_codes_rounding(model.fit(X, np.append(y, [CODE, CODE])).coef_[:-1], expected)


@PENALTIES
@pytest.mark.parametrize("code", [99999, -99999, CODE, -CODE])
def test_wild_offsets_act_as_any_that_saturate_their_rows(options, code):
    X, y, weights = classification()
    X[:, 0] += y
    X[:, 1] *= -1
    model = LogisticClassifier(1e-3, **options)
    is_wild = np.isin(np.arange(len(y)), np.flatnonzero(y == 0)[:2])
    expected = model.fit(X, y, weights, offset=100 * np.sign(code) * is_wild).coef_
    assert_allclose(model.fit(X, y, weights, offset=code * is_wild).coef_, expected, atol=1e-6)
    assert model.n_iter_ < 10
