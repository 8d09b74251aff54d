"""Logistic regression at C = 1, beside scikit-learn's default solver, glum and skglm."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logsumexp
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression

from sklearn_classic import LogisticClassifier
from sklearn_classic.core.units import column_units

from ..case import Case, Job, Rows, fitting, race
from ..datasets import raw_table, tf_idf
from ..peers import imported, logistic_params
from ..tables import Table, correlated, embeddings, raw
from ..trial import Prepare

FAMILY, MEASURE = "Logistic regression", "excess"


def _objective(X: Any, y: np.ndarray, l1_ratio: int, model: Any) -> float:
    coef = np.atleast_2d(model.coef_).astype(float)
    scores = X @ coef.T + model.intercept_
    if len(coef) == 1:
        scores = np.column_stack([np.zeros(len(y)), scores])
    own = scores[np.arange(len(y)), np.unique(y, return_inverse=True)[1]]
    penalty = np.abs(coef).sum() if l1_ratio else np.sum(coef**2) / 2
    return float(np.sum(logsumexp(scores, axis=1) - own) + penalty)


def fits(table: Table, l1_ratio: int = 0, cap: float = 30, **others: Callable[..., Prepare]) -> Job:
    """The peer runs at its default tolerance, and at one that brings it near the optimum."""
    peer = partial(LogisticRegression, **logistic_params(1, l1_ratio=l1_ratio, max_iter=10_000))
    contenders = {
        "ours": fitting(partial(LogisticClassifier, C=1, l1_ratio=l1_ratio), *table),
        "LogisticRegression": fitting(peer, *table),
        "with tol=1e-8": fitting(partial(peer, tol=1e-8), *table),
    }
    contenders |= {name: other(*table) for name, other in others.items()}
    return Job(contenders, partial(_objective, *table, l1_ratio), cap, relative=True)


def _glum(X: Any, y: np.ndarray) -> Prepare:
    params = {"family": "binomial", "alpha": 1 / len(y), "l1_ratio": 0}
    return fitting(imported("glum:GeneralizedLinearRegressor", **params), X, y)


def _skglm(X: Any, y: np.ndarray) -> Prepare:
    def compiled() -> Any:
        model = imported("skglm:SparseLogisticRegression", alpha=1 / len(y), tol=1e-8)()
        return model.fit(X[:200], y[:200])

    return fitting(compiled, X, y)


def _dear_houses() -> Table:
    X, prices = raw("california_housing")
    return X, (prices > np.median(prices)).astype(int)


def _simulated(n_rows: int, n_columns: int, rho: float = 0.9, **others: Callable) -> Job:
    return fits(correlated(n_rows, n_columns, rho, labels=True), **others)


_L2, _L1 = "Logistic regression", "L1 logistic regression"

CASES = [
    Case(_L2, "100 × 5", partial(_simulated, 100, 5)),
    Case(_L2, "breast cancer", lambda: fits(raw("breast cancer")), quick=True),
    Case(_L2, "California housing", lambda: fits(_dear_houses())),
    Case(_L2, "a9a, sparse", lambda: fits(raw("a9a"))),
    Case(_L2, "imdb text", lambda: fits(raw("imdb"))),
    Case(_L2, "100,000 × 100, correlation 0.3", partial(_simulated, 100_000, 100, 0.3), quick=True),
    Case(_L2, "500,000 × 100", partial(_simulated, 500_000, 100, glum=_glum)),
    Case(_L2, "letter, 26 classes", lambda: fits(raw("letter"), cap=20)),
    Case(_L2, "embeddings in 100 classes", lambda: fits(embeddings(3000, 768, 100))),
    Case(_L2, "tate text, 97 classes", lambda: fits(raw("tate"), cap=40)),
    Case(_L1, "a9a, sparse", lambda: fits(raw("a9a"), 1)),
    Case(_L1, "imdb text", lambda: fits(raw("imdb"), 1, skglm=_skglm)),
]


def _largest_artists() -> Table:
    X, y = tf_idf("tate", n_words=1500)
    artists, counts = np.unique(y, return_counts=True)
    rows = np.flatnonzero(np.isin(y, artists[np.argsort(-counts, kind="stable")[:30]]))
    rows = np.random.default_rng(0).permutation(rows)[:770]
    return X[rows], y[rows]


def _short_titles() -> Table:
    """TF-IDF of four words a row, by Zipf's law. Three words in ten depend on the class."""
    rng = np.random.default_rng(0)
    y = rng.integers(0, 34, 2000)
    shifts = 7 * y[:, None] * (rng.random((len(y), 4)) < 0.3)
    words = (rng.zipf(1.3, shifts.shape) % 3000 + shifts).ravel()
    counts = sparse.csr_array((np.ones(len(words)), (np.arange(len(y)).repeat(4), words)))
    return TfidfTransformer().fit_transform(counts), y


def separated_classes() -> Rows:
    """The time of a fit with no arguments, beside that of `C=1` on the columns that it divides."""
    tables: dict[str, Table] = {
        "tate text, 30 classes": _largest_artists(),
        "Ames, 28 neighbourhoods": raw_table("ames", "Neighborhood"),
        "short titles, 34 classes": _short_titles(),
        "credit": raw("credit"),
        "attrition": raw("attrition"),
        "sms_spam, 500 words": tf_idf("sms_spam", n_words=500),
        "breast cancer": raw("breast cancer"),
        "wine": raw("wine"),
    }
    rows: Rows = [["table", "no arguments, ms", "`C=1`, ms", "ratio"]]
    for name, (X, y) in tables.items():
        units = column_units(X, np.ones(len(y)))
        divided = X if units.shared else X / units.divisors
        contenders = {
            "default": fitting(LogisticClassifier, X, y),
            "given": fitting(partial(LogisticClassifier, C=1), divided, y),
        }
        default, given = (trial.seconds for trial in race(Job(contenders)).values())
        rows.append([name, f"{1e3 * default:.0f}", f"{1e3 * given:.0f}", f"{default / given:.1f}"])
    return rows


STUDIES = [separated_classes]
