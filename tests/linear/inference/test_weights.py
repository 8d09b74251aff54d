"""A report needs to be told what the weights are, since the errors differ fiftyfold."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_classic import LeastSquaresRegressor, LogisticClassifier, marginal_effects, summarize

from ..problems import classification
from .peers import each_model

REPORTS = {
    "summary": lambda model, X, y, w, **options: model.summary(**options),
    "robust": lambda model, X, y, w, **options: model.summary(X, y, w, cov_type="HC1", **options),
    "summarize": lambda model, X, y, w, **options: summarize(model, **options),
    "effects": lambda model, X, y, w, **options: marginal_effects(model, X, **options),
    "influence": lambda model, X, y, w, **options: model.influence(X, y, w, **options),
    "band": lambda model, X, y, w, **options: model.predict_interval(X, **options),
}


@each_model
@pytest.mark.parametrize("report", REPORTS.values(), ids=REPORTS)
def test_weights_other_than_0_and_1_must_be_declared(kind, report):
    X, y, counts = classification()
    # The last of these sum to the number of rows, as weights of 1 do.
    for weights in (counts, np.full(200, 0.5), np.tile([0.5, 1.5], 100)):
        with pytest.raises(ValueError, match=r"'frequency'.*'precision'.*'sampling'"):
            report(kind().fit(X, y, weights), X, y, weights)
    kept = counts > 0
    found = report(kind().fit(X, y, kept), X, y, kept)
    assert repr(found) == repr(report(kind().fit(X, y, kept), X, y, kept, weights="frequency"))


def test_one_weighted_chunk_makes_a_weighted_fit():
    X, y, counts = classification()
    model = LeastSquaresRegressor().partial_fit(X, y, counts).partial_fit(X, y)
    with pytest.raises(ValueError, match="'sampling'"):
        model.summary()


@each_model
def test_survey_weights_imply_a_sandwich_whatever_their_scale(kind):
    X, y, counts = classification()
    model = kind().fit(X, y, 1000 * counts)
    with pytest.raises(ValueError, match="weights='sampling' needs the training data"):
        model.summary(weights="sampling")
    found = model.summary(X, y, 1000 * counts, weights="sampling")
    Z, is_logistic = np.c_[np.ones(200), X], kind is LogisticClassifier
    mean = expit(Z @ found.estimate) if is_logistic else Z @ found.estimate
    curvature = counts * (mean * (1 - mean) if is_logistic else 1)
    moves = Z @ np.linalg.inv(Z.T * curvature @ Z)
    leverage = curvature * (moves * Z).sum(axis=1)
    moves *= (counts * (y - mean) / (1 - leverage))[:, None]
    assert_allclose(found.covariance, moves.T @ moves, rtol=1e-6)
    assert found.fit_statistics["n_obs"] == np.count_nonzero(counts)
    pipeline = make_pipeline(StandardScaler(), kind())
    pipeline.fit(X, y, **{f"{pipeline.steps[1][0]}__sample_weight": counts})
    scaled = summarize(pipeline, X, y, sample_weight=counts, weights="sampling")
    assert_allclose(scaled.p_value[1:], found.p_value[1:], rtol=1e-5)


@each_model
def test_a_band_under_survey_weights_is_that_of_a_contrast(kind):
    X, y, counts = classification()
    model = kind().fit(X, y, counts)
    with pytest.raises(ValueError, match=r"training=\(X, y, sample_weight\)"):
        model.predict_interval(X, weights="sampling")
    found = model.predict_interval(X[:1], weights="sampling", training=(X, y, counts))
    summary = model.summary(X, y, counts, weights="sampling")
    row = summary.contrast(dict(zip(summary.names, [1, *X[0]], strict=True)))
    expected = np.c_[row.lower, row.upper]
    assert_allclose(found, expit(expected) if kind is LogisticClassifier else expected)


def test_a_new_row_under_survey_weights_has_the_noise_of_one_row():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(4000, 1)), rng.integers(500, 1500, 4000)
    y = X[:, 0] + rng.normal(size=4000)
    model = LeastSquaresRegressor().fit(X, y, weights)
    band = model.predict_interval(
        [[0]], 0.95, "prediction", weights="sampling", training=(X, y, weights)
    )
    assert_allclose(band, [[-1.96, 1.96]], atol=0.1)


@each_model
def test_influence_under_survey_weights_ignores_their_scale(kind):
    X, y, _ = classification()
    weights = np.full(200, 1000)
    found = kind().fit(X, y, weights).influence(X, y, weights, weights="sampling")
    for name, expected in kind().fit(X, y).influence(X, y).items():
        assert_allclose(found[name], expected, rtol=1e-6)
