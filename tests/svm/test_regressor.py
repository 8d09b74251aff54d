import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import scale
from sklearn.svm import SVR

from sklearn_classic import FastGridSearchCV, SVMRegressor

from . import twin

pytestmark = pytest.mark.filterwarnings("error")


def rows(n_rows, seed=0):
    X, _ = twin.blobs(n_rows, seed=seed)
    return X, X[:, 0] + np.sin(2 * X[:, 1]) + np.random.default_rng(seed + 1).normal(0, 0.3, n_rows)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
@pytest.mark.parametrize("n_rows", [100, 700])
def test_it_agrees_with_svr(kernel, n_rows):
    X, y = rows(n_rows)
    params = {"kernel": kernel, "C": 2, "epsilon": 0.2, "tol": 1e-9}
    ours, theirs = SVMRegressor(**params).fit(X, y), SVR(**params).fit(X, y)
    assert_array_equal(ours.support_, theirs.support_)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=2e-2)
    assert_allclose(ours.predict(X + 0.1), theirs.predict(X + 0.1), atol=1e-4)


@pytest.mark.parametrize("C", [1e-3, 1, 1e3])
@pytest.mark.parametrize("epsilon", [0, 0.3])
def test_the_gap_can_be_recomputed(C, epsilon):
    warnings.filterwarnings("ignore", ".*learned nothing")  # The smallest C does.
    X, y = rows(600)
    model = SVMRegressor(C=C, epsilon=epsilon, kernel="rbf").fit(X, y)
    beta = twin.multipliers(model, 600)
    square = beta @ twin.kernel_matrix(model, X, X) @ beta
    primal = square / 2 + C * np.maximum(0, np.abs(y - model.predict(X)) - epsilon).sum()
    dual = beta @ y - epsilon * np.abs(beta).sum() - square / 2
    assert model.duality_gap_ == pytest.approx([1 - dual / primal], abs=1e-8)
    assert model.duality_gap_ <= 1e-4


@given(st.integers(0, 10**6), st.sampled_from(["linear", "rbf"]))
def test_support_vectors_lie_on_the_tube_or_outside_it(seed, kernel):
    X, y = rows(60, seed)
    model = SVMRegressor(C=1, epsilon=0.3, kernel=kernel).fit(X, y)
    beta, errors = twin.multipliers(model, 60), y - model.predict(X)
    assert (np.sign(beta) * errors >= 0.3 - 1e-7)[beta != 0].all()
    assert (np.abs(errors) <= 0.3 + 1e-7)[np.abs(beta) < 1 - 1e-12].all()


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_tube_that_holds_every_row_gives_a_constant(kernel):
    X, y = rows(30)
    with pytest.warns(UserWarning, match="learned nothing.*epsilon=100"):
        model = SVMRegressor(epsilon=100, kernel=kernel).fit(X, y)
    assert len(model.support_) == 0
    assert_allclose(model.predict(X), (y.min() + y.max()) / 2)


def test_the_defaults_are_the_standard_deviation_of_a_normal_y_and_a_tenth_of_it():
    y = 100 + 7 * norm.ppf(np.linspace(0, 1, 302)[1:-1])
    model = SVMRegressor().fit(y[:, None], y)
    assert_allclose(model.C_, 7, rtol=0.01)
    assert (model.epsilon_, model.k_) == pytest.approx((model.C_ / 10, 1 / (2 * model.C_ * 300)))


@pytest.mark.parametrize("given", [{"C": 3.0}, {"k": 0.01}, {"epsilon": 0.5}, {"epsilon": 0.0}])
def test_a_given_number_is_kept_and_the_other_is_still_chosen(given):
    X, y = rows(40)
    default, model = SVMRegressor().fit(X, y), SVMRegressor(**given).fit(X, y)
    ((name, value),) = given.items()
    other = "C_" if name == "epsilon" else "epsilon_"
    assert getattr(model, f"{name}_") == value
    assert getattr(model, other) == getattr(default, other)


@given(st.integers(0, 99), st.sampled_from(["linear", "rbf"]), st.sampled_from([1e-9, -1, 1e6]))
def test_the_default_model_follows_the_units_of_y(seed, kernel, factor):
    X, y = rows(40, seed)
    X = X * [1000, 1, 0.1]
    expected = SVMRegressor(kernel=kernel).fit(X, y).predict(X)
    model = SVMRegressor(kernel=kernel).fit(X, factor * (y + 50))
    assert_allclose(model.predict(X) / factor - 50, expected, atol=1e-7)


