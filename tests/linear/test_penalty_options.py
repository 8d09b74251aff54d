"""`penalty_factor` and `positive`, against optimality conditions and other libraries."""

import warnings

import numpy as np
import pandas as pd
import pytest
import scipy
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import nnls
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.datasets import load_diabetes
from sklearn.linear_model import ElasticNet
from sklearn.model_selection import GridSearchCV, LeaveOneOut, cross_val_score

from sklearn_classic import (
    FastGridSearchCV,
    LeastSquaresClassifier,
    LeastSquaresRegressor,
    LeastSquaresRegressorCV,
    LogisticClassifier,
    LogisticClassifierCV,
)
from sklearn_classic.exceptions import SeparationWarning

from .problems import MAY_BE_EMPTY, classification, regression

pytestmark = [MAY_BE_EMPTY, pytest.mark.filterwarnings("ignore:The best k")]

FACTORS = np.array([0, 1, 3, 0.2, 0, 1])
KINDS = pytest.mark.parametrize("kind", [LeastSquaresRegressor, LogisticClassifier])


def problem(n_classes, **sizes):
    sizes = {"n_columns": 6} | sizes
    return classification(3, n_classes=n_classes, **sizes) if n_classes else regression(3, **sizes)


def assert_optimal(model, X, y, weights, tol=1e-7):
    W, scores = np.atleast_2d(model.coef_).T, X @ np.atleast_2d(model.coef_).T + model.intercept_
    if isinstance(model, LeastSquaresRegressor):
        slopes = 2 * (scores - y[:, None])
    elif W.shape[1] == 1:
        slopes = expit(scores) - y[:, None]
    else:
        slopes = softmax(scores, axis=1) - np.eye(W.shape[1])[y]
    slopes *= weights[:, None] / weights.sum()
    factors = 1 if model.penalty_factor is None else np.array(model.penalty_factor)[:, None]
    k = model.k or 0
    l1 = 2 * k * model.l1_ratio * factors
    gradient = X.T @ slopes + 2 * k * (1 - model.l1_ratio) * factors * W
    at_zero = (-gradient if model.positive else abs(gradient)) - l1
    assert np.where(W == 0, at_zero, abs(gradient + l1 * np.sign(W))).max() < tol
    assert abs(slopes.sum(axis=0)).max() < tol
    assert not model.positive or W.min() >= 0


@pytest.mark.parametrize("storage", ["dense", "sparse", "dask"])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize(("l1_ratio", "positive"), [(0, False), (1, False), (0, True), (0.5, True)])
def test_optimality_conditions(storage, n_classes, l1_ratio, positive):
    X, y, weights = problem(n_classes)
    X[:, 5] = X[:, 0] - X[:, 2]
    given = sparse.csr_array(X) if storage == "sparse" else X
    if storage == "dask":
        given = pytest.importorskip("dask.array").from_array(X, chunks=(100, 6))
    kind = LogisticClassifier if n_classes else LeastSquaresRegressor
    model = kind(0.02, l1_ratio=l1_ratio, penalty_factor=FACTORS, positive=positive)
    assert_optimal(model.fit(given, y, weights), X, y, weights)
    assert getattr(model, "duality_gap_", 0) <= 1e-8


@KINDS
@pytest.mark.parametrize("shape", [(40, 90), (150, 2100)], ids=str)
@pytest.mark.parametrize(("l1_ratio", "positive"), [(0, False), (1, False), (0.1, True)])
def test_more_columns_than_rows(kind, shape, l1_ratio, positive):
    X, y, weights = problem(2, n_rows=shape[0], n_columns=shape[1])
    X[:, 1] = X[:, 0]
    X = sparse.csr_array(X * (abs(X) > 1))
    factors = np.append([0, 0], np.linspace(0.5, 2, shape[1] - 2))
    model = kind(0.02, l1_ratio=l1_ratio, penalty_factor=factors, positive=positive)
    assert_optimal(model.fit(X, y, weights), X, y, weights)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_positive_with_no_penalty(n_classes):
    X, y, weights = problem(n_classes)
    model = LogisticClassifier(positive=True).fit(X, y, weights)
    assert_optimal(model, X, y, weights)
    assert (model.coef_ == 0).any()


