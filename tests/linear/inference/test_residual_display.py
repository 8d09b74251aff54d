import matplotlib
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_classic import LeastSquaresRegressor, LogisticClassifier
from sklearn_classic.plotting import ResidualDisplay

from ..problems import classification, regression
from .peers import each_model, fitted


@pytest.fixture(autouse=True)
def no_windows():
    matplotlib.use("agg")
    yield
    pyplot.close("all")


def points(display):
    return [np.asarray(ax.collections[0].get_offsets()).T for ax in display.ax_.flat]


def test_the_panels_of_least_squares_show_statsmodels_values():
    X, y, _ = regression()
    y[11] += 40
    model = make_pipeline(StandardScaler(), LeastSquaresRegressor()).fit(X, y)
    display, peer = ResidualDisplay.from_estimator(model, X, y), sm.OLS(y, sm.add_constant(X)).fit()
    influence, shown = peer.get_influence(), points(display)
    studentized = influence.resid_studentized
    assert_allclose(shown[0], [peer.fittedvalues, peer.resid])
    assert_allclose(
        shown[1], [stats.norm.ppf((stats.rankdata(studentized) - 0.5) / 60), studentized]
    )
    assert_allclose(shown[2], [peer.fittedvalues, np.sqrt(np.abs(studentized))])
    assert_allclose(shown[3], [influence.hat_matrix_diag, studentized])
    assert [ax.texts[0].get_text() for ax in display.ax_.flat] == ["11"] * 4
    (contour,) = [line for line in display.ax_[1, 1].lines if line.get_label().endswith("0.5")]
    leverage, bound = contour.get_data()
    assert_allclose(bound**2 * leverage / (1 - leverage) / 5, 0.5)


def test_the_panels_of_logistic_regression_show_statsmodels_values():
    X, y, _ = classification()
    labels, offset = np.array(["no", "yes"])[y].tolist(), np.cos(np.arange(200))
    model = LogisticClassifier().fit(X, labels, offset=offset)
    shown = points(ResidualDisplay.from_estimator(model, X, labels, offset=offset))
    peer = fitted(sm.GLM(y, sm.add_constant(X), sm.families.Binomial(), offset))
    sizes = np.abs(peer.resid_deviance) / np.sqrt(1 - peer.get_influence().hat_matrix_diag)
    assert_allclose(shown[0], [peer.predict(which="linear"), peer.resid_pearson], rtol=1e-6)
    assert_allclose(
        shown[1], [stats.halfnorm.ppf((stats.rankdata(sizes) - 0.5) / 200), sizes], 1e-6
    )


def test_precision_weights_scale_the_residuals_and_a_weight_of_0_hides_a_row():
    X, y, weights = regression()
    model, kept = LeastSquaresRegressor().fit(X, y, weights), weights > 0
    display = ResidualDisplay.from_estimator(model, X, y, weights, weights="precision")
    peer = sm.WLS(y[kept], sm.add_constant(X[kept]), weights[kept]).fit()
    assert_allclose(points(display)[0], [peer.fittedvalues, peer.wresid])


@each_model
def test_two_groups_draw_on_given_axes(kind):
    X, y = (np.arange(40) % 2)[:, None], np.arange(40) % 3 == 0
    figure, axes = pyplot.subplots(1, 4)
    display = ResidualDisplay.from_estimator(kind().fit(X, y), X, y, ax=axes)
    assert display.figure_ is figure
    assert [shown.shape for shown in points(display)] == [(2, 40)] * 4
    figure.canvas.draw()
    with pytest.raises(ValueError, match="four Axes"):
        display.plot(axes[0])


def test_other_fits_are_refused():
    X, y, _ = regression()
    with pytest.raises(TypeError, match="got LinearRegression"):
        ResidualDisplay.from_estimator(LinearRegression().fit(X, y), X, y)
    with pytest.raises(ValueError, match="penalty"):
        ResidualDisplay.from_estimator(LeastSquaresRegressor(1.0).fit(X, y), X, y)
    with pytest.raises(ValueError, match="no residuals"):
        ResidualDisplay.from_estimator(LeastSquaresRegressor().fit(X, 0 * y), X, 0 * y)


def test_rows_are_labelled_by_the_frames_index():
    X, y, _ = regression()
    y[11] += 40
    X = pd.DataFrame(X, index=[f"$firm_{row}^$" for row in range(len(X))])
    model = make_pipeline(StandardScaler(), LeastSquaresRegressor()).fit(X, y)
    display = ResidualDisplay.from_estimator(model, X, y)
    assert [ax.texts[0].get_text() for ax in display.ax_.flat] == ["$firm_11^$"] * 4
    display.figure_.canvas.draw()


@pytest.mark.filterwarnings("ignore::sklearn_classic.exceptions.SeparationWarning")
def test_under_separation_it_draws_the_fit_to_the_other_rows():
    X, y, _ = classification()
    flagged = np.c_[X, np.arange(200) == 0]
    display = ResidualDisplay.from_estimator(LogisticClassifier().fit(flagged, y), flagged, y)
    expected = LogisticClassifier().fit(X[1:], y[1:]).decision_function(X[1:])
    assert_allclose(display.fitted[1:], expected, atol=1e-7)
