"""Local models the slow, literal way: one weighted fit for each query."""

import numpy as np
from scipy.special import expit, logit
from sklearn.preprocessing import PolynomialFeatures


def wavy(n_rows, n_columns, seed=0, noise=0.2):
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 4, size=(n_rows, n_columns))
    return X, np.sin(2 * X[:, 0]) + X[:, -1] ** 2 / 8 + rng.normal(scale=noise, size=n_rows)


def best_tau(search):
    """The best tau that a search tried, even if a span beat it."""
    results = search.cv_results_
    by_rank = [results["params"][index] for index in np.argsort(results["rank_test_score"])]
    return next(params["tau"] for params in by_rank if "tau" in params)


def bandwidths(X, query, counts, tau=None, span=None, spread=None):
    """For each column, tau or the radius of the span."""
    if span is None:
        return np.broadcast_to(tau, X.shape[1])
    if spread is None:
        spread = np.sqrt(np.diag(np.atleast_2d(np.cov(X.T, aweights=counts, ddof=0))))
    distances = np.linalg.norm((X - query) / spread, axis=1)
    order = np.argsort(distances)
    amount = span * counts.sum()
    if (counts == counts.round()).all():
        amount = np.floor(amount + 1e-9)
    return distances[order][np.cumsum(counts[order]) >= amount - 1e-9][0] * spread


def kernel_weights(X, query, counts, **near):
    distances = np.linalg.norm((X - query) / bandwidths(X, query, counts, **near), axis=1)
    if "span" in near:
        return np.clip(1 - distances**3, 0, None) ** 3
    return np.exp(-(distances**2) / 2)


def operator(X, query, degree, counts=None, robustness=1.0, k=0.0, **near):
    """The matrix that takes y to the coefficients of the polynomial about the query."""
    counts = np.ones(len(X)) if counts is None else counts
    weights = counts * robustness * kernel_weights(X, query, counts, **near)
    roots = np.sqrt(weights / weights.sum())
    terms = PolynomialFeatures(degree).fit_transform if degree else lambda rows: rows[:, :1] ** 0
    ridge = np.sqrt(k) * np.diag(terms(bandwidths(X, query, counts, **near)[None])[0])[1:]
    design = np.vstack([roots[:, None] * terms(X - query), ridge])
    return np.linalg.pinv(design)[:, : len(X)] * roots


def smoother_matrix(X, queries, degree, **options):
    return np.array([operator(X, query, degree, **options)[0] for query in queries])


def predict(X, y, queries, degree=1, **options):
    return smoother_matrix(X, queries, degree, **options) @ y


def local_probability(terms, is_class, weights, k):
    """The probability where all `terms` are 0, by Newton's method with backtracking on the loss."""
    terms, is_class, weights = terms[weights > 0], is_class[weights > 0], weights[weights > 0]
    weights, floor = weights / weights.sum(), 1e-12
    if not floor < (share := weights @ is_class) < 1 - floor:
        return np.clip(share, floor, 1 - floor)
    origin = terms[weights.argmax()]
    signed = np.insert(terms - origin, 0, 1, axis=1) * np.where(is_class, 1, -1)[:, None]
    ridge = np.append(0, np.full(len(origin), k))

    def loss(c):
        return weights @ np.logaddexp(0, -signed @ c) + ridge @ c**2

    c = np.append(logit(share), 0 * origin)
    for _ in range(60):
        wrong, right = expit(-signed @ c), expit(signed @ c)
        hessian = (signed.T * weights * wrong * right) @ signed + np.diag(2 * ridge)
        gradient, roots = 2 * ridge * c - (weights * wrong) @ signed, np.sqrt(np.diag(hessian))
        step = -np.linalg.pinv(hessian / np.outer(roots, roots)) @ (gradient / roots) / roots
        while loss(c + step) > loss(c) * (1 + 1e-12):
            step /= 2
        c += step
    return np.clip(expit(c[0] - origin @ c[1:]), floor, 1 - floor)


def predict_proba(X, y, queries, degree=1, k=1e-3, counts=None, **near):
    counts, rows = np.ones(len(X)) if counts is None else counts, []
    for query in queries:
        offsets = (X - query) / bandwidths(X, query, counts, **near)
        terms = PolynomialFeatures(degree).fit_transform(offsets)[:, 1:]
        weights = counts * kernel_weights(X, query, counts, **near)
        rows.append([local_probability(terms, y == label, weights, k) for label in np.unique(y)])
    return rows / np.sum(rows, axis=1, keepdims=True)
