"""From scores to labels in an ONNX graph, by the rules of `predict`."""

from typing import Any

import numpy as np
from onnx.numpy_helper import from_array
from skl2onnx.common import data_types
from sklearn.base import is_outlier_detector

from .graph import Graph


def label_type(model: Any) -> Any:
    """The type and shape of the labels. Whole numbers leave the graph as int64, if they fit."""
    if is_multilabel(model):
        return data_types.Int64TensorType([None, len(model.classes_)])
    kinds = {
        "b": data_types.BooleanTensorType,
        "i": data_types.Int64TensorType,
        "u": data_types.UInt64TensorType,
    }
    return kinds.get(classes_of(model).dtype.kind, data_types.StringTensorType)([None])


def classes_of(model: Any) -> np.ndarray:
    """The labels as the graph holds them. An outlier detector's are 1 and −1."""
    classes = getattr(model, "classes_", np.array([1, -1]))
    if classes.dtype.kind in "iuf":
        return classes.astype(np.int64 if int(classes.max()) < 2**63 else np.uint64)
    return classes if classes.dtype.kind == "b" else classes.astype(str).astype(object)


def is_multilabel(model: Any) -> bool:
    return getattr(model, "_multilabel_", False)


def labels(graph: Graph, model: Any, scores: str) -> str:
    """The class of the first highest score. A single score of exactly 0 gives the first class."""
    if is_multilabel(model):
        return graph.cast(graph("Greater", scores, 0.0), np.int64)
    classes = classes_of(model)
    if len(classes) == 2:
        # The first class scores 0. An outlier detector's second class is that of scores below 0.
        sign = -1.0 if is_outlier_detector(model) else 1.0
        scores = graph("Mul", scores, [0.0, sign])
    # A Constant node, because skl2onnx corrupts the strings in an initializer.
    stored = graph("Constant", value=from_array(classes))
    return graph("Gather", stored, graph("ArgMax", scores, axis=1, keepdims=0))
