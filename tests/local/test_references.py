"""Agreement with published values, with netlib's loess and with Cleveland's lowess."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from skmisc.loess import loess
from statsmodels.nonparametric.smoothers_lowess import lowess

from sklearn_classic import LocallyWeightedRegressor

from . import twin

COLUMNS = {
    "cars": (["speed"], "dist"),
    "mcycle": (["times"], "accel"),
    "ethanol": (["E"], "NOx"),
    "ethanol, both columns": (["C", "E"], "NOx"),
}


@pytest.fixture
def table(dataset):
    def load(name):
        if name == "made up":
            return twin.wavy(70, 1)
        data, (features, target) = dataset(name.split(",")[0]), COLUMNS[name]
        return np.column_stack([data[feature] for feature in features]), data[target]

    return load


def test_the_nist_handbook_example(dataset):
    data = dataset("nist_loess")
    X = data["x"][:, None]
    fitted = LocallyWeightedRegressor(span=1 / 3).fit(X, data["y"]).predict(X)
    assert_allclose(fitted, data["fitted"], rtol=0, atol=1e-9)


@pytest.mark.parametrize(("span", "degree"), [(0.75, 2), (0.4, 1)])
@pytest.mark.parametrize("name", [*COLUMNS, "made up"])
def test_fits_and_standard_errors_agree_with_loess(table, name, span, degree):
    X, y = table(name)
    # loess would divide the columns by a trimmed standard deviation; ours is the plain one.
    # It reads the array's memory column by column, whatever the array's order.
    scaled = (X / X.std(axis=0)).T.reshape(X.shape)
    peer = loess(
        scaled, y, span=span, degree=degree, normalize=False, surface="direct", statistics="exact"
    )
    peer.fit()
    expected = peer.predict(scaled, stderror=True)

    model = LocallyWeightedRegressor(span=span, degree=degree).fit(X, y)
    fitted, std = model.predict(X, return_std=True)
    assert_allclose(fitted, expected.values, atol=1e-8)
    assert_allclose(std, expected.stderr, rtol=1e-8)
    assert model.diagnostics()["effective_df"] == pytest.approx(peer.outputs.trace_hat)
    # The degrees of freedom of t differ a little: δ₁ here, δ₁²/δ₂ there.
    assert_allclose(
        model.predict_interval(X)[:, 1] - fitted, expected.confidence().upper - fitted, rtol=3e-3
    )


@pytest.mark.parametrize("passes", [1, 3])
@pytest.mark.parametrize("name", ["cars", "mcycle", "ethanol", "made up"])
def test_robust_fits_agree_with_lowess(table, name, passes):
    X, y = table(name)
    fitted = LocallyWeightedRegressor(span=0.4, robust_iter=passes).fit(X, y).predict(X)
    assert_allclose(fitted, lowess(y, X[:, 0], 0.4, it=passes, return_sorted=False), atol=1e-8)


def test_the_default_finds_the_trough_of_mcycle(table):
    X, y = table("mcycle")
    assert LocallyWeightedRegressor().fit(X, y).predict(X).min() < -100
