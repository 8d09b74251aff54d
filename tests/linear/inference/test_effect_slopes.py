"""Slopes through steps that bend, against their analytic values."""

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler

from sklearn_classic import LeastSquaresRegressor, marginal_effects

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
_rng = np.random.default_rng(0)
NOISE = _rng.normal(size=500)
UNIFORM = _rng.uniform(size=500)
INCOMES = np.exp(_rng.normal(size=500)) * (np.arange(500) % 10 > 0)
STEPS = {
    "log1p of incomes": (50_000 * INCOMES, np.log1p, lambda x: 1 / (1 + x)),
    "log1p of large incomes": (300_000 * INCOMES, np.log1p, lambda x: 1 / (1 + x)),
    "log over ten decades": (10 ** (10 * UNIFORM - 5), np.log, lambda x: 1 / x),
    "logit": (UNIFORM, lambda x: np.log(x / (1 - x)), lambda x: 1 / (x * (1 - x))),
    "hours in Unix seconds": (
        1.7e9 + 1e5 * UNIFORM,
        lambda x: np.exp(np.sin(x / 3600)) + x / 360_000,
        lambda x: (np.exp(np.sin(x / 3600)) * np.cos(x / 3600) + 0.01) / 3600,
    ),
    "tiny values after a shift": (
        1e-12 * INCOMES**12,
        lambda x: np.log(x + 5),
        lambda x: 1 / (x + 5),
    ),
    "a hinge": (UNIFORM, lambda x: np.maximum(x, 0.4), lambda x: 1.0 * (x > 0.4)),
    "float32": (1 + INCOMES, lambda x: np.log(x.astype("float32")), lambda x: 1 / x),
    "hidden float32": (
        1 + INCOMES,
        lambda x: np.log(x.astype("float32").astype(float)),
        lambda x: 1 / x,
    ),
}


@pytest.mark.parametrize("name", STEPS)
@pytest.mark.parametrize("rows", [slice(None), slice(0, 1), slice(1, 2), slice(5, 9)], ids=str)
def test_the_step_follows_each_value(name, rows):
    x, function, slope = STEPS[name]
    X = x[:, None]
    model = make_pipeline(FunctionTransformer(function), StandardScaler(), LeastSquaresRegressor())
    model.fit(X, function(x) + NOISE)
    expected = slope(x[rows]).mean() * model[-1].coef_[0] / model[1].scale_[0]
    effects = marginal_effects(model, X[rows])
    assert effects.names.tolist() == ["x0"]
    assert effects.estimate[0] == pytest.approx(expected, rel=5e-4)


def test_terms_that_nearly_cancel():
    years = np.round(2000 + 20 * UNIFORM)
    y = (years - 2008) ** 3 + NOISE
    model = make_pipeline(PolynomialFeatures(3), LeastSquaresRegressor()).fit(years[:, None], y)
    cubic = np.polynomial.Polynomial.fit(years, y, 3)
    found = marginal_effects(model, years[:, None]).estimate[0]
    assert found == pytest.approx(cubic.deriv()(years).mean(), rel=1e-4)
