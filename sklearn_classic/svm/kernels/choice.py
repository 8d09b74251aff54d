"""The choice of an evaluator: a center for the rows, and a way that keeps the kernel's digits."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from ...core.arrays import FAR, Floats, Indices, Mask, Matrix, dense, row_slices
from .functions import (
    FLOAT64_EXPONENT,
    RBF,
    Custom,
    Evaluator,
    Kernel,
    Linear,
    Polynomial,
    Precomputed,
    RBFByDifferences,
    scaled_offsets,
    squared_norms,
)
from .tiles import TILE_BYTES


def evaluator_for(kernel: Kernel, X: Matrix, rows: Indices) -> Evaluator:
    """The way to compute `kernel` against these `rows` of X."""
    origin = np.zeros(X.shape[1])
    if callable(kernel.form):
        return Custom(kernel, origin)
    if kernel.form == "precomputed":
        return Precomputed(kernel, origin)
    if kernel.form == "poly":
        return Polynomial(kernel, origin)
    center = center_of(X, rows)
    if kernel.form == "linear":
        return Linear(kernel, center)
    rbf = rbf_around(center, kernel, X, rows)
    if rbf.allows_float64:
        return rbf
    is_far = _far_columns(kernel, center, X, rows)
    near_kernel = replace(kernel, gamma=np.where(is_far, 0.0, kernel.gamma))
    near = rbf_around(np.where(is_far, 0.0, center), near_kernel, X, rows)
    return RBFByDifferences(kernel, near, np.flatnonzero(is_far))


@np.errstate(over="ignore", invalid="ignore")
def center_of(X: Matrix, rows: Indices) -> Floats:
    """The mean of `rows`. To leave sparse rows sparse, it is 0 but on columns far from 0."""
    if sparse.issparse(X):
        part = X[rows].astype(np.float64)
        mean = part.mean(axis=0)
        variance = part.multiply(part).mean(axis=0) - mean**2
        return np.where(mean**2 > FAR**2 * variance, mean, 0)
    sums = [block.sum(axis=0, dtype=np.float64) for block in _blocks(X, rows)]
    return np.sum(sums, axis=0) / len(rows)


@np.errstate(over="ignore", invalid="ignore")
def rbf_around(center: Floats, kernel: Kernel, X: Matrix, rows: Indices) -> RBF:
    """The RBF kernel by one matrix product, which knows how far `rows` are from the `center`."""
    offsets = (scaled_offsets(block, center, kernel.gamma) for block in _blocks(X, rows))
    largest_square = np.max([squared_norms(block).max() for block in offsets])
    return RBF(kernel, center, largest_exponent=float(largest_square) / 2)


@np.errstate(over="ignore", invalid="ignore")
def _far_columns(kernel: Kernel, center: Floats, X: Matrix, rows: Indices) -> Mask:
    """The widest columns, without which no row's exponent is past what float64 can hold."""
    offsets = (scaled_offsets(block, center, kernel.gamma) for block in _blocks(X, rows))
    widths = np.max([dense(abs(block).max(axis=0)).ravel() for block in offsets], axis=0)
    narrowest_first = widths.argsort()
    exponent_so_far = np.cumsum(widths[narrowest_first] ** 2 / 2)
    near = narrowest_first[exponent_so_far <= FLOAT64_EXPONENT]
    is_far = np.ones(len(widths), dtype=bool)
    is_far[near] = False
    return is_far


def _blocks(X: Matrix, rows: Indices) -> Iterator[Matrix]:
    """Some rows of X: dense ones a tile at a time, and sparse ones at once."""
    parts = [slice(None)] if sparse.issparse(X) else row_slices(len(rows), X.shape[1], TILE_BYTES)
    return (X[rows[part]] for part in parts)
