import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.linear_model import Ridge

from benchmarks.suites.least_squares import correct_digits, nist_problem
from sklearn_classic import LeastSquaresClassifier, LeastSquaresRegressor

from .problems import (
    classification,
    exact_least_squares,
    in_raw_units,
    penalties,
    regression,
    seeds,
    squares_slope,
)

NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]
NIST += [f"Wampler{number}" for number in range(1, 6)]


def terms(model):
    return np.append(model.intercept_, model.coef_)


@pytest.mark.parametrize("name", NIST)
def test_nists_certified_values(dataset, name):
    entry = dataset("nist_strd")[name]
    model = LeastSquaresRegressor(fit_intercept=entry["intercept"]).fit(*nist_problem(entry))
    summary = model.summary()
    wanted = 7 if name == "Filip" else 11
    assert correct_digits(summary.estimate, entry["certified_coefficients"]) >= wanted
    assert correct_digits(summary.std_error, entry["certified_standard_deviations"]) >= 6
    assert summary.fit_statistics["r_squared"] == pytest.approx(float(entry["r_squared"]))


@pytest.mark.parametrize(("degree", "rtol"), [(3, 1e-14), (6, 1e-13), (9, 1e-10)])
def test_ill_conditioned_polynomials_equal_the_rational_answer(degree, rtol):
    x = np.linspace(3, 9, 40)
    X, y = x[:, None] ** np.arange(1, degree + 1), np.sin(x) + np.cos(40 * x)
    assert_allclose(terms(LeastSquaresRegressor().fit(X, y)), exact_least_squares(X, y), rtol=rtol)


@pytest.mark.parametrize(("degree", "rtol"), [(3, 1e-11), (5, 1e-9), (8, 1e-6)])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_many_rows_keep_the_digits_of_few(degree, rtol, store):
    x = np.linspace(3, 9, 40)
    X, y = x[:, None] ** np.arange(1, degree + 1), np.sin(x) + np.cos(40 * x)
    model = LeastSquaresRegressor().fit(store(np.tile(X, (4000, 1))), np.tile(y, 4000))
    assert model.rank_ == degree
    assert_allclose(terms(model), exact_least_squares(X, y), rtol=rtol)


@pytest.mark.parametrize("noise", [1, 0.1, 1e-3, 1e-7])
@pytest.mark.parametrize("overlap", [0, 10, 1000])
def test_many_rows_keep_the_digits_of_the_fit_and_of_the_noise(noise, overlap):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 5)) + overlap * rng.normal(size=(40, 1))
    y = X[:, 0] - X[:, 1] + noise * rng.normal(size=40)
    model = LeastSquaresRegressor().fit(np.tile(X, (1000, 1)), np.tile(y, 1000))
    expected = exact_least_squares(X, y)
    assert_allclose(terms(model), expected, atol=1e-12, rtol=0)
    std = np.linalg.norm(y - expected[0] - X @ expected[1:]) * np.sqrt(1000 / (40_000 - 6))
    assert_allclose(model.summary().fit_statistics["residual_std"], std, atol=1e-12, rtol=1e-10)


@pytest.mark.parametrize("n_rows", [200, 300_000])
def test_a_unix_time_beside_a_flag(n_rows):
    rng = np.random.default_rng(0)
    time, flag = 1.7e9 + 3.15e7 * rng.random(n_rows), rng.integers(0, 2, n_rows)
    model = LeastSquaresRegressor().fit(np.c_[time, flag], 1e-8 * (time - 1.7e9) + 5 * flag)
    assert model.rank_ == 2
    assert_allclose(terms(model), [-17, 1e-8, 5], rtol=1e-12)


@given(seeds, penalties)
def test_raw_units_equal_the_rational_answer(seed, k):
    X, y, _ = regression(seed, 12, 3)
    X = in_raw_units(X, seed)
    assert_allclose(terms(LeastSquaresRegressor(k).fit(X, y)), exact_least_squares(X, y, k), 1e-9)


