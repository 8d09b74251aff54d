"""The tables that the cases use, by name: shipped with scikit-learn, simulated, or from a file."""

from functools import cache, partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn import datasets
from sklearn.preprocessing import StandardScaler, scale

from .datasets import load, raw_table, tf_idf

_SHIPPED = {
    "iris": datasets.load_iris,
    "wine": datasets.load_wine,
    "breast cancer": datasets.load_breast_cancer,
    "digits": datasets.load_digits,
    "diabetes": partial(datasets.load_diabetes, scaled=False),
}
# The target of each table that comes as a CSV file.
_TARGETS = {
    "abalone": "rings",
    "ames": "Sale_Price",
    "attrition": "Attrition",
    "churn": "churn",
    "concrete": "compressive_strength",
    "credit": "Status",
}
_MOST_TEST_ROWS = 5000

Table = tuple[Any, np.ndarray]


@cache
def raw(name: str, n_rows: int | None = None) -> Table:
    """A table in its own units, or that many of its rows at random. Text comes as TF-IDF."""
    if name in _SHIPPED:
        X, y = _SHIPPED[name](return_X_y=True)
    elif name in _TARGETS:
        X, y = raw_table(name, _TARGETS[name])
    elif name in ("imdb", "sms_spam", "tate"):
        X, y = tf_idf(name)
    else:
        data = load(name)
        X, y = data["X"].astype(float), data["delay"] > 0 if name == "flights" else data["y"]
    if n_rows is not None:
        rows = np.random.default_rng(0).permutation(len(y))[:n_rows]
        X, y = X[rows], y[rows]
    return (X / 255 if name == "mnist" else X), y


def standardised(name: str, n_rows: int | None = None) -> Table:
    X, y = raw(name, n_rows)
    return scale(X), y


def split(name: str, n_rows: int, seed: int = 0) -> tuple[Table, Table]:
    """That many training rows at random, and up to 5,000 of the others to test on.

    The columns are standardised by the training rows, unless they are sparse or pixels.
    """
    X, y = raw(name)
    train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [n_rows])
    test = test[:_MOST_TEST_ROWS]
    if sparse.issparse(X) or name == "mnist":
        return (X[train], y[train]), (X[test], y[test])
    scaler = StandardScaler().fit(X[train])
    return (scaler.transform(X[train]), y[train]), (scaler.transform(X[test]), y[test])


def correlated(n_rows: int, n_columns: int, rho: float = 0.9, *, labels: bool = False) -> Table:
    """Normal columns whose correlation is `rho` to the power of their distance.

    The target is a linear score of deviation 2 with normal noise, or a label drawn from that logit.
    """
    rng = np.random.default_rng(0)
    distance = np.abs(np.subtract.outer(np.arange(n_columns), np.arange(n_columns)))
    X = rng.standard_normal((n_rows, n_columns)) @ np.linalg.cholesky(rho**distance).T
    scores = X @ rng.standard_normal(n_columns)
    scores *= 2 / scores.std()
    if labels:
        return X, (rng.random(n_rows) < expit(scores)).astype(int)
    return X, scores + rng.standard_normal(n_rows)


def embeddings(n_rows: int, n_columns: int, n_classes: int) -> Table:
    """Unit rows of float32 in classes, whose principal variances fall as 1, 1/2, 1/3 and so on."""
    rng, spreads = np.random.default_rng(0), np.arange(1, n_columns + 1) ** -0.5
    y = rng.integers(0, n_classes, n_rows)
    X = rng.normal(size=(n_rows, n_columns)) * spreads
    X += 0.08 * np.sqrt(spreads) * rng.normal(size=(n_classes, n_columns))[y]
    X = X @ np.linalg.qr(rng.normal(size=(n_columns, n_columns)))[0]
    return (X / np.linalg.norm(X, axis=1, keepdims=True)).astype(np.float32), y


def noisy_plane(n_rows: int, n_columns: int) -> Table:
    """Normal columns, labelled ±1 by a plane with noise."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_columns))
    return X, np.sign(X.sum(axis=1) / np.sqrt(n_columns) + rng.normal(0, 0.3, n_rows))


def noisy_curve(n_rows: int) -> Table:
    """Eight normal columns, labelled by a curved boundary with noise."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 8))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(0, 0.5, n_rows) > 0


def small_classes(n_classes: int, size: int) -> Table:
    """Twenty normal columns about a normal centre for each class."""
    rng, y = np.random.default_rng(0), np.arange(n_classes).repeat(size)
    return rng.normal(size=(n_classes, 20))[y] + rng.normal(size=(len(y), 20)), y