@pytest.mark.parametrize("noise", [1, 1e-6, 0])
@pytest.mark.parametrize("shape", [(60, 8), (20, 50), (700, 520)], ids=str)
@pytest.mark.skipif(
    scipy.__version__.startswith(("1.13.", "1.14.")), reason="This SciPy's nnls can loop for ever."
)
def test_positive_is_nnls(noise, shape):
    rng = np.random.default_rng(0)
    X = rng.random(shape)
    y = X @ np.maximum(rng.normal(size=shape[1]), 0) + noise * rng.normal(size=len(X))
    model = LeastSquaresRegressor(positive=True, fit_intercept=False).fit(X, y)
    assert_allclose(model.predict(X), X @ nnls(X, y)[0], atol=1e-6)
    assert model.coef_.min() >= 0


@pytest.mark.parametrize("l1_ratio", [0.3, 1])
def test_positive_is_scikit_learns(l1_ratio):
    X, y, _ = problem(0)
    theirs = ElasticNet(0.1, l1_ratio=l1_ratio, positive=True, tol=1e-13).fit(X, y)
    ours = LeastSquaresRegressor(0.1, l1_ratio=l1_ratio, positive=True).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-9)
    assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)


@pytest.mark.parametrize("n_classes", [0, 2])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_factors_are_glums(n_classes, l1_ratio):
    glum = pytest.importorskip("glum")
    X, y, _ = problem(n_classes)
    kind = LogisticClassifier if n_classes else LeastSquaresRegressor
    ours = kind(0.02, l1_ratio=l1_ratio, penalty_factor=FACTORS).fit(X, y)
    theirs = glum.GeneralizedLinearRegressor(
        family="binomial" if n_classes else "normal",
        alpha=0.04 if n_classes else 0.02,
        l1_ratio=l1_ratio,
        P1=FACTORS,
        P2=FACTORS,
        gradient_tol=1e-10,
    ).fit(X, y)
    assert_allclose(ours.coef_.ravel(), theirs.coef_, atol=1e-7)


# From R's glmnet 5.0 at thresh=1e-22; for the multinomial, the last class's. Where `is_bounded`, it
# had standardize=FALSE, penalty.factor=c(0, 1, 3, 0.5, 2) and lower.limits=0.
@pytest.mark.parametrize(
    ("cuts", "strength", "alpha", "is_bounded", "expected"),
    [
        ([], 5, 0.4, False, [0.0076162675, -4.0033427, 7.8434558, 1.2836342, 0.039697232]),
        ([], 5, 0, False, [0.12757362, -8.8147606, 7.9015488, 1.364699, 0.075145665]),
        ([], 5, 0.4, True, [0.065746558, 0, 8.0839851, 1.3705591, 0.072663033]),
        ([140], 0.05, 0.4, False, [0, -0.10207486, 0.16651738, 0.031521036, 0]),
        ([140], 0.05, 0.4, True, [0.0024587003, 0, 0.2022583, 0.041423365, 0.00029081225]),
        ([100, 200], 0.05, 0.4, False, [0, 0, 0.15331414, 0.030842663, 0.0030051725]),
    ],
)
def test_the_manuals_conversion_gives_glmnets_fit(cuts, strength, alpha, is_bounded, expected):
    X, y = load_diabetes(return_X_y=True, scaled=False)
    if cuts:
        model, y = LogisticClassifier(strength / 2, l1_ratio=alpha), np.searchsorted(cuts, y)
    else:
        k = strength * (alpha + (1 - alpha) / np.std(y))
        model = LeastSquaresRegressor(k, l1_ratio=alpha * strength / k)
    factors = np.array([0, 1, 3, 0.5, 2])
    model.set_params(
        penalty_factor=factors / factors.mean() if is_bounded else "std", positive=is_bounded
    )
    assert_allclose(np.atleast_2d(model.fit(X[:, :5], y).coef_)[-1], expected, rtol=1e-6)


