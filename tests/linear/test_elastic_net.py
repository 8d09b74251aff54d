import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import logsumexp, softmax
from sklearn.datasets import load_diabetes
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import ElasticNet, Lasso

from sklearn_classic import (
    LeastSquaresClassifier,
    LeastSquaresRegressor,
    LeastSquaresRegressorCV,
    LogisticClassifier,
    LogisticClassifierCV,
)
from sklearn_classic.linear.elastic_net import active_set, problems, solver
from sklearn_classic.linear.newton.equations import MAX_CG_STEPS, truncated_cg

from ..peers import logistic_regression
from .problems import (
    MAY_BE_EMPTY,
    class_scores,
    classification,
    in_raw_units,
    regression,
    seeds,
    word_counts,
)

ratios = st.sampled_from([0.05, 0.5, 1.0])
strengths = st.sampled_from([1e-5, 1e-3, 0.03, 1.0])


def violation(model, X, y, weights=None):
    """The largest miss of the optimality conditions, by a standardised column."""
    X = X.toarray() if sparse.issparse(X) else X
    weights = np.ones(len(X)) / len(X) if weights is None else weights / weights.sum()
    coef, k, ratio = np.atleast_2d(model.coef_), model.k, model.l1_ratio
    if isinstance(model, LogisticClassifier):
        slopes = softmax(class_scores(model, X), axis=1) - (y[:, None] == model.classes_)
        slopes = slopes[:, -len(coef) :]
    else:
        slopes = 2 * (model.predict(X) - y).reshape(len(X), -1) / np.std(y)
        k = k / np.std(y)
    X = X - weights @ X * model.fit_intercept
    gradient = (slopes.T * weights) @ X + 2 * k * (1 - ratio) * coef
    excess = np.maximum(np.abs(gradient) - 2 * k * ratio, 0)
    misses = np.where(coef == 0, excess, np.abs(gradient + 2 * k * ratio * np.sign(coef)))
    spread = np.sqrt(weights @ X**2) + np.sqrt(k)
    return max((misses / spread).max(), np.abs(weights @ slopes).max() * model.fit_intercept)


@pytest.mark.parametrize("l1_ratio", [0.3, 1.0])
@pytest.mark.parametrize("shape", [(80, 10), (30, 100)])
def test_k_is_elastic_nets_alpha(l1_ratio, shape):
    X, y, weights = regression(0, *shape)
    model = LeastSquaresRegressor(0.3, l1_ratio=l1_ratio).fit(X, y, weights)
    peer = ElasticNet(0.3, l1_ratio=l1_ratio, tol=1e-13, max_iter=10**5).fit(X, y, weights)
    assert_allclose(model.coef_, peer.coef_, atol=1e-8)
    assert_array_equal(model.coef_ == 0, peer.coef_ == 0)
    assert model.intercept_ == pytest.approx(peer.intercept_)
    assert 0 <= model.duality_gap_ < 1e-12
    assert (model.converged_, model.stop_reason_) == (True, "tol")


@pytest.mark.parametrize("l1_ratio", [0.3, 1.0])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_c_is_that_of_saga(l1_ratio, n_classes):
    X, y, _ = classification(0, 150, 8, n_classes)
    model = LogisticClassifier(C=0.2, l1_ratio=l1_ratio).fit(X, y)
    params = {"l1_ratio": l1_ratio, "tol": 1e-12, "max_iter": 10**5, "random_state": 0}
    peer = logistic_regression(1 / (2 * 0.2 * 150), 150, solver="saga", **params).fit(X, y)
    assert_allclose(model.coef_, peer.coef_, atol=1e-7)
    assert_array_equal(model.coef_ == 0, peer.coef_ == 0)
    assert_allclose(model.intercept_, peer.intercept_, atol=1e-7)


@MAY_BE_EMPTY
@given(seeds, strengths, ratios, st.booleans(), st.sampled_from([(60, 5), (15, 40)]))
def test_least_squares_is_optimal_on_raw_dependent_columns(seed, k, l1_ratio, intercept, shape):
    X, y, weights = regression(seed, *shape)
    X = in_raw_units(X, seed) if intercept else X
    X = np.c_[X, X[:, 0], X[:, 1] + X[:, 2], np.ones(len(X))]
    model = LeastSquaresRegressor(k, l1_ratio=l1_ratio, fit_intercept=intercept).fit(X, y, weights)
    assert violation(model, X, y, weights) < 1e-7


