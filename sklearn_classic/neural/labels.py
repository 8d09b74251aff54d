"""Checks on a classifier's classes, and on the 0/1 matrix of a multilabel problem."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..core.arrays import Data, Mask
from ..core.validation.limits import check_size
from ..core.validation.targets import check_length, check_targets


def is_label_matrix(y: Data) -> bool:
    """Tell a matrix with a column for each label from a vector, or a single column, of classes."""
    shape = y.shape if hasattr(y, "shape") else np.asarray(y, dtype=object).shape
    return len(shape) == 2 and shape[1] > 1


def check_label_matrix(y: Data, n_rows: int) -> Mask:
    """A dense or sparse matrix of 0 and 1, as booleans."""
    if sparse.issparse(y):
        what = f"y, with {y.shape[1]:,} labels for {y.shape[0]:,} rows,"
        check_size(y.shape[0] * y.shape[1], what, "Give it to partial_fit in chunks.")
        y = sparse.csr_array(y)
        values = y.data
        matrix = y.astype(bool).toarray()
        check_length(matrix, n_rows)
    else:
        values = check_targets(y, n_rows, multi_output=True)
        matrix = values != 0
    others = values[(values != 0) & (values != 1)]
    if others.size:
        raise ValueError(
            f"A matrix y must hold only 0 and 1, with a column for each label; it has {others[0]:g}"
            ". For several columns of classes, use sklearn.multioutput.MultiOutputClassifier."
        )
    return matrix


def label_columns(classes: Data, n_labels: int) -> NDArray[Any]:
    """The `classes_` of a multilabel network, which number the columns of y."""
    if n_labels < 2:
        raise ValueError("multilabel=True needs at least two output units, and coefs has one.")
    if classes is not None and not np.array_equal(classes, np.arange(n_labels)):
        raise ValueError(
            f"For a matrix of labels, classes must be None or range({n_labels}); got {classes!r}."
        )
    return np.arange(n_labels)


def check_classes(classes: Data, n_outputs: int) -> NDArray[Any]:
    """The labels that `n_outputs` output units stand for."""
    if n_outputs == 2:
        raise ValueError(
            "Two classes take one output unit, but the last layer of coefs has two. Subtract the "
            "first unit's weights and bias from the second's, or pass multilabel=True."
        )
    n_classes = max(2, n_outputs)
    labels = np.arange(n_classes) if classes is None else np.array(classes)
    if labels.shape != (n_classes,) or not np.array_equal(labels, np.unique(labels)):
        raise ValueError(
            f"classes must be {n_classes} distinct labels in sorted order; got {classes!r}."
        )
    return labels