@pytest.mark.parametrize(("n_classes", "n_columns"), [(2, 40), (3, 14)])
@pytest.mark.parametrize("options", [{}, {"positive": True}], ids=str)
def test_a_fit_large_enough_for_a_subsample_and_an_old_hessian(n_classes, n_columns, options):
    X, y, weights = problem(n_classes, n_rows=20_000, n_columns=n_columns)
    X = sparse.csr_array(X * (abs(X) > 1))
    model = LogisticClassifier(1e-3, l1_ratio=1, **options).fit(X, y, weights)
    assert_optimal(model, X, y, weights)


@KINDS
@pytest.mark.parametrize("l1_ratio", [0, 0.5])
def test_std_is_the_fit_to_standardised_columns(kind, l1_ratio):
    X, y, weights = problem(2)
    X *= 10.0 ** np.arange(-3, 3)
    spreads = np.repeat(X, weights, axis=0).std(axis=0)
    model = kind(0.02, l1_ratio=l1_ratio, penalty_factor="std").fit(X, y, weights)
    scaled = kind(0.02, l1_ratio=l1_ratio).fit(X / spreads, y, weights)
    assert_allclose(model.coef_ * spreads, scaled.coef_, atol=1e-8)


@pytest.mark.parametrize("options", [{}, {"positive": True}, {"l1_ratio": 0.5}], ids=str)
def test_chunks_give_the_whole_fit(options):
    X, y, _ = problem(3)
    model = LeastSquaresClassifier(0.05, penalty_factor="std", **options)
    chunked = clone(model).partial_fit(X[:50], y[:50], [0, 1, 2]).partial_fit(X[50:], y[50:])
    assert_allclose(chunked.coef_, model.fit(X, y).coef_, atol=1e-9)


@KINDS
def test_factors_by_name(kind):
    X, y, _ = problem(2)
    frame, named = pd.DataFrame(X, columns=list("abcdef")), {"e": 0, "a": 0, "c": 3, "d": 0.2}
    expected = kind(0.1, penalty_factor=FACTORS).fit(X, y).coef_
    for factors in named, pd.Series(named):
        assert_allclose(kind(0.1, penalty_factor=factors).fit(frame, y).coef_, expected)
    with pytest.raises(ValueError, match=r"penalty_factor names 'z'"):
        kind(0.1, penalty_factor={"z": 0}).fit(frame, y)


@pytest.mark.parametrize("kind", [LeastSquaresRegressor, LogisticClassifier, LogisticClassifierCV])
@pytest.mark.parametrize("factors", [[-1] * 6, [np.nan] * 6, [1], {"a": 0}, {"a": -1}, "sd", 2])
def test_bad_factors_are_refused(kind, factors):
    with pytest.raises(ValueError, match="penalty_factor"):
        kind(penalty_factor=factors).fit(*problem(2))


@KINDS
def test_inference_is_refused_under_a_bound(kind):
    X, y, _ = problem(2)
    with pytest.raises(ValueError, match="positive=False"):
        kind(positive=True).fit(X, y).summary()


@pytest.mark.parametrize("options", [{"positive": True}, {"k": 1, "penalty_factor": "std"}])
def test_bands_that_would_be_wrong_are_refused(options):
    X, y, _ = problem(0)
    with pytest.raises(ValueError, match="positive=False"):
        LeastSquaresRegressor(**options).fit(X, y).predict_interval(X)


@pytest.mark.parametrize("options", [{"solver": "gd"}, {"firth": True}], ids=str)
def test_positive_needs_newtons_method(options):
    with pytest.raises(ValueError, match="positive=True needs"):
        LogisticClassifier(positive=True, **options).fit(*problem(2))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("options", [{}, {"l1_ratio": 1}, {"positive": True}], ids=str)
