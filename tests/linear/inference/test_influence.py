import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse

from sklearn_classic import LeastSquaresRegressor, LogisticClassifier

from ..problems import classification, in_raw_units, regression
from .peers import each_model, fitted


def assert_agrees(found, peer):
    expected = peer.get_influence()
    assert list(found) == ["leverage", "studentized_residual", "cooks_distance"]
    assert_allclose(found["leverage"], expected.hat_matrix_diag, rtol=1e-6)
    assert_allclose(found["studentized_residual"], expected.resid_studentized, rtol=1e-6)
    assert_allclose(found["cooks_distance"], expected.cooks_distance[0], rtol=1e-6)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, in_raw_units])
def test_least_squares_agrees_with_statsmodels(container):
    X, y, weights = regression()
    A, rows, weights = sm.add_constant(X), container(X), (weights + 1) / 70
    assert_agrees(LeastSquaresRegressor().fit(rows, y).influence(rows, y), sm.OLS(y, A).fit())
    model, rooted = LeastSquaresRegressor().fit(rows, y, weights), np.sqrt(weights)
    whitened = sm.OLS(rooted * y, rooted[:, None] * A).fit()
    assert_agrees(model.influence(rows, y, weights, weights="precision"), whitened)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, in_raw_units])
def test_logistic_regression_agrees_with_statsmodels(container):
    X, y, _ = classification()
    rows, labels, offset = container(X), np.array(["no", "yes"])[y], np.cos(np.arange(200))
    found = (
        LogisticClassifier().fit(rows, labels, offset=offset).influence(rows, labels, offset=offset)
    )
    assert_agrees(found, fitted(sm.GLM(y, sm.add_constant(X), sm.families.Binomial(), offset)))


@each_model
def test_a_weight_counts_rows(kind):
    X, y, weights = classification()
    rows = np.arange(200).repeat(weights)
    weighted = kind().fit(X, y, weights).influence(X, y, weights, weights="frequency")
    for name, values in kind().fit(X[rows], y[rows]).influence(X[rows], y[rows]).items():
        assert_allclose(weighted[name][rows], values, rtol=1e-6)
        assert_allclose(weighted[name][weights == 0], np.nan if "residual" in name else 0)
    with pytest.raises(ValueError, match="influence needs the same X, y and sample_weight"):
        kind().fit(X, y, weights).influence(X, y, weights="frequency")


def test_a_category_of_one_row_has_leverage_1_and_no_hc3():
    X, y, _ = regression()
    rows = np.c_[X, np.arange(60) == 7]
    model, rest = LeastSquaresRegressor().fit(rows, y), np.arange(60) != 7
    found = model.influence(rows, y)
    without = LeastSquaresRegressor().fit(X[rest], y[rest]).influence(X[rest], y[rest])
    assert found["leverage"][7] == 1
    assert np.isnan([found["studentized_residual"][7], found["cooks_distance"][7]]).all()
    assert_allclose(found["studentized_residual"][rest], without["studentized_residual"])
    with pytest.raises(ValueError, match=r"0 in row 7.*HC1"):
        model.summary(rows, y, cov_type="HC3")
    peer = sm.OLS(y, sm.add_constant(rows)).fit(cov_type="HC1")
    with pytest.warns(UserWarning, match="errors of 'x4' show NaN.*a single row"):
        errors = model.summary(rows, y, cov_type="HC1").std_error
    assert_allclose(errors, [*peer.bse[:-1], np.nan])