@given(seeds, penalties, st.booleans(), st.sampled_from([(60, 4), (8, 20), (3000, 50)]))
def test_the_gradient_vanishes(seed, k, intercept, shape):
    X, y, weights = regression(seed, *shape)
    model = LeastSquaresRegressor(k, fit_intercept=intercept).fit(X, y, weights)
    assert squares_slope(model, X, y, weights) < 1e-11


@given(seeds, st.sampled_from([60, 40_000]))
def test_units_and_offsets_change_no_prediction(seed, n_rows):
    X, y, _ = regression(seed, n_rows)
    raw = in_raw_units(X, seed)
    expected = LeastSquaresRegressor().fit(X, y).predict(X)
    assert_allclose(LeastSquaresRegressor().fit(raw, y).predict(raw), expected, atol=1e-8)


@given(seeds, penalties, st.booleans(), st.lists(st.integers(1, 59), unique=True, max_size=6))
def test_chunks_equal_one_fit(seed, k, intercept, cuts):
    X, y, weights = regression(seed)
    X[:, 3] = np.arange(60) > 40
    X, y = in_raw_units(X, seed), np.c_[y, y**2]
    model = LeastSquaresRegressor(k, fit_intercept=intercept)
    for rows in np.split(np.arange(60), sorted(cuts)):
        model.partial_fit(X[rows], y[rows], weights[rows] + 1)
    whole = LeastSquaresRegressor(k, fit_intercept=intercept).fit(X, y, weights + 1)
    assert model.rank_ == whole.rank_ == 4
    bands = [each.predict_interval(X, weights="frequency") for each in (model, whole)]
    assert_allclose(*bands, atol=1e-7 * y.max())


def test_a_chunk_may_follow_a_fit():
    X, y, _ = regression(0, 30_000, 10)
    model = LeastSquaresRegressor().fit(X[:-50], y[:-50]).partial_fit(X[-50:], y[-50:])
    whole = LeastSquaresRegressor().fit(X, y)
    assert_allclose(terms(model), terms(whole), rtol=1e-11)
    assert_allclose(model.summary().std_error, whole.summary().std_error, rtol=1e-11)


def test_a_bad_chunk_loses_none_of_the_earlier_ones():
    X, y, _ = regression()
    model = LeastSquaresRegressor().partial_fit(X[:30], y[:30])
    with pytest.raises(ValueError, match="2 targets"):
        model.partial_fit(X[30:], np.c_[y, y][30:])
    with pytest.raises(ValueError, match="fit_intercept cannot change"):
        model.set_params(fit_intercept=False).partial_fit(X[30:], y[30:])
    model.set_params(fit_intercept=True).partial_fit(X[30:], y[30:])
    assert_allclose(terms(model), exact_least_squares(X, y))


@given(seeds, penalties, st.booleans(), st.sampled_from([(60, 4), (8, 20), (3000, 30)]))
def test_sparse_equals_dense(seed, k, intercept, shape):
    X, y, weights = regression(seed, *shape)
    X[X < 0.5] = 0
    X[:, 0] += 2000
    model = LeastSquaresRegressor(k, fit_intercept=intercept)
    expected = terms(model.fit(X, y, weights))
    assert_allclose(terms(model.fit(sparse.csr_array(X), y, weights)), expected, 1e-7, 1e-10)


@given(seeds, penalties)
def test_weights_equal_repeated_rows(seed, k):
    X, y, weights = regression(seed)
    expected = exact_least_squares(X.repeat(weights, axis=0), y.repeat(weights), k)
    assert_allclose(terms(LeastSquaresRegressor(k).fit(X, y, weights)), expected, rtol=1e-11)


def test_k_is_ridges_alpha_over_the_total_weight():
    X, y, weights = regression()
    ridge = Ridge(alpha=0.3 * weights.sum()).fit(X, y, weights)
    assert_allclose(terms(LeastSquaresRegressor(0.3).fit(X, y, weights)), terms(ridge))


