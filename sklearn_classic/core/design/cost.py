"""Rough times of operations on a design, in nanoseconds on one core, for choosing a method.

A nanosecond is about the time to read or write one value that is not in cache, so counts of values
appear with no factor. Only the ratios matter, and only within a factor of two or so. They were
measured on the benchmarks' data, with OpenBLAS.
"""

import numpy as np
from scipy import sparse

from ..arrays import Matrix, is_lazy

# One multiplication and addition: in a matrix product by BLAS, and in one of two sparse matrices.
BLAS = 0.06
_SPARSE = 8.0
# The Python calls of one pass over the rows, and the scheduling of one on Dask.
_CALLS = 5e4
_DASK_CALLS = 5e7
# Dask reads or computes each value afresh on every pass: this is a disk of 1.6 GB a second.
_DASK_VALUE = 5.0


def product_cost(X: Matrix, n_outputs: int) -> float:
    """Z.T @ f(Z @ theta), for theta with `n_outputs` columns and a cheap function f."""
    n_rows, n_columns = X.shape
    vectors = 10 * (n_rows + n_columns) * n_outputs
    if sparse.issparse(X):
        return _CALLS + vectors + 1.5 * X.nnz * (1 + n_outputs)
    calls = _DASK_CALLS if is_lazy(X) else _CALLS
    value = 1 + _DASK_VALUE if is_lazy(X) else 1
    return calls + vectors + n_rows * n_columns * (value + 2 * BLAS * n_outputs)


def gram_cost(X: Matrix) -> float:
    """Z.T @ diag(weights) @ Z, by the cheaper way."""
    cost = dense_gram_cost(X)
    if sparse.issparse(X):
        cost = min(cost, sparse_gram_cost(X)) + 10 * X.nnz + 4 * _CALLS
    return cost + 10 * X.shape[1] ** 2


def dense_gram_cost(X: Matrix) -> float:
    n_rows, n_columns = X.shape
    return float(n_rows * n_columns * (2 + BLAS * n_columns / 2))


def sparse_gram_cost(X: Matrix) -> float:
    return _SPARSE * float(np.square(np.diff(X.indptr), dtype=float).sum())


def kernel_cost(X: Matrix) -> float:
    """X @ X.T, in the format of X."""
    if sparse.issparse(X):
        return _SPARSE * float(np.square(np.bincount(X.indices), dtype=float).sum())
    return dense_gram_cost(X.T)


def cholesky_cost(size: int) -> float:
    return BLAS * size**3 / 6 + 4 * size**2
