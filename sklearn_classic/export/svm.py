"""The SVMs as ONNX graphs. ONNX's own SVM operators hold float32 alone, so these use matrices."""

from itertools import pairwise
from math import prod
from typing import Any

import numpy as np

from ..core.arrays import Floats, dense
from ..svm.kernels.functions import Kernel
from ..svm.multiclass import class_pairs, dual_coef_row, pairs_of_classes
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
    return _votes(graph, _pair_scores(graph, model, X), n_classes)


def scores_against_others(graph: Graph, model: Any, X: str) -> str:
    """Each class's one-vs-one scores, in the shape (rows, classes, other classes)."""
    pairs, signs = pairs_of_classes(len(model.classes_))
    return graph("Mul", graph.columns(_pair_scores(graph, model, X), pairs), signs)


def _pair_scores(graph: Graph, model: Any, X: str) -> str:
    if model._sums_by_class():
        return _scores_from_classes(graph, model, X)
    return svm_scores(graph, model, X)


def _kernel(graph: Graph, model: Any, X: str) -> str:
    """K(x, v) for each row x, and each support vector or landmark v."""
    kernel = Kernel(*model._kernel_)
    if kernel.form not in ("rbf", "poly"):
        raise ValueError(
            f"{type(model).__name__} with kernel={kernel.form!r} has no ONNX graph: only the "
            "'linear', 'rbf' and 'poly' kernels have one. Save it with joblib or skops."
        )
    vectors = getattr(model, "landmarks_", model.support_vectors_)
    graph.check_size(prod(vectors.shape))
    vectors = dense(vectors)
    if kernel.form == "poly":
        base = graph.affine(X, kernel.gamma * vectors.T, kernel.coef0)
        return graph("Pow", base, kernel.degree)
    exponents = _rbf_exponents(graph, X, vectors, kernel.gamma)
    return graph("Exp", graph("Min", exponents, 0.0))  # Rounding may leave an exponent above 0.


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
    squared_norms = graph.sum(graph("Mul", rows, rows), axis=1, keepdims=True)
    exponents = graph("Sub", exponents, squared_norms)

    for column in np.flatnonzero(is_far):
        differences = graph("Sub", graph.columns(X, [column]), vectors[:, column])
        differences = graph("Mul", differences, roots[column])
        exponents = graph("Sub", exponents, graph("Mul", differences, differences))
    return exponents


def _scores_from_classes(graph: Graph, model: Any, X: str) -> str:
    """One-vs-one scores, from `dual_coef_` in LIBSVM's layout: a pair adds its classes' sums."""
    K = _kernel(graph, model, X)
    n_classes = len(model.classes_)
    # Each class's support vectors give a sum against each other class.
    sums = []
    for start, end in pairwise(np.cumsum([0, *model.n_support_])):
        of_class = graph.column_range(K, start, end)
        sums.append(graph("MatMul", of_class, model.dual_coef_[:, start:end].T))

    earlier, later = class_pairs(n_classes)
    of_earlier = earlier * (n_classes - 1) + dual_coef_row(earlier, later)
    of_later = later * (n_classes - 1) + dual_coef_row(later, earlier)
    both = graph.columns(graph.hstack(*sums), [of_earlier, of_later])
    return graph("Add", graph.sum(both, axis=1), model.intercept_)


def _votes(graph: Graph, pair_scores: str, n_classes: int) -> str:
    """As `svm.multiclass.votes`: each class's wins, plus under a third of a vote to break ties."""
    pairs, signs = pairs_of_classes(n_classes)
    scores = graph.columns(pair_scores, pairs)
    earlier_wins = graph.cast(graph("GreaterOrEqual", scores, 0.0))
    # Class c starts with a win over each of the c earlier ones, and gives back those that it lost.
    wins = graph("Add", graph.sum(graph("Mul", earlier_wins, signs), axis=2), np.arange(n_classes))
    sums = graph.sum(graph("Mul", scores, signs), axis=2)
    divisors = graph("Mul", graph("Add", graph("Abs", sums), 1.0), 3.0)
    return graph("Add", wins, graph("Div", sums, divisors))
