"""`ConformalRegressorLOO` gives the jackknife's interval, which covers new rows at its level."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags

from sklearn_classic import ConformalRegressorLOO, SVMRegressor
from sklearn_classic.core.regressor import Regressor
from sklearn_classic.core.validation.features import check_features

from ..catalogue import assert_close
from .refits import by_refits


class Zero(Regressor):
    """It predicts 0 for each of any number of targets, so its residuals are y."""

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _check_params(self):
        pass

    def fit(self, X, y, sample_weight=None):
        check_features(self, X, reset=True)
        self.shape_ = np.shape(y)[1:]
        return self

    def predict(self, X):
        return np.zeros((len(X), *self.shape_))

    def _leave_one_out_scores(self, X, y, sample_weight):
        return self.predict(X)


def interval(residuals, level, weights=None):
    model = ConformalRegressorLOO(Zero()).fit(np.zeros((len(residuals), 1)), residuals, weights)
    return model.predict_interval([[0]], level)[0]


def wave(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] + 0.3 * rng.standard_t(3, n_rows)


def test_the_interval_is_that_of_literal_refits():
    X, y = wave(30)
    svm = SVMRegressor(C=1, epsilon=0.1)
    model = ConformalRegressorLOO(svm).fit(X, y)
    residuals = y - by_refits(svm, X, y)
    width = np.sort(np.abs(residuals))[27]  # The 28th, as 0.9 · 31 is 27.9.
    assert_close(model.residuals_, residuals, 1e-4)
    assert_array_equal(model.predict(X), svm.fit(X, y).predict(X))
    assert_close(model.predict_interval(X, 0.9), svm.predict(X)[:, None] + [-width, width], 1e-4)


def test_ninety_percent_are_covered_where_the_fitted_residuals_would_cover_few():
    coverages = []
    for seed in range(10):
        X, y = wave(1150, seed)
        model = ConformalRegressorLOO(SVMRegressor(kernel="rbf", C=30)).fit(X[:150], y[:150])
        lower, upper = model.predict_interval(X[150:], 0.9).T
        coverages.append(np.mean((lower <= y[150:]) & (y[150:] <= upper)))
    assert 0.88 < np.mean(coverages) < 0.93
    errors = np.abs(y - model.predict(X))
    assert np.mean(errors[150:] <= np.quantile(errors[:150], 0.9)) < 0.5


@pytest.mark.parametrize("percent", [1, 7, 50, 55, 80, 90, 95, 99])
@pytest.mark.parametrize("n_rows", [99, 100, 199])
@pytest.mark.parametrize("weight", [None, 0.01, 1e-200])
def test_the_rank_is_exact_with_equal_weights_up_to_one(percent, n_rows, weight):
    rank = -(-percent * (n_rows + 1) // 100)
    assert_array_equal(interval(-1.0 - np.arange(n_rows), percent / 100, weight), [-rank, rank])


@pytest.mark.parametrize("level", [0.3, 0.8, 0.95])
def test_weights_count_rows(level):
    residuals = np.random.default_rng(0).normal(size=16)
    counts = np.arange(16) % 4
    assert_array_equal(
        interval(residuals, level, counts), interval(residuals.repeat(counts), level)
    )


@pytest.mark.parametrize(("level", "needed"), [(0.8, 4), (0.9, 9), (0.95, 19), (0.97, 33)])
def test_too_few_rows_are_refused_with_the_number_needed(level, needed):
    assert interval(np.arange(needed), level)[1] == needed - 1
    with pytest.raises(ValueError, match=f"at least {needed} training rows.* as {needed - 1}\\."):
        interval(np.arange(needed - 1), level)


def test_rows_of_almost_no_weight_do_not_count_towards_the_number_needed():
    weights = np.where(np.arange(100) < 5, 0.2, 1e-15)
    with pytest.raises(ValueError, match=r"at least 19 training rows.* as 5\."):
        interval(np.arange(100), 0.95, weights)


def test_each_target_has_its_own_width():
    residuals = np.arange(1, 20)[:, None] * [1, -10, 0]
    assert_allclose(interval(residuals, 0.9), [[-18, 18], [-180, 180], [0, 0]])
    assert interval(residuals[:, :1], 0.9).shape == (1, 2)
    assert get_tags(ConformalRegressorLOO(Zero())).target_tags.multi_output
    assert not get_tags(ConformalRegressorLOO(SVMRegressor())).target_tags.multi_output


def test_a_score_that_is_not_finite_is_refused_by_row():
    class Lost(Zero):
        def _leave_one_out_scores(self, X, y, sample_weight):
            return np.array([0, np.nan, 0])

    model = ConformalRegressorLOO(Lost())
    with pytest.raises(ValueError, match="Lost has no finite leave-one-out score for row 1"):
        model.fit(np.eye(3), [1, 2, 3])
    model.fit(np.eye(3), [1, 2, 3], [1, 0, 1])
    assert_array_equal(model.predict_interval(np.eye(3), 0.6), [[-3, 3]] * 3)


@pytest.mark.parametrize("level", [0, 1, 95, "high", np.nan])
def test_a_bad_level_is_named(level):
    with pytest.raises(ValueError, match="level must be"):
        interval(np.arange(30), level)


def test_an_unfitted_model_has_no_interval():
    with pytest.raises(NotFittedError):
        ConformalRegressorLOO(SVMRegressor()).predict_interval([[0]])
