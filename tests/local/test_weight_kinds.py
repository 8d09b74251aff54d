"""Weights that are not declared, and survey weights."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from sklearn_classic import LocallyWeightedRegressor, LocallyWeightedRegressorCV

from . import twin

X, y = twin.wavy(60, 1)
UNEVEN = np.random.default_rng(0).lognormal(size=60)
each_class = pytest.mark.parametrize("cls", [LocallyWeightedRegressor, LocallyWeightedRegressorCV])


@each_class
def test_undeclared_weights_predict_as_counts_and_refuse_every_error(cls):
    counts = 1 + np.arange(60) % 3
    model = cls().fit(X, y, counts)
    assert_array_equal(model.predict(X), cls(weights="frequency").fit(X, y, counts).predict(X))
    # The refusal describes the fit that was made, whatever is set afterwards.
    model = pickle.loads(pickle.dumps(model.set_params(weights="sampling")))
    refusal = r"again with weights='frequency' if .* 'precision' if .* 'sampling' if"
    with pytest.raises(ValueError, match=refusal):
        model.predict_interval(X)
    with pytest.raises(ValueError, match=refusal):
        model.predict(X, return_std=True)
    with pytest.raises(ValueError, match=refusal):
        model.diagnostics()


def test_weights_of_0_and_1_need_no_declaring():
    kept = np.arange(60) % 4 > 0
    model = LocallyWeightedRegressor()
    expected = model.fit(X[kept], y[kept]).predict_interval(X)
    assert_array_equal(model.fit(X, y, kept).predict_interval(X), expected)


@pytest.mark.usefixtures("solver")
@pytest.mark.parametrize("noise", ["constant", "auto"])
def test_survey_errors_are_the_sandwich_of_the_smoother_matrix(noise):
    queries = np.array([[0.5], [2.0], [3.1]])
    model = LocallyWeightedRegressor(0.6, weights="sampling", noise=noise).fit(X, y, UNEVEN)
    L = twin.smoother_matrix(X, X, 1, counts=UNEVEN, tau=0.6)
    at_queries = twin.smoother_matrix(X, queries, 1, counts=UNEVEN, tau=0.6)
    squares = (y - L @ y) ** 2
    row_df = np.square(np.eye(60) - L).sum(axis=1)
    nearness = np.exp(-((queries - X.T) ** 2) / (2 * 0.6**2)) if noise == "auto" else np.ones(60)
    emphasis = nearness * UNEVEN**2
    variance = (emphasis @ squares) / (emphasis @ row_df)
    std = np.sqrt(variance * np.square(at_queries).sum(axis=-1))
    df = (emphasis @ row_df) * emphasis.sum(axis=-1) / np.square(emphasis).sum(axis=-1)

    assert_allclose(model.predict(queries, return_std=True), [at_queries @ y, std])
    expected = stats.t.interval(0.95, df, at_queries @ y, std)
    assert_allclose(model.predict_interval(queries).T, expected)
    population_std = np.sqrt((UNEVEN @ squares) / (UNEVEN @ row_df))
    assert model.diagnostics()["residual_std"] == pytest.approx(population_std)


@each_class
@pytest.mark.parametrize("robust_iter", [0, 2])
def test_the_scale_of_survey_weights_changes_nothing_even_in_a_pickle(cls, robust_iter):
    small = cls(weights="sampling", robust_iter=robust_iter).fit(X, y, UNEVEN / 1024)
    large = cls(weights="sampling", robust_iter=robust_iter).fit(X, y, UNEVEN * 1024)
    large = pickle.loads(pickle.dumps(large))
    for kind in ("confidence", "prediction"):
        assert_allclose(large.predict_interval(X, kind=kind), small.predict_interval(X, kind=kind))
    assert large.diagnostics() == pytest.approx(small.diagnostics())


def test_equal_survey_weights_are_no_weights():
    model = LocallyWeightedRegressor(span=0.5, weights="sampling")
    expected = model.fit(X, y).predict_interval(X)
    assert_allclose(model.fit(X, y, 1000).predict_interval(X), expected)


def test_survey_bands_on_a_grid_are_the_exact_ones():
    X, y = twin.wavy(3000, 1)
    weights = np.random.default_rng(0).lognormal(size=3000)
    model = LocallyWeightedRegressor(span=0.2, weights="sampling")
    exact = model.fit(X, y, weights).predict_interval(X[:50])
    model.set_params(surface="interpolate")
    assert_allclose(model.fit(X, y, weights).predict_interval(X[:50]), exact, atol=1e-3)


@pytest.mark.parametrize("params", [{"span": 0.3}, {"tau": 0.3, "noise": "constant"}, {}], ids=str)
@pytest.mark.parametrize("design", ["near 1,000", "lognormal", "heavy rows are noisy"])
def test_survey_bands_cover(design, params):
    """The truth is a line, so there is no bias. Every run is one target of the same fit."""
    rng = np.random.default_rng(0)
    x, at = rng.uniform(0, 3, (400, 1)), np.linspace(0.1, 2.9, 15)[:, None]
    weights = rng.integers(800, 1200, 400) if design == "near 1,000" else rng.lognormal(size=400)
    sigma = weights**0.5 if design == "heavy rows are noisy" else np.ones(400)
    Y = x + sigma[:, None] * rng.normal(size=(400, 300))
    new = at + rng.choice(sigma, (15, 300), p=weights / weights.sum()) * rng.normal(size=(15, 300))
    model = LocallyWeightedRegressor(weights="sampling", **params).fit(x, Y, weights)
    for kind, truth in [("confidence", at), ("prediction", new)]:
        lower, upper = np.moveaxis(model.predict_interval(at, kind=kind), -1, 0)
        share = np.mean((lower < truth) & (truth < upper))
        assert 0.93 < share < 0.99