@given(st.integers(0, 10**6), st.sampled_from([1, 0.1]))
def test_the_spread_counts_a_weight_as_repeats(seed, unit):
    X, y = rows(20, seed)
    counts = np.random.default_rng(seed).integers(0, 4, 20)
    weighted = SVMRegressor().fit(X, y, unit * counts)
    repeated = SVMRegressor().fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert (weighted.C_, weighted.epsilon_) == (repeated.C_, repeated.epsilon_)


@pytest.mark.parametrize(
    "shape",
    [
        pytest.param(lambda x: 1e5 * np.maximum(x - 0.8, 0), id="mostly 0"),
        pytest.param(lambda x: 1e5 * (x > 0.5) + x, id="two clusters"),
        pytest.param(lambda x: 1e-5 * np.exp(x), id="long tail"),
    ],
)
def test_the_defaults_suit_a_y_that_is_far_from_normal(shape):
    X = norm.ppf(np.linspace(0.01, 0.99, 200))[:, None]
    y = shape(X[:, 0])
    assert SVMRegressor(kernel="rbf").fit(X, y).score(X, y) > 0.8


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_constant_y_is_predicted(kernel):
    X, _ = rows(20)
    assert_allclose(SVMRegressor(kernel=kernel).fit(X, np.full(20, 3e5)).predict(X), 3e5)


@pytest.mark.parametrize("params", [{}, {"kernel": "rbf"}, {"kernel": "rbf", "n_landmarks": 20}])
def test_a_wild_target_pulls_no_harder_than_one_just_outside_the_tube(params):
    X, y = rows(700)
    mild, wild = y.copy(), y.copy()
    mild[::20], wild[::20] = 10, 9999999999
    expected, model = (SVMRegressor(tol=1e-7, **params).fit(X, each) for each in (mild, wild))
    assert model.C_ == expected.C_
    assert_allclose(model.predict(X), expected.predict(X), atol=1e-3)


@pytest.mark.parametrize(
    ("params", "is_mostly_zero"),
    [
        ({}, False),
        ({"kernel": "poly"}, False),
        ({"kernel": "rbf"}, False),
        ({"kernel": "rbf"}, True),
        ({"kernel": "rbf", "n_landmarks": 20}, True),
    ],
)
def test_a_given_c_withstands_more_wild_targets_than_the_spread_does(params, is_mostly_zero):
    X, y = rows(700)
    y = np.maximum(y - 1.5, 0) if is_mostly_zero else y
    mild, wild = y.copy(), y.copy()
    mild[::3], wild[::3] = 90, 9999999999
    model = SVMRegressor(C=1, epsilon=0.1, tol=1e-8, **params)
    expected = model.fit(X, mild).predict(X)
    assert_allclose(model.fit(X, wild).predict(X), expected, atol=1e-2)


@pytest.mark.parametrize(("count", "value"), [(20, 99999), (1, 9999999999)])
def test_wild_house_prices_leave_the_score_of_svr(count, value, dataset):
    data = dataset("california_housing")
    order = np.random.default_rng(0).permutation(len(data["y"]))[:3000]
    X, y = scale(data["X"])[order], data["y"][order]
    y[:count] = value
    ours, theirs = (
        model.fit(X[:1000], y[:1000]).score(X[1000:], y[1000:])
        for model in (SVMRegressor(C=1, kernel="rbf"), SVR())
    )
    assert ours == pytest.approx(theirs, abs=0.005)


def test_a_far_target_that_the_model_can_reach_is_fitted():
    X = np.r_[np.linspace(0, 1, 30), 1e6][:, None]
    model = SVMRegressor(C=100, epsilon=0).fit(X, 2 * X[:, 0])
    assert_allclose(model.predict(X), 2 * X[:, 0], atol=1e-6)


@pytest.mark.parametrize("wild", [False, True])
def test_a_fast_search_chooses_the_defaults_on_each_fold(wild):
    X, y = rows(60)
    y = 1e5 * y
    y[0] = 9999999999 if wild else y[0]
    grid = {"C": [None, 1e4], "epsilon": [None, 1e3]}
    ours, theirs = (
        search(SVMRegressor(kernel="rbf"), grid, cv=2, scoring="neg_median_absolute_error")
        .fit(X, y)
        .cv_results_["mean_test_score"]
        for search in (FastGridSearchCV, GridSearchCV)
    )
    assert_allclose(ours, theirs, rtol=1e-6)
