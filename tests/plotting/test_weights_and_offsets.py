import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from sklearn_classic import LeastSquaresRegressor, LocallyWeightedRegressor, LogisticClassifier
from sklearn_classic.plotting import FitDisplay, LocalFitDisplay, MarginDisplay

rng = np.random.default_rng(0)
X, WEIGHTS, OFFSET = rng.normal(size=(80, 2)), rng.lognormal(size=80), rng.normal(-1, 1, 80)
x, y = X[:, :1], X[:, 0] + rng.logistic(size=80)
LABELS = y + OFFSET > 0


@pytest.mark.parametrize("display", [FitDisplay, LocalFitDisplay])
def test_a_weighted_local_fit_gets_its_band_once_the_weights_are_declared(display):
    model = LocallyWeightedRegressor(span=0.8).fit(x, y, WEIGHTS)
    with pytest.warns(UserWarning, match="without its band.*again with weights='frequency'"):
        assert display.from_estimator(model, x, y).band is None
    model.set_params(weights="sampling").fit(x, y, WEIGHTS)
    drawn = display.from_estimator(model, x, y)
    assert_allclose(drawn.band, model.predict_interval(drawn.grid[:, None]))


def test_the_display_takes_the_kind_of_weights_for_a_linear_fit_only():
    model = LeastSquaresRegressor().fit(x, y, WEIGHTS)
    drawn = FitDisplay.from_estimator(model, x, y, weights="precision")
    assert_allclose(drawn.band, model.predict_interval(drawn.grid[:, None], weights="precision"))
    with pytest.raises(ValueError, match="to the local regressor"):
        FitDisplay.from_estimator(LocallyWeightedRegressor().fit(x, y), x, y, weights="precision")


def test_a_curve_and_its_band_are_drawn_at_the_offset():
    model = LogisticClassifier().fit(x, LABELS, offset=OFFSET)
    drawn = FitDisplay.from_estimator(model, x, LABELS, offset=-1)
    assert_allclose(drawn.curve, expit(model.coef_[0] * drawn.grid + model.intercept_ - 1))
    assert_allclose(drawn.band, model.predict_interval(drawn.grid[:, None], offset=-1))


def test_a_boundary_is_drawn_at_the_offset():
    model = LogisticClassifier().fit(X, LABELS, offset=OFFSET)
    drawn = MarginDisplay.from_estimator(model, X, offset=-1, grid_resolution=9)
    points = np.stack([drawn.xx0, drawn.xx1], axis=-1)
    assert_allclose(drawn.scores, points @ model.coef_[0] + model.intercept_ - 1)


@pytest.mark.parametrize(("display", "rows"), [(FitDisplay, x), (MarginDisplay, X)])
def test_a_picture_needs_one_number_as_the_offset(display, rows):
    model = LogisticClassifier().fit(rows, LABELS, offset=OFFSET)
    with pytest.raises(ValueError, match="its picture needs one too"):
        display.from_estimator(model, rows, LABELS)
    with pytest.raises(ValueError, match="offset must be a finite number"):
        display.from_estimator(model, rows, LABELS, offset=OFFSET)
