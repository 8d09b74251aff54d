import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from sklearn_classic import LocallyWeightedRegressor, LocallyWeightedRegressorCV

from . import twin


@pytest.mark.usefixtures("solver")
@pytest.mark.parametrize("degree", [1, 2])
@pytest.mark.parametrize("near", [{"tau": np.array([0.5, 2, 1])}, {"span": 0.3}], ids=str)
def test_fits_slopes_and_errors_are_those_of_each_query_s_ridge_regression(near, degree):
    X, y = twin.wavy(60, 3)
    X[:, 2] = X[:, 2] > 2  # Its square is itself.
    counts, queries = 1 + np.arange(60) % 3, 1.3 * twin.wavy(9, 3, seed=1)[0]
    model = LocallyWeightedRegressor(degree=degree, k=0.02, weights="frequency", **near)
    model.fit(X, y, counts)

    X, y = X.repeat(counts, axis=0), y.repeat(counts)
    operators = np.array([twin.operator(X, query, degree, k=0.02, **near) for query in queries])
    L = twin.smoother_matrix(X, X, degree, k=0.02, **near)
    sigma = np.linalg.norm(y - L @ y) / np.linalg.norm(np.eye(len(X)) - L)
    expected = [operators[:, 0] @ y, sigma * np.linalg.norm(operators[:, 0], axis=1)]
    assert_allclose(model.predict(queries, return_std=True), expected, atol=1e-9)
    assert_allclose(model.local_slopes(queries), operators[:, 1:4] @ y, atol=1e-9)
    assert model.diagnostics()["effective_df"] == pytest.approx(np.trace(L))


@pytest.mark.parametrize("degree", [1, 2])
@pytest.mark.parametrize(("name", "value"), [("tau", 0.3), ("span", 0.4)])
def test_leave_one_out_error_equals_that_of_refits(name, value, degree):
    X, y = twin.wavy(25, 1)
    model = LocallyWeightedRegressor(degree=degree, k=0.05, **{name: value})
    expected = np.mean((cross_val_predict(model, X, y, cv=LeaveOneOut()) - y) ** 2)
    search = LocallyWeightedRegressorCV(degree=degree, k=0.05, **{f"{name}s": [value]}).fit(X, y)
    assert -search.best_score_ == pytest.approx(expected)
    assert search.diagnostics()["loo_mse"] == pytest.approx(expected)


@pytest.mark.parametrize("near", [{"tau": 0.2}, {"span": 0.2, "degree": 2}], ids=str)
def test_interpolation_keeps_the_ridge(near):
    X, y = twin.wavy(20_000, 1)
    grid, exact = (
        LocallyWeightedRegressor(k=0.05, surface=surface, **near).fit(X, y).predict(X[:100])
        for surface in ("interpolate", "exact")
    )
    assert 0 < np.abs(grid - exact).max() < 2e-4 * y.std()


def test_a_far_query_warns_once_and_a_ridge_brings_it_back():
    X, y = twin.wavy(200, 2)
    far = [[300, 2], [2, -500]]
    with pytest.warns(UserWarning, match="k=0.003") as caught:
        LocallyWeightedRegressor(span=0.1).fit(X, y).predict(far)
    assert len(caught) == 1
    with warnings.catch_warnings(action="error"):
        fitted = LocallyWeightedRegressor(span=0.1, k=0.003).fit(X, y).predict(far)
        LocallyWeightedRegressor(span=0.1).fit(X, np.full(200, 0.1)).predict(far)
    assert ((y.min() < fitted) & (fitted < y.max())).all()


@pytest.mark.parametrize(("query", "warns"), [(1.99, 0), (2.01, 1), (-0.99, 0), (-1.01, 1)])
def test_the_warning_starts_one_range_outside_y(query, warns, recwarn):
    x = np.linspace(0, 1, 9)
    LocallyWeightedRegressor(1.0).fit(x[:, None], 5 + 3 * x).predict([[query]])
    assert len(recwarn) == warns


def test_a_ridge_on_a_local_mean_warns():
    with pytest.warns(UserWarning, match=r"k=0\.1 has no effect"):
        LocallyWeightedRegressor(degree=0, k=0.1).fit(*twin.wavy(20, 1))
