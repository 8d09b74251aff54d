"""The SVMs as a textbook has them: one dense QP over all rows, and gaps from public attributes."""

from itertools import combinations

import numpy as np
from cvxopt import matrix, solvers
from scipy.spatial.distance import cdist


def kernel_matrix(model, A, B):
    if model.kernel == "rbf":
        return np.exp(-cdist(A, B, "sqeuclidean", w=np.broadcast_to(model.gamma_, A.shape[1])))
    if model.kernel == "poly":
        return (model.gamma_ * A @ B.T + model.coef0) ** model.degree
    return A @ B.T


def dense_dual(K, signs, costs):
    """The multipliers yα, and the optimum, of max Σα − ½·Σ αᵢαⱼyᵢyⱼKᵢⱼ with 0 ≤ α ≤ costs."""
    n = len(K)
    objective = np.outer(signs, signs) * K, -np.ones(n)
    bounds = np.vstack([-np.eye(n), np.eye(n)]), np.r_[np.zeros(n), costs]
    result = solvers.qp(
        *map(matrix, [*objective, *bounds, signs[None] * 1.0, 0.0]),
        options={"show_progress": False, "abstol": 1e-10, "reltol": 1e-10},
    )
    return signs * np.ravel(result["x"]), -result["primal objective"]


def multipliers(model, n_rows):
    """yα for every row of a model with two classes, or of a regression."""
    beta = np.zeros(n_rows)
    beta[model.support_] = model.dual_coef_[0]
    return beta


def objectives(model, X, y, weights=1.0):
    """The primal and the dual objective of each pair of classes, in two arrays."""
    classes, costs = model.classes_, np.broadcast_to(model.C_ * weights, len(y))
    owners, results = y[model.support_], []
    for pair, (first, second) in enumerate(combinations(range(len(classes)), 2)):
        beta = np.where(owners == classes[first], model.dual_coef_[second - 1], 0)
        beta += np.where(owners == classes[second], model.dual_coef_[first], 0)
        positive = classes[second if len(classes) == 2 else first]
        rows = np.isin(y, classes[[first, second]])
        assert (np.abs(beta) <= costs[model.support_] * (1 + 1e-12)).all()
        assert (beta * np.where(owners == positive, 1, -1) >= 0).all()
        assert abs(beta.sum()) <= 1e-9 * np.abs(beta).sum()
        values = kernel_matrix(model, X, X[model.support_]) @ beta
        square = beta @ values[model.support_]
        margins = np.where(y == positive, 1, -1) * (values + model.intercept_[pair])
        loss = costs[rows] @ np.maximum(0, 1 - margins[rows])
        results.append([square / 2 + loss, np.abs(beta).sum() - square / 2])
    return np.transpose(results)


def gaps(model, X, y, weights=1.0):
    primal, dual = objectives(model, X, y, weights)
    return 1 - dual / primal


def raw_blobs(n_rows, n_classes=2, seed=0, wild=False):
    """Blobs as Unix times, shares and years. If `wild`, every 20th year is a code for "missing"."""
    X, y = blobs(n_rows, 3, n_classes, seed)
    X = X * [3600, 1e-3, 5] + [1.7e9, 0, 2000]
    if wild:
        X[::20, 2] = 9999999999
    return X, y


def blobs(n_rows, n_columns=3, n_classes=2, seed=0, noise=0.5):
    """Classes that are bands of a bent function of the columns, blurred by noise."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    score = X[:, 0] + np.sin(2 * X[:, 1]) + noise * rng.normal(size=n_rows)
    return X, score.argsort().argsort() * n_classes // n_rows