@MAY_BE_EMPTY
@given(seeds, strengths, ratios, st.sampled_from([2, 3, 4]), st.sampled_from([(100, 5), (25, 30)]))
def test_logistic_regression_is_optimal_on_raw_columns(seed, k, l1_ratio, n_classes, shape):
    X, y, weights = classification(seed, *shape, n_classes)
    X = np.c_[X * 10.0 ** (np.arange(shape[1]) % 5 - 2) + 2000, X[:, 0]]
    model = LogisticClassifier(k, l1_ratio=l1_ratio).fit(X, y, weights + 1)
    assert violation(model, X, y, weights + 1) < 1e-7
    assert model.duality_gap_ <= 1e-8


@pytest.mark.parametrize("l1_ratio", [0.02, 1.0])
@pytest.mark.parametrize("n_classes", [None, 2, 4])
def test_wide_sparse_rows(l1_ratio, n_classes):
    X, y = word_counts(400, 3000)
    model = LeastSquaresRegressor(0.01, l1_ratio=l1_ratio)
    if n_classes:
        y = np.argsort(np.argsort(y)) * n_classes // len(y)
        model = LogisticClassifier(1e-3, l1_ratio=l1_ratio)
    assert violation(model.fit(X, y), X, y) < 1e-7
    assert 0 < np.mean(model.coef_ != 0) < 0.7


@pytest.mark.parametrize("max_iter", [1, 2, 3])
@pytest.mark.parametrize("l1_ratio", [0.5, 1.0])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_gap_bounds_the_distance_from_the_optimum(max_iter, l1_ratio, n_classes):
    X, y, _ = classification(0, 200, 8, n_classes)

    def objective(model):
        scores, w = class_scores(model, X), model.coef_
        penalty = (1 - l1_ratio) * np.sum(w**2) + 2 * l1_ratio * np.abs(w).sum()
        return np.mean(logsumexp(scores, axis=1) - scores[np.arange(200), y]) + 0.005 * penalty

    best = objective(LogisticClassifier(0.005, l1_ratio=l1_ratio).fit(X, y))
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = LogisticClassifier(0.005, l1_ratio=l1_ratio, max_iter=max_iter).fit(X, y)
    assert model.loss_curve_[-1] == pytest.approx(objective(model))
    assert 0 < 1 - best / objective(model) <= model.duality_gap_ < 1


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("far_columns", [[1], [1, 2]])
def test_a_gap_that_rounding_hides_is_not_reported_as_closed(seed, far_columns):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(12, 3))
    X[:, far_columns] += 1e9
    y = X[:, 0] + 2 * X[:, 1] + rng.normal(size=12)
    with pytest.warns(ConvergenceWarning, match="gap is still 1.*Rounding"):
        model = LeastSquaresRegressor(0.1, l1_ratio=1, fit_intercept=False).fit(X, y)
    # The objective is never negative, so a relative gap of 1 is always true.
    assert model.duality_gap_ == 1
    assert not model.converged_
    assert LeastSquaresRegressor(0.1, l1_ratio=1).fit(X, y).duality_gap_ < 1e-9


def test_chunks_several_targets_and_classes():
    X, y, _ = regression(0, 90, 8)
    Y = np.c_[y, X[:, 0]]
    whole, chunks = (LeastSquaresRegressor(0.2, l1_ratio=1) for _ in range(2))
    for rows in np.split(np.arange(90), 3):
        chunks.partial_fit(X[rows], Y[rows])
    assert_allclose(chunks.coef_, whole.fit(X, Y).coef_, atol=1e-10)
    assert whole.duality_gap_.shape == (2,)
    assert_array_equal(np.flatnonzero(whole.coef_[1]), [0])
    classifier = LeastSquaresClassifier(0.2, l1_ratio=1).fit(X, y > 1)
    assert_allclose(classifier.coef_[0], whole.fit(X, np.sign(y - 1)).coef_, atol=1e-10)
    assert pickle.loads(pickle.dumps(whole)).duality_gap_ == whole.duality_gap_


