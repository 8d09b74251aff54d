import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import loguniform
from sklearn.datasets import make_moons
from sklearn.model_selection import GridSearchCV, LeaveOneOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_classic import (
    FastGridSearchCV,
    FastRandomizedSearchCV,
    LeastSquaresClassifier,
    LocallyWeightedRegressorCV,
    QuadraticFeatures,
    SoftMarginSVM,
    SoftMarginSVMCV,
    SVMRegressorCV,
)
from sklearn_classic.plotting import SearchDisplay

X, y = make_moons(80, noise=0.2, random_state=0)
PIPELINE = make_pipeline(QuadraticFeatures(), LeastSquaresClassifier())
K, TERMS = "leastsquaresclassifier__k", "quadraticfeatures__terms"


def test_one_parameter_is_a_sorted_curve_on_a_log_axis():
    search = GridSearchCV(PIPELINE, {K: [10, 0.001, 0.1]}, cv=3).fit(X, y)
    display = SearchDisplay.from_estimator(search)
    assert_array_equal(display.line_.get_xdata(), [0.001, 0.1, 10])
    assert_array_equal(display.mean, search.cv_results_["mean_test_score"][[1, 2, 0]])
    assert_array_equal(display.std, search.cv_results_["std_test_score"][[1, 2, 0]])
    assert (display.ax_.get_xlabel(), display.ax_.get_xscale()) == ("k", "log")


def test_two_parameters_are_a_heat_map_or_the_best_over_the_one_left_out(drawn_text):
    search = GridSearchCV(PIPELINE, {K: [0.01, 1, 100], TERMS: ["all", "radial"]}, cv=3).fit(X, y)
    scores = search.cv_results_["mean_test_score"].reshape(3, 2)
    display = SearchDisplay.from_estimator(search)
    assert_array_equal(display.image_.get_array(), scores.T)
    assert drawn_text(display) >= {"k", "terms", "all", "radial"}
    assert_array_equal(SearchDisplay.from_estimator(search, params=TERMS).mean, scores.max(axis=0))


def test_random_candidates_are_points_at_their_values():
    ranges = {"C": loguniform(1e-2, 1e3), "gamma": loguniform(1e-3, 10)}
    search = FastRandomizedSearchCV(SoftMarginSVM(kernel="rbf"), ranges, cv=2, random_state=0)
    results = search.fit(X, y).cv_results_
    table = np.column_stack([results[key] for key in ("param_C", "param_gamma", "mean_test_score")])
    table = table[table[:, 0].argsort()]
    display = SearchDisplay.from_estimator(search, params=["C", "gamma"])
    assert_array_equal(display.image_.get_offsets(), table[:, :2])
    assert_array_equal(display.image_.get_array(), table[:, 2])
    assert (display.ax_.get_xscale(), display.ax_.get_yscale()) == ("log", "log")
    assert display.ax_.get_title() == "best: C = {C:.3g}, gamma = {gamma:.3g}".format(
        **search.best_params_
    )
    line = SearchDisplay.from_estimator(search, params="C").line_
    assert_array_equal(line.get_xydata(), table[:, [0, 2]])
    assert line.get_linestyle() == "None"


def test_random_candidates_may_have_named_levels(drawn_text):
    ranges = {K: loguniform(1e-3, 1), TERMS: ["all", "radial"]}
    search = FastRandomizedSearchCV(PIPELINE, ranges, cv=2, random_state=0).fit(X, y)
    display = SearchDisplay.from_estimator(search)
    assert len(display.image_.get_offsets()) == 10
    assert drawn_text(display) >= {"k", "terms", "all", "radial"}


