"""Seeded problems, and slow literal answers to compare the solvers with."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import softmax

# Any warning fails the test, but for that of a lasso which keeps no column.
MAY_BE_EMPTY = pytest.mark.filterwarnings("error::UserWarning", "ignore:Every coefficient is 0")

seeds = st.integers(0, 2**32 - 1)
penalties = st.sampled_from([0.0, 1e-6, 1e-2, 10.0])


def regression(seed=0, n_rows=60, n_columns=4):
    """Correlated columns, a noisy linear target, and whole weights of which some are 0."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns)) + 0.7 * rng.normal(size=(n_rows, 1))
    y = X @ rng.normal(size=n_columns) + 1 + rng.normal(size=n_rows) * (1 + np.abs(X[:, 0]))
    return X, y, rng.integers(0, 4, n_rows)


def classification(seed=0, n_rows=200, n_columns=3, n_classes=2):
    """The same, with labels drawn from a logistic model whose classes overlap."""
    X, _, weights = regression(seed, n_rows, n_columns)
    rng = np.random.default_rng(seed + 1)
    scores = 0.6 * X @ rng.normal(size=(n_columns, n_classes)) / np.sqrt(n_columns)
    return X, np.argmax(scores + rng.gumbel(size=scores.shape), axis=1), weights


def in_raw_units(X, seed=0):
    """Each column in a unit from 1e-8 to 1e8, and up to 1e5 spreads away from 0."""
    rng = np.random.default_rng(seed)
    offsets = rng.choice([0, 3, -100, 1e5], X.shape[1])
    return (X + offsets) * 10.0 ** rng.integers(-8, 9, X.shape[1])


def word_counts(n_rows, n_columns, seed=0):
    """Thirty words a row, by Zipf's law, and a score that depends on the commoner ones."""
    rng = np.random.default_rng(seed)
    words = (n_columns ** rng.random(30 * n_rows)).astype(int)
    rows = np.repeat(np.arange(n_rows), 30)
    X = sparse.csr_array((np.ones(len(rows)), (rows, words)), shape=(n_rows, n_columns))
    scores = X[:, :200] @ rng.normal(size=200)
    return X, scores - np.median(scores) + rng.normal(size=n_rows)


def exact_least_squares(X, y, k=0.0):
    """The intercept and slopes, from the normal equations in rational arithmetic."""
    exact = np.vectorize(Fraction, otypes=[object])
    A = exact(np.column_stack([np.ones(len(X)), X]))
    ridge = exact(np.diag([0.0] + [k] * X.shape[1])) * len(X)
    system = np.column_stack([A.T @ A + ridge, A.T @ exact(y)])
    for i in range(len(system)):
        pivot = system[i] / system[i, i]
        system -= np.outer(system[:, i], pivot)
        system[i] = pivot
    return system[:, -1].astype(float)


def class_scores(model, X):
    scores = X @ model.coef_.T + model.intercept_
    return np.hstack([np.zeros_like(scores), scores]) if len(model.coef_) == 1 else scores


def steepest_slope(model, X, residuals, weights=None, k=None):
    """The objective's largest slope by a standardised column, given the loss's by each score."""
    shares = np.ones(X.shape[0]) if weights is None else np.asarray(weights, float)
    shares = shares / shares.sum()
    residuals = shares[:, None] * residuals.reshape(len(shares), -1)
    mean, total = (shares @ X) * model.fit_intercept, residuals.sum(axis=0)
    if sparse.issparse(X):
        slopes, variance = residuals.T @ X - np.outer(total, mean), shares @ X**2 - mean**2
    else:
        slopes, variance = residuals.T @ (X - mean), shares @ (X - mean) ** 2
    k = (model.k or 0) if k is None else k
    slopes = (slopes + 2 * k * model.coef_) / np.sqrt(variance + k + (variance == 0))
    return max(np.abs(slopes).max(), np.abs(total).max() * model.fit_intercept)


def squares_slope(model, X, y, weights=None):
    return steepest_slope(model, X, 2 * (model.predict(X) - y), weights)


def logistic_slope(model, X, y, weights=None, k=None):
    residuals = softmax(class_scores(model, X), axis=1) - (y[:, None] == model.classes_)
    return steepest_slope(model, X, residuals[:, -len(model.coef_) :], weights, k)
