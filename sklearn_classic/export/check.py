"""Running a finished graph in onnxruntime, to compare its answers with the model's."""

from typing import Any

import numpy as np
from onnx import TensorProto
from onnx.helper import tensor_dtype_to_np_dtype
from scipy import sparse
from sklearn.base import is_classifier, is_outlier_detector

from ..core.arrays import Data, Mask, dense, row_slices
from .inputs import is_pandas

# The error allowed, relative to the largest answer or to 1. Even a float64 graph may hold
# constants that skl2onnx has rounded to float32.
_FLOAT32_TOLERANCE = 1e-3
_FLOAT64_TOLERANCE = 1e-5
# In float32 a rare row rounds to the other side of a step, such as a vote or a tree's split. This
# share of the rows may then differ.
_FLOAT32_WRONG_SHARE = 1e-3
# Batches are sized for at least this many columns: a kernel makes one for each support vector.
_MIN_WIDTH = 2048


def expected_output(model: Any, X: Data) -> np.ndarray:
    """What the graph's first output should hold."""
    return dense(model.predict(X) if hasattr(model, "predict") else model.transform(X))


def check_graph(graph: Any, model: Any, X: Data, raw_scores: bool) -> None:
    """Raise a ValueError unless the graph runs on X, and agrees with the model."""
    if not hasattr(X, "columns"):
        X = sparse.csr_array(X) if sparse.issparse(X) else np.asarray(X)
    if not X.shape[0]:
        return
    steps = [step for _, step in getattr(model, "steps", [("", model)])]
    subject = f"The ONNX graph of {' + '.join(type(step).__name__ for step in steps)}"
    batches = [X[rows] for rows in row_slices(X.shape[0], max([_MIN_WIDTH, *X.shape[1:]]))]
    try:
        outputs = _run(graph, batches)
    except Exception as error:  # onnxruntime's errors have no narrower base class.
        raise ValueError(f"{subject} fails in onnxruntime: {error}") from error

    types = {variable.type.tensor_type.elem_type for variable in graph.graph.input}
    is_float32 = TensorProto.FLOAT in types
    tolerance = _FLOAT32_TOLERANCE if is_float32 else _FLOAT64_TOLERANCE
    if is_classifier(model) or is_outlier_detector(model):
        differs = _classifier_differs(outputs, model, X, tolerance, raw_scores)
    else:
        values, *_ = outputs.values()
        differs = _differs(values, expected_output(model, X), tolerance)
    if differs.mean() > (_FLOAT32_WRONG_SHARE if is_float32 else 0):
        raise ValueError(
            f"{subject} disagrees with the model on {differs.sum():,} of {len(differs):,} rows of "
            f"X, first at row {differs.argmax()}. "
            + ("If float32 is too coarse for these columns, give float64. " if is_float32 else "")
            + "check=False returns the graph as it is."
        )


def _classifier_differs(
    outputs: dict[str, np.ndarray], model: Any, X: Data, tolerance: float, raw_scores: bool
) -> Mask:
    """For each row, whether its label differs but for a tie, or its scores or probabilities do."""
    label_name, *other_names = outputs
    labels = outputs[label_name]
    differs = _differs(labels, expected_output(model, X), tolerance=0)
    if not other_names or len(outputs[other_names[0]]) != len(labels):
        return differs

    name = other_names[0]
    differs &= ~_is_tie(outputs[name], tolerance)
    if name.startswith("scores"):
        differs |= _differs(outputs[name], model.decision_function(X), tolerance)
    elif "probabilit" in name and hasattr(model, "predict_proba") and not raw_scores:
        differs |= _differs(outputs[name], model.predict_proba(X), tolerance)
    return differs


def _run(graph: Any, batches: list[Data]) -> dict[str, np.ndarray]:
    """Each output by name, as a matrix with a row for each row of the batches."""
    from onnxruntime import InferenceSession

    session = InferenceSession(graph.SerializeToString(), providers=["CPUExecutionProvider"])
    outputs: dict[str, list[Any]] = {v.name: [] for v in graph.graph.output}
    for rows in batches:
        for name, values in zip(outputs, session.run(None, _feed(graph, rows)), strict=True):
            # skl2onnx's option `zipmap` gives a dict of probabilities for each row.
            is_map = isinstance(values[0], dict)
            outputs[name] += [[*row.values()] for row in values] if is_map else list(values)
    outputs.pop("class_labels", None)
    return {name: np.reshape(rows, (len(rows), -1)) for name, rows in outputs.items()}


def _feed(graph: Any, X: Data) -> dict[str, np.ndarray]:
    """Split X's columns among the graph's inputs, in order, and cast them to the inputs' types."""
    feed = {}
    start = 0
    for variable in graph.graph.input:
        tensor = variable.type.tensor_type
        dtype = tensor_dtype_to_np_dtype(tensor.elem_type)
        is_matrix = len(tensor.shape.dim) > 1
        width = 1
        if is_matrix:  # ONNX gives 0 for a width that was left open.
            width = tensor.shape.dim[1].dim_value or X.shape[-1]
        columns = slice(start, start + width)
        if is_pandas(X):
            missing = {"na_value": np.nan} if dtype.kind == "f" else {}
            values = X.iloc[:, columns].to_numpy(dtype, **missing)
        else:
            values = dense(X).astype(dtype).reshape(X.shape[0], -1)[:, columns]
        feed[variable.name] = values if is_matrix else values.ravel()
        start += width
    return feed


def _differs(found: np.ndarray, expected: np.ndarray, tolerance: float) -> Mask:
    """For each row, whether any of its values differs."""
    expected = np.reshape(expected, (len(expected), -1))
    if found.shape != expected.shape:
        return np.ones(len(expected), dtype=bool)
    if found.dtype.kind in "OU":
        return np.any(found.astype(str) != expected.astype(str), axis=1)
    if not tolerance:
        return np.any(found != expected, axis=1)
    expected = expected.astype(float)
    scale = np.abs(expected).max(axis=0, initial=1, where=np.isfinite(expected))
    return ~np.isclose(found, expected, rtol=0, atol=tolerance * scale, equal_nan=True).all(axis=1)


def _is_tie(scores: np.ndarray, tolerance: float) -> Mask:
    """For each row, whether rounding could change its best class. One score is compared with 0."""
    if scores.shape[1] == 1:
        return np.abs(scores[:, 0]) <= tolerance
    second, best = np.sort(scores, axis=1)[:, -2:].T
    return best - second <= tolerance
