"""The SVMs as ONNX graphs. ONNX's own SVM operators hold float32 alone, so these use matrices."""

from itertools import pairwise
from math import prod
from typing import Any

import numpy as np

from ..core.arrays import Floats, dense
from .graph import Graph
from .linear import linear_scores

# At this many kernel widths from the center, a square's rounding in float32 reaches 1e-4.
_FAR_WIDTHS = 30.0


def svm_scores(graph: Graph, model: Any, X: str) -> str:
    """Σ β·K(v, x) + b over the support vectors or landmarks v, with a column for each row of β."""
    if hasattr(model, "coef_"):
        return linear_scores(graph, model, X)
    coef = getattr(model, "landmark_coef_", model.dual_coef_)
    return graph.affine(_kernel(graph, model, X), coef.T, model.intercept_)


def class_scores(graph: Graph, model: Any, X: str) -> str:
    """As `decision_function`: the binary or one-vs-rest scores, or the votes of one-vs-one."""
    n_classes = len(model.classes_)
    if n_classes == 2 or model._one_vs_rest_:
        return svm_scores(graph, model, X)
    has_own_rows = hasattr(model, "coef_") or hasattr(model, "landmarks_")
    scores = svm_scores if has_own_rows else _pair_scores
    return _votes(graph, scores(graph, model, X), n_classes)


def _kernel(graph: Graph, model: Any, X: str) -> str:
    form, gamma, degree, coef0 = model._kernel_
    if form not in ("rbf", "poly"):
        raise ValueError(
            f"{type(model).__name__} with kernel={form!r} has no ONNX graph: only the "
            "'linear', 'rbf' and 'poly' kernels have one. Save it with joblib or skops."
        )
    vectors = getattr(model, "landmarks_", model.support_vectors_)
    graph.check_size(prod(vectors.shape))
    vectors = dense(vectors)
    if form == "poly":
        return graph("Pow", graph.affine(X, gamma * vectors.T, coef0), degree)
    return graph("Exp", graph("Min", _rbf_exponents(graph, X, vectors, gamma), 0.0))


def _rbf_exponents(graph: Graph, X: str, vectors: Floats, gamma: float | Floats) -> str:
    """−Σ gammaⱼ·(xⱼ − vⱼ)² for each row x and each of the `vectors` v.

    Most columns go through 2xᵀv − ‖v‖² − ‖x‖², which loses digits far from the origin. So they are
    centred, and a column with a value that is still far, such as a 9999999999, is summed apart.
    """
    center = np.quantile(vectors, 0.5, axis=0, method="lower") if len(vectors) else 0.0
    roots = np.broadcast_to(np.sqrt(gamma), vectors.shape[1])
    is_far = (np.abs(roots * (vectors - center)) > _FAR_WIDTHS).any(axis=0)

    factors = np.where(is_far, 0.0, roots)
    rows = graph("Mul", graph("Sub", X, center), factors)
    scaled = factors * (vectors - center)
    exponents = graph.affine(rows, 2 * scaled.T, -np.square(scaled).sum(axis=1))
    exponents = graph("Sub", exponents, graph.sum(graph("Mul", rows, rows), 1, keepdims=True))

    for column in np.flatnonzero(is_far):
        differences = graph("Sub", graph.columns(X, [column]), vectors[:, column])
        differences = graph("Mul", differences, roots[column])
        exponents = graph("Sub", exponents, graph("Mul", differences, differences))
    return exponents


def _pair_scores(graph: Graph, model: Any, X: str) -> str:
    """One-vs-one scores, from `dual_coef_` in LIBSVM's layout: a pair adds its classes' sums."""
    K, n_classes = _kernel(graph, model, X), len(model.classes_)
    sums = []
    for start, end in pairwise(np.cumsum([0, *model.n_support_])):
        part = graph("Slice", K, *(graph.constant([value]) for value in (start, end, 1)))
        sums.append(graph("MatMul", part, model.dual_coef_[:, start:end].T))
    first, second = np.triu_indices(n_classes, 1)
    indices = [first * (n_classes - 1) + second - 1, second * (n_classes - 1) + first]
    return graph("Add", graph.sum(graph.columns(graph.hstack(*sums), indices), 1), model.intercept_)


def _votes(graph: Graph, pair_scores: str, n_classes: int) -> str:
    """Each class's wins, plus under a third of a vote from its summed scores to break ties."""
    first, second = np.triu_indices(n_classes, 1)
    pairs, signs = np.zeros((2, n_classes, n_classes - 1), dtype=np.int64)
    pairs[first, second - 1] = pairs[second, first] = np.arange(len(first))
    signs[first, second - 1], signs[second, first] = 1, -1
    own = graph.columns(pair_scores, pairs)
    first_wins = graph.cast(graph("GreaterOrEqual", own, 0.0))
    wins = graph("Add", graph.sum(graph("Mul", first_wins, signs), 2), np.arange(n_classes))
    sums = graph.sum(graph("Mul", own, signs), 2)
    divisors = graph("Mul", graph("Add", graph("Abs", sums), 1.0), 3.0)
    return graph("Add", wins, graph("Div", sums, divisors))