@pytest.mark.parametrize("kind", [LeastSquaresRegressor, LogisticClassifier])
def test_select_from_model_finds_the_columns_that_matter(kind):
    X = np.random.default_rng(0).normal(size=(300, 20))
    selector = SelectFromModel(kind(0.05, l1_ratio=1))
    selector.fit(X, (X[:, 3] > X[:, 7]).astype(int))
    assert_array_equal(selector.get_support(indices=True), [3, 7])


def test_select_from_model_keeps_what_it_keeps_for_scikit_learns_lasso():
    X, y = load_diabetes(return_X_y=True)
    ours = SelectFromModel(LeastSquaresRegressor(0.1, l1_ratio=1)).fit(X, y).get_support()
    assert_array_equal(ours, SelectFromModel(Lasso(0.1)).fit(X, y).get_support())
    assert ours.sum() == 7


@pytest.mark.parametrize(
    ("model", "is_lasso"),
    [
        (LeastSquaresClassifier(1e-4, l1_ratio=1), True),
        (LogisticClassifier(C=10, l1_ratio=1), True),
        (LeastSquaresRegressorCV([1e-4], l1_ratio=1), True),
        (LogisticClassifierCV([1e-4], l1_ratio=1), True),
        (LeastSquaresRegressorCV([1e-3], l1_ratio=[1, 0.999]), None),
        (LeastSquaresRegressor(1e-4, l1_ratio=0.5), False),
        (LogisticClassifierCV([1e-4]), False),
    ],
    ids=str,
)
def test_select_from_model_keeps_every_column_of_a_lasso_only(model, is_lasso):
    X, y = load_diabetes(return_X_y=True)
    selector = SelectFromModel(model).fit(X, y > 140)
    fitted = selector.estimator_
    if is_lasso is None:
        is_lasso = fitted.l1_ratio_ == 1
    sizes = abs(fitted.coef_).ravel()
    assert_array_equal(selector.get_support(), sizes > (0 if is_lasso else sizes.mean()))


def test_a_subclass_may_have_a_parameter_named_penalty():
    class Named(LogisticClassifier):
        def __init__(self, penalty="mine"):
            super().__init__()
            self.penalty = penalty

    assert Named().get_params() == {"penalty": "mine"}


@pytest.mark.parametrize("kind", [LeastSquaresRegressor, LogisticClassifier])
def test_useless_settings_are_named(kind):
    X, y, _ = classification()
    with pytest.warns(UserWarning, match="l1_ratio=0.5 has no effect with k=0"):
        kind(l1_ratio=0.5).fit(X, y)
    with pytest.warns(UserWarning, match=r"Every coefficient is 0 at k=10.*Lower k"):
        kind(10, l1_ratio=0.5).fit(X, y)
    with pytest.raises(ValueError, match="l1_ratio must be"):
        kind(0.1, l1_ratio=2).fit(X, y)


@pytest.mark.parametrize("params", [{"firth": True}, {"solver": "gd"}])
def test_methods_that_cannot_take_the_lasso_refuse_it(params):
    with pytest.raises(ValueError, match="l1_ratio=1 needs solver='newton' and firth=False"):
        LogisticClassifier(0.1, l1_ratio=1, **params).fit(*classification()[:2])


def test_nearly_separated_text_is_not_left_to_conjugate_gradients(monkeypatch):
    def converging_cg(*args):
        x, n_steps = truncated_cg(*args)
        assert n_steps < MAX_CG_STEPS
        return x, n_steps

    monkeypatch.setattr(active_set, "truncated_cg", converging_cg)
    X, scores = word_counts(2000, 5000)
    model = LogisticClassifier(C=100, l1_ratio=1).fit(X, scores > np.quantile(scores, 0.9))
    assert model.duality_gap_ <= model.tol


def test_a_working_set_stays_small_enough_to_factor_while_the_support_is(monkeypatch):
    for module in (problems, solver):
        monkeypatch.setattr(module, "MAX_TERMS", 120)
    monkeypatch.setattr(solver, "_LEAST_ADDED", 8)
    monkeypatch.setattr(problems, "_PRODUCTS", np.inf)
    monkeypatch.delattr(active_set, "truncated_cg")
    X, y, _ = regression(0, 80, 600)
    model = LeastSquaresRegressor(0.05, l1_ratio=1).fit(X, y)
    assert np.count_nonzero(model.coef_) > 60
    assert violation(model, X, y) < 1e-7