def test_an_unpenalised_column_that_separates_is_named(n_classes, options):
    X, y, _ = problem(n_classes)
    X[:, 4] = (y == 1) & (X[:, 1] > 0)
    frame = pd.DataFrame(X, columns=list("abcdef"))
    with pytest.warns(SeparationWarning, match="by .*'e'.*penalty_factor"):
        model = LogisticClassifier(0.01, penalty_factor=FACTORS, **options).fit(frame, y)
    assert model.separated_
    assert model.converged_
    assert not LogisticClassifier(0.01, penalty_factor={"a": 0}, **options).fit(frame, y).separated_


@pytest.mark.parametrize(
    "options",
    [
        {"positive": True},
        {"k": 0.01, "l1_ratio": 1},
        {"k": 0.01, "l1_ratio": 1, "penalty_factor": FACTORS},
    ],
    ids=["positive", "lasso", "unpenalised"],
)
def test_a_code_for_missing_on_its_own_side_changes_nothing(options):
    X, y, _ = problem(2)
    rows = np.flatnonzero(y)[:2]
    X[rows, 0] = 1000
    expected = LogisticClassifier(**options).fit(X, y).coef_
    X[rows, 0] = 9999999999
    assert_allclose(LogisticClassifier(**options).fit(X, y).coef_, expected, atol=1e-7)


def test_a_bound_can_prevent_separation():
    X, y, _ = problem(2)
    X[:, 4] = y
    with pytest.warns(SeparationWarning):
        LogisticClassifier(positive=True).fit(X, y)
    X[:, 4] = -y
    assert_optimal(LogisticClassifier(positive=True).fit(X, y), X, y, np.ones(len(y)))


@pytest.mark.parametrize("stop", [{"max_iter": 1}, {"max_iter": 2}, {"tol": 0.3}, {"tol": 1e-2}])
@pytest.mark.parametrize("positive", [False, True])
def test_the_gap_bounds_the_distance_from_the_optimum(stop, positive):
    X, y, _ = problem(2)
    X[:, 4] = X[:, 0] + 1e-3 * (X[:, 4] + y)
    model = LogisticClassifier(0.01, l1_ratio=1, penalty_factor=FACTORS, positive=positive)
    with warnings.catch_warnings(action="ignore"):
        early = clone(model).set_params(**stop).fit(X, y)
    losses = np.logaddexp(0, (1 - 2 * y) * early.decision_function(X))
    value = losses.mean() + 0.02 * FACTORS @ abs(early.coef_[0])
    assert 1 - model.fit(X, y).loss_curve_[-1] / value <= early.duality_gap_ + 1e-14


@pytest.mark.parametrize("n_classes", [0, 3])
@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("factors", [FACTORS, "std", {"a": 0}], ids=["array", "std", "dict"])
def test_shared_searches_score_as_separate_fits_do(n_classes, positive, factors):
    X, y, _ = problem(n_classes)
    frame = pd.DataFrame(X, columns=list("abcdef"))
    kind = LogisticClassifier if n_classes else LeastSquaresRegressor
    model, grid = (
        kind(penalty_factor=factors, positive=positive),
        {"k": [0.1, 0.02, 0.001], "l1_ratio": [0, 1]},
    )
    options = {"cv": 2, "scoring": "neg_log_loss" if n_classes else None}
    ours, theirs = (
        search(model, grid, **options).fit(frame, y).cv_results_["mean_test_score"]
        for search in (FastGridSearchCV, GridSearchCV)
    )
    assert_allclose(ours, theirs, atol=1e-7)


