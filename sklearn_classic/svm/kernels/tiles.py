"""Rows of X, prepared for a kernel and cut into tiles that stay in the processor's cache."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from ...core.arrays import Indices, Matrix, row_slices
from .functions import RBF, Evaluator

# A tile of kernel values this large stays in the processor's cache from its product to its sum.
TILE_BYTES = 2**20
# The columns in a tile: enough for BLAS to reach its full speed.
TILE_COLUMNS = 256
# Fewer tiles than this do not repay handing them to threads.
FEWEST_THREADED = 3


def slices(length: int, step: int) -> list[slice]:
    """Cut a range into equal parts of at most `step`.

    scikit-learn's `gen_batches` checks its arguments in each call, which is slow beside a tile.
    """
    count = math.ceil(length / step)
    return [slice(i * length // count, (i + 1) * length // count) for i in range(count)]


def augment_rows(evaluator: Evaluator, X: Matrix, rows: Indices, dtype: Any) -> Matrix:
    """The augmented form of some rows of X, with no other copy of them all."""
    if sparse.issparse(X) or 8 * len(rows) * X.shape[1] <= TILE_BYTES:
        return evaluator.augment(X[rows], dtype)
    width = evaluator.augment(X[:1]).shape[1]
    augmented = np.empty((len(rows), width), dtype)
    for part in row_slices(len(rows), X.shape[1], TILE_BYTES):
        augmented[part] = evaluator.augment(X[rows[part]], dtype)
    return augmented


def augment_block(
    evaluator: Evaluator, X: Matrix, rows: Indices, dtype: Any = np.float64
) -> Matrix:
    """The augmented form of a few rows. Narrow sparse ones are made dense for the RBF kernel."""
    block = X[rows]
    is_narrow = 8 * TILE_COLUMNS * X.shape[1] <= TILE_BYTES  # A dense block then fits in a tile.
    if sparse.issparse(block) and isinstance(evaluator, RBF) and is_narrow:
        block = block.toarray()
    return evaluator.augment(block, dtype)
