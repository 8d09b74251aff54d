"""Many values of k fitted together, against one fit for each."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone

from sklearn_classic import LeastSquaresClassifier, LeastSquaresRegressor, LogisticClassifier
from sklearn_classic.core.candidates import SHARED_FITS, Fold
from sklearn_classic.core.design import Design
from sklearn_classic.linear.k_range import k_range
from sklearn_classic.linear.least_squares.leave_one_out import leave_one_out
from sklearn_classic.linear.removal import Removal

from .problems import (
    MAY_BE_EMPTY,
    class_scores,
    classification,
    in_raw_units,
    regression,
    word_counts,
)


@pytest.mark.parametrize(
    "kind", [LeastSquaresRegressor, LeastSquaresClassifier, LogisticClassifier]
)
@pytest.mark.parametrize("shape", [(150, 4), (30, 50), (2500, 40)])
@pytest.mark.parametrize("n_classes", [2, 3])
@MAY_BE_EMPTY
def test_candidates_are_the_models_that_fit_gives(kind, shape, n_classes):
    X, y, weights = classification(0, *shape, n_classes)
    X[:, :3] = in_raw_units(X[:, :3])
    ks = [1e-3, 1e9, 0.1, 0.1, 1e-2] + [1e-14] * (shape[0] > shape[1])
    candidates = [kind(k) for k in ks] + [kind(k, l1_ratio=0.9) for k in (0.01, 0.1, 0.03)]
    places = []
    for fitted in SHARED_FITS[kind].fit_candidates(candidates, [Fold(X, y, weights, X)]):
        model, alone = fitted.model, clone(candidates[fitted.candidate]).fit(X, y, weights)
        assert vars(model).keys() == vars(alone).keys()
        assert_allclose(
            X @ model.coef_.T + model.intercept_, X @ alone.coef_.T + alone.intercept_, atol=1e-6
        )
        expected = alone.predict(X) if kind is LeastSquaresRegressor else alone.decision_function(X)
        assert_allclose(fitted.held_out(), expected, atol=1e-6)
        places.append(fitted.candidate)
    assert sorted(places) == list(range(len(candidates)))


def keeping_k(design):
    return Removal(design, np.minimum(design.weights, 1), keeps_total_penalty=False)


def refitted_residuals(X, Y, weights, k, intercept=True):
    residuals = []
    for row in range(len(Y)):
        fewer = np.where(np.arange(len(Y)) == row, np.maximum(weights - 1, 0), weights)
        model = LeastSquaresRegressor(k, fit_intercept=intercept).fit(X, Y, fewer)
        residuals.append(Y[row] - model.predict(X[[row]])[0])
    return residuals


@pytest.mark.parametrize("shape", [(20, 3), (8, 12)])
@pytest.mark.parametrize("unit", [1.0, 0.4])
@pytest.mark.parametrize("intercept", [True, False])
def test_leave_one_out_equals_refitting(shape, unit, intercept):
    X, y, weights = regression(0, *shape)
    X = np.c_[X, 1.7e9 + 1e7 * X[:, 0] ** 2, X[:, 1], np.arange(len(X)) == 0]
    Y, weights, ks = np.c_[y, y**2], unit * np.r_[1, weights[1:]], [0, 1e-3, 1e12]
    found = leave_one_out(keeping_k(Design(X, weights, intercept=intercept)), Y, ks)
    for k, residuals in zip(ks, found, strict=True):
        assert_allclose(
            residuals, refitted_residuals(X, Y, weights, k, intercept), atol=1e-6, rtol=1e-6
        )


def test_leave_one_out_on_text_too_wide_to_factor():
    X, y = word_counts(12, 3000)
    X = sparse.hstack([X, 1.7e9 + 1e7 * y[:, None] ** 2], format="csr")
    (found,) = leave_one_out(keeping_k(Design(X, np.ones(12))), y[:, None], [0.1])
    assert_allclose(found, refitted_residuals(X, y[:, None], np.ones(12), 0.1), rtol=1e-6)
    X, y = word_counts(5000, 3000)
    with pytest.raises(ValueError, match=r"5,000 × 3,000\. Pass cv=5"):
        leave_one_out(keeping_k(Design(X, np.ones(5000))), y[:, None], [0.1])


@pytest.mark.parametrize("kind", [LeastSquaresRegressor, LogisticClassifier])
@pytest.mark.parametrize("l1_ratio", [0, 0.5])
@MAY_BE_EMPTY
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_range_of_k_runs_from_no_fit_to_the_plain_one(kind, l1_ratio, n_classes):
    X, y, _ = classification(n_classes=n_classes)
    X, is_logistic = X * [1, 30, 0.1], kind is LogisticClassifier
    targets = np.eye(n_classes)[y] if is_logistic else y[:, None].astype(float)
    largest, smallest = k_range(Design(X, np.ones(len(y))), targets, l1_ratio, is_logistic)

    def slopes(k):
        model = kind(k, l1_ratio=l1_ratio * (k > 0)).fit(X, y)
        return (
            np.diff(class_scores(model, X)).std(axis=0).max()
            if is_logistic
            else model.predict(X).std()
        )

    assert slopes(largest) < 0.02 * slopes(0)
    assert slopes(smallest) == pytest.approx(slopes(0), rel=0.01)
    if l1_ratio:
        assert slopes(1.001 * largest) < 1e-12 < slopes(0.999 * largest)
