"""A network's forward pass as an ONNX graph."""

from dataclasses import replace
from typing import Any

from .graph import Graph
from .linear import logistic_probabilities


def network_scores(graph: Graph, model: Any, X: str) -> str:
    """The output layer's pre-activations."""
    network = model._network()
    if scaling := model._input_scaling():
        # Centring first keeps the last digits of a column like a Unix time. The biases must make
        # up for the centres as the graph rounds them.
        scaling = replace(scaling, mean=scaling.mean.astype(graph.dtype))
        network = network.with_layer(0, scaling.on_centred_rows(network.layer(0)))
        X = graph("Sub", X, scaling.mean)
        if scaling.clips:
            X = graph("Max", X, scaling.low - scaling.mean)
            X = graph("Min", X, scaling.high - scaling.mean)
    *hidden, last = zip(network.weights, network.biases, strict=True)
    for weights, biases in hidden:
        X = _activated(graph, model._activation_, graph.affine(X, weights, biases))
    return graph.affine(X, *last)


def network_predictions(graph: Graph, model: Any, X: str) -> str:
    """A regressor's outputs."""
    return _activated(graph, model._output_activation_, network_scores(graph, model, X))


def network_probabilities(graph: Graph, model: Any, scores: str) -> str:
    """As `predict_proba`: under squared error, the sigmoid outputs divided by their sum."""
    if model._multilabel_:
        return graph("Sigmoid", scores)
    if model._loss_ == "squared_error" and len(model.classes_) > 2:
        scores = _log_sigmoid(graph, scores)
    return logistic_probabilities(graph, model, scores)


def _log_sigmoid(graph: Graph, z: str) -> str:
    """min(z, 0) − log(1 + exp(−|z|)), which cannot overflow."""
    tail = graph("Exp", graph("Neg", graph("Abs", z)))
    return graph("Sub", graph("Min", z, 0.0), graph("Log", graph("Add", tail, 1.0)))


def _activated(graph: Graph, activation: str, z: str) -> str:
    if activation == "step":
        return graph.cast(graph("Greater", z, 0.0))
    return graph(activation.capitalize(), z)