@pytest.mark.parametrize("n_columns", [6, 30, 2100])
def test_leave_one_out_with_factors(n_columns):
    X, y, _ = problem(0, n_rows=12, n_columns=n_columns)
    X, factors = sparse.csr_array(X), np.append(FACTORS, np.full(n_columns - 6, 2))
    model = LeastSquaresRegressorCV([0.3], penalty_factor=factors).fit(X, y)
    plain = LeastSquaresRegressor(0.3, penalty_factor=factors)
    scores = cross_val_score(plain, X, y, cv=LeaveOneOut(), scoring="neg_mean_squared_error")
    assert model.best_score_ == pytest.approx(scores.mean())


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize(
    ("store", "options"),
    [
        (np.asarray, {"penalty_factor": FACTORS}),
        (sparse.csr_array, {"penalty_factor": FACTORS, "fit_intercept": False}),
        (np.asarray, {}),
    ],
    ids=["unpenalised", "sparse", "plain"],
)
def test_the_default_path_starts_where_the_first_penalised_column_enters(
    n_classes, positive, store, options
):
    X, y, weights = problem(n_classes)
    # An unpenalised column that is lognormal, and two strong ones that fall as y rises.
    X[:, 0] = np.exp(X[:, 0] + y / y.std())
    X[:, [1, 4]] -= (y / y.std())[:, None]
    is_penalised = options.get("penalty_factor", np.ones(6)) > 0
    options = options | {"l1_ratio": 1, "positive": positive}
    search = LogisticClassifierCV if n_classes else LeastSquaresRegressorCV
    model = search(2, cv=2, store_path=True, **options).fit(store(X), y, weights)
    assert not model.path_coef_[0][..., is_penalised].any()
    kind = LogisticClassifier if n_classes else LeastSquaresRegressor
    below = kind(0.999 * model.path_ks_[0], **options).fit(X, y, weights)
    assert below.coef_[..., is_penalised].any()


@pytest.mark.parametrize("positive", [False, True])
def test_a_column_in_large_units_does_not_keep_the_others_off_a_wide_path(positive):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 100))
    y = X[:, 0] + X[:, 1] - X[:, 2] + 0.3 * rng.normal(size=60)
    X[:, 2] *= 1e4
    model = LeastSquaresRegressorCV(l1_ratio=1, positive=positive).fit(X, y)
    assert model.coef_[:2].min() > 0.5


@pytest.mark.parametrize(
    "model",
    [
        LeastSquaresRegressor(),
        LeastSquaresClassifier(0.1),
        LogisticClassifier(),
        LogisticClassifier(0.01, l1_ratio=1),
        LeastSquaresRegressorCV(2, l1_ratio=1),
        LogisticClassifierCV(2),
    ],
    ids=str,
)
def test_a_bound_that_keeps_out_every_column_is_named(model):
    X, y, _ = problem(2)
    with pytest.warns(UserWarning, match=r"Every coefficient is 0.*set positive=False"):
        clone(model).set_params(positive=True).fit(X - 3 * X.std(axis=0) * y[:, None], y)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("positive", [False, True])
def test_the_one_standard_error_rule_and_the_path(n_classes, positive):
    X, y, _ = problem(n_classes)
    kind = LogisticClassifierCV if n_classes else LeastSquaresRegressorCV
    options = {"penalty_factor": "std", "positive": positive}
    model = kind(8, l1_ratio=[0.5, 1], cv=4, rule="one_se", store_path=True, **options).fit(X, y)
    table = pd.DataFrame(model.cv_results_)
    best = table.mean_test_score.idxmax()
    least = table.mean_test_score[best] - table.filter(like="split").sem(axis=1)[best]
    path = table[table.param_l1_ratio == table.param_l1_ratio[best]]
    assert model.best_index_ == path[path.mean_test_score >= least].param_k.idxmax()
    assert model.k_ == model.best_params_["k"] == table.param_k[model.best_index_]
    assert_array_equal(model.path_ks_, path.param_k)
    plain = LogisticClassifier if n_classes else LeastSquaresRegressor
    fits = {k: plain(k, l1_ratio=model.l1_ratio_, **options).fit(X, y).coef_ for k in path.param_k}
    assert_allclose(model.path_coef_, list(fits.values()), atol=1e-6)
    assert_allclose(model.coef_, fits[model.k_])


def test_the_rule_under_leave_one_out():
    X, y, _ = problem(0)
    model = LeastSquaresRegressorCV([0, 0.01, 0.1, 0.3, 100], rule="one_se", store_path=True)
    assert model.fit(X, y).k_ > clone(model).set_params(rule="best").fit(X, y).k_
    assert_allclose(model.path_coef_[-1], LeastSquaresRegressor().fit(X, y).coef_)
    with pytest.raises(ValueError, match="cv=5"):
        model.set_params(scoring="r2").fit(X, y)
