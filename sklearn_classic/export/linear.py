"""The linear models and the quadratic features as ONNX graphs."""

from typing import Any

import numpy as np

from .graph import Graph


def linear_scores(graph: Graph, model: Any, X: str) -> str:
    """wᵀx + b, with a column for each row of `coef_`."""
    return graph.affine(X, np.atleast_2d(model.coef_).T, model.intercept_)


def logistic_probabilities(graph: Graph, model: Any, scores: str) -> str:
    """The sigmoid of a single score, or the softmax of several."""
    if len(model.classes_) == 2:
        scores = graph("Mul", scores, [0.0, 1.0])  # The softmax of (0, s) is the sigmoid of s.
    return graph("Softmax", scores, axis=1)


def quadratic_features(graph: Graph, model: Any, X: str) -> str:
    """The terms, in the order of `get_feature_names_out`."""
    terms = model._terms_
    if terms in ("squares", "radial"):
        squares = graph("Mul", X, X)
        return squares if terms == "squares" else graph.sum(squares, axis=1, keepdims=True)
    first, second = np.triu_indices(model.n_features_in_, k=0 if terms == "all" else 1)
    products = graph("Mul", graph.columns(X, first), graph.columns(X, second))
    return graph.hstack(X, products) if terms == "all" else products
