"""The calibrated classifier and the conformal regressor in the Displays."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_blobs
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_classic import (
    CalibratedClassifierLOO,
    ConformalRegressorLOO,
    SoftMarginSVM,
    SVMRegressor,
    plotting,
)

X = np.linspace(0, 6, 41)[:, None]
y = np.sin(X[:, 0]) + np.random.default_rng(0).normal(0, 0.5, 41)


@pytest.fixture(scope="module")
def conformal():
    pipeline = make_pipeline(StandardScaler(), SVMRegressor(kernel="rbf"))
    return ConformalRegressorLOO(pipeline).fit(X, y)


def test_the_conformal_band_is_drawn_as_one_for_new_observations(conformal):
    display = plotting.FitDisplay.from_estimator(conformal, X, y, level=0.9)
    assert_allclose(display.band, conformal.predict_interval(display.grid[:, None], 0.9))
    assert display.band_label == "90% prediction band"


def test_a_conformal_band_that_cannot_be_had_is_refused(conformal):
    with pytest.raises(ValueError, match="at least 99 training rows"):
        plotting.FitDisplay.from_estimator(conformal, X, y, level=0.99)
    with pytest.raises(ValueError, match="ConformalRegressorLOO count rows"):
        plotting.FitDisplay.from_estimator(conformal, X, y, weights="precision")


def test_an_svm_is_sent_to_the_calibrator_whose_curve_is_drawn():
    svm = SoftMarginSVM(kernel="rbf").fit(X, y > 0)
    with pytest.raises(TypeError, match="CalibratedClassifierLOO"):
        plotting.FitDisplay.from_estimator(svm, X, y > 0)
    model = CalibratedClassifierLOO(svm).fit(X, y > 0)
    display = plotting.FitDisplay.from_estimator(model, X, y > 0)
    assert_allclose(display.curve, model.predict_proba(display.grid[:, None])[:, 1])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_margin_display_draws_the_calibrated_probabilities(n_classes):
    rows, labels = make_blobs(45, centers=n_classes, random_state=0)
    model = CalibratedClassifierLOO(SoftMarginSVM()).fit(rows, labels)
    display = plotting.MarginDisplay.from_estimator(model, rows, labels, grid_resolution=10)
    points = np.column_stack([display.xx0.ravel(), display.xx1.ravel()])
    assert_allclose(display.probabilities.reshape(100, -1), model.predict_proba(points))
    assert display.margins_ is None


@pytest.mark.parametrize(
    ("display", "arguments"),
    [
        (plotting.LocalFitDisplay, (X, y)),
        (plotting.MarginDisplay, (X, y)),
        (plotting.PathDisplay, ()),
        (plotting.ResidualDisplay, (X, y)),
        (plotting.SearchDisplay, ()),
        (plotting.TrainingCurveDisplay, ()),
    ],
)
def test_the_other_displays_refuse_it_by_name(conformal, display, arguments):
    with pytest.raises((TypeError, ValueError), match="ConformalRegressorLOO"):
        display.from_estimator(conformal, *arguments)