def test_several_targets_equal_a_fit_to_each():
    X, y, _ = regression()
    targets = np.c_[y, 1e9 + y**2, np.full(60, 7.0)]
    model = LeastSquaresRegressor().fit(X, targets)
    for coef, intercept, target in zip(model.coef_, model.intercept_, targets.T, strict=True):
        assert_allclose([intercept, *coef], exact_least_squares(X, target), 1e-12, 1e-15)


@pytest.mark.parametrize("n_rows", [5, 50, 30_000])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_dependent_columns_get_the_least_norm_in_the_callers_units(n_rows, store):
    X, y, _ = regression(0, n_rows, 3)
    one_hot = np.eye(3)[np.arange(n_rows) % 3]
    X = np.c_[X, 100 * X[:, 0], X[:, 1] - X[:, 2], one_hot, np.full(n_rows, 0.1)]
    model = LeastSquaresRegressor().fit(store(X), y)
    assert model.rank_ == min(5, n_rows - 1)
    expected = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean(), rcond=1e-11)[0]
    assert_allclose(model.coef_, expected, atol=1e-9)


def test_a_duration_depends_on_its_start_and_end_despite_their_rounding():
    rng = np.random.default_rng(0)
    start, duration = 1.7e9 + 1e6 * rng.random(100), 60 * rng.random(100)
    X = np.c_[start, start + duration, duration]
    model = LeastSquaresRegressor().fit(X, 3 * duration + rng.normal(size=100))
    assert model.rank_ == 2
    assert_allclose(model.coef_, [-1, 1, 2], atol=0.01)


def test_one_row_or_only_constant_columns_predict_the_mean():
    assert LeastSquaresRegressor().fit([[1, 2]], [5]).predict([[9, 9]]) == [5]
    model = LeastSquaresRegressor().fit(np.full((4, 2), 0.1), [1, 2, 3, 6])
    assert (model.rank_, model.intercept_, model.coef_.tolist()) == (0, 3, [0, 0])
    model = LeastSquaresRegressor(fit_intercept=False).fit(np.zeros((4, 2)), [1, 2, 3, 6])
    assert (model.rank_, model.intercept_, model.coef_.tolist()) == (0, 0, [0, 0])


@pytest.mark.parametrize("k", [0, 0.1])
def test_the_classifier_is_the_regression_on_signs(k):
    X, y = load_iris(return_X_y=True)
    model = LeastSquaresClassifier(k).fit(X, y)
    for label in range(3):
        expected = exact_least_squares(X, np.where(y == label, 1.0, -1.0), k)
        assert_allclose([model.intercept_[label], *model.coef_[label]], expected)


def test_two_classes_give_fishers_direction():
    X, y, _ = classification()
    means = np.array([X[y == label].mean(axis=0) for label in (0, 1)])
    within = X - means[y]
    ratios = LeastSquaresClassifier().fit(X, y).coef_[0] / np.linalg.solve(
        within.T @ within, means[1] - means[0]
    )
    assert ratios[0] > 0
    assert_allclose(ratios, ratios[0])


def test_chunks_that_each_hold_one_class_equal_one_fit():
    X, y = load_iris(return_X_y=True)
    model = LeastSquaresClassifier(class_weight={0: 1, 1: 2, 2: 3})
    for label in range(3):
        model.partial_fit(X[y == label], y[y == label], classes=[0, 1, 2])
    whole = LeastSquaresClassifier().fit(X, y, y + 1)
    assert_allclose(model.coef_, whole.coef_)
    assert_array_equal(model.predict(X), whole.predict(X))


def test_a_chunk_of_weight_zero_changes_nothing():
    X, y = load_iris(return_X_y=True)
    model = LeastSquaresClassifier().fit(X, y)
    model.partial_fit(X, y, sample_weight=np.zeros(150))
    assert_array_equal(model.coef_, LeastSquaresClassifier().fit(X, y).coef_)