def test_our_own_searches_are_drawn_from_inside_a_pipeline():
    svm = SoftMarginSVMCV([0.001, 0.1], kernel="rbf", gammas=[0.1, 1, 10], cv=2)
    display = SearchDisplay.from_estimator(make_pipeline(StandardScaler(), svm).fit(X, y))
    assert display.levels == {"k": [0.001, 0.1], "gamma": [0.1, 1, 10]}
    assert display.mean.max() == svm.best_score_

    smoother = LocallyWeightedRegressorCV([0.1, 0.3, 1]).fit(X[:, :1], X[:, 1])
    display = SearchDisplay.from_estimator(smoother)
    assert display.levels["tau"][display.mean.argmax()] == smoother.tau_


def test_one_of_several_scorers_is_chosen_by_name():
    search = GridSearchCV(PIPELINE, {K: [0.1, 1]}, scoring=["f1", "roc_auc"], refit="f1").fit(X, y)
    assert SearchDisplay.from_estimator(search).score_name == "f1"
    display = SearchDisplay.from_estimator(search, metric="roc_auc")
    assert_array_equal(display.mean, search.cv_results_["mean_test_roc_auc"])
    with pytest.raises(ValueError, match="metric must be one of"):
        SearchDisplay.from_estimator(search, metric="recall")
    with pytest.raises(ValueError, match="params must name"):
        SearchDisplay.from_estimator(search, params="tau")


def test_a_grid_that_starts_at_zero_keeps_its_decades_apart():
    search = GridSearchCV(PIPELINE, {K: [0, 0.001, 0.1, 10]}, cv=3).fit(X, y)
    assert SearchDisplay.from_estimator(search).ax_.get_xscale() == "symlog"


def test_a_search_by_leave_one_out_shows_the_standard_error(drawn_text):
    search = GridSearchCV(LeastSquaresClassifier(), {"k": [0.1, 1]}, cv=LeaveOneOut())
    display = SearchDisplay.from_estimator(search.fit(X[:16], y[:16]))
    assert_allclose(display.std, np.sqrt(display.mean * (1 - display.mean) / 16))
    assert "± 1 standard error" in drawn_text(display)


def test_local_regression_shows_the_standard_error_of_its_rows(drawn_text):
    smoother = LocallyWeightedRegressorCV([0.1, 0.3, 1]).fit(X[:, :1], X[:, 1])
    display = SearchDisplay.from_estimator(smoother)
    assert_allclose(display.std, smoother.cv_results_["std_test_score"] / np.sqrt(len(X)))
    assert "± 1 standard error" in drawn_text(display)


def test_an_svm_tuned_by_leave_one_out_shows_the_standard_error(drawn_text):
    svm = SoftMarginSVMCV([0.001, 0.1], cv="loo").fit(X, y)
    display = SearchDisplay.from_estimator(svm)
    assert_array_equal(display.std, svm.cv_results_["sem_test_score"])
    assert "± 1 standard error" in drawn_text(display)


@pytest.mark.parametrize("cv", [2, "loo"])
def test_the_svm_regressors_search_is_drawn_with_a_spread_only_if_it_has_one(cv, drawn_text):
    svm = SVMRegressorCV([0.001, 0.1], cv=cv, scoring="r2").fit(X[:, :1], X[:, 1])
    display = SearchDisplay.from_estimator(svm, params="k")
    assert display.mean.max() == svm.best_score_
    assert any(text.startswith("± 1") for text in drawn_text(display)) == (cv != "loo")


def test_a_gamma_for_each_column_is_labelled_by_its_multiple_or_its_place():
    rows = X * [1000, 1]
    svm = SoftMarginSVMCV([0.001, 0.1], kernel="rbf", cv=2).fit(rows, y)
    display = SearchDisplay.from_estimator(svm)
    assert display.levels["gamma"] == [f"{m} × default" for m in (0.0625, 0.25, 1, 4)]
    assert display.mean.max() == svm.best_score_

    grid = {"gamma": [np.array([1e-6, 1]), [1e-6, 1.0001], 1e-6]}
    search = FastGridSearchCV(SoftMarginSVM(kernel="rbf"), grid, cv=2).fit(rows, y)
    assert SearchDisplay.from_estimator(search).levels == {"gamma": ["array 1", "array 2", 1e-6]}
