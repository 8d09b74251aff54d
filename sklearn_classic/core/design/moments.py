"""Weighted means and spreads of columns, found block by block without cancellation.

Blocks are joined by the pairwise update of Chan, Golub and LeVeque.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..arrays import BUFFER_BYTES, FAR, Floats, Matrix, row_slices

# A sum of squares above this is about to overflow, and one below its reciprocal to underflow.
_LARGEST_SQUARE = 1e280


@dataclass(frozen=True)
class Moments:
    """Total weight, and each column's mean and sum of squared deviations. They join with `+`.

    A constant column has its exact value for a mean, and exactly 0 for `squares`. One whose
    squares float64 cannot hold has infinity there.
    """

    weight: float
    mean: Floats
    squares: Floats

    def __add__(self, other: "Moments") -> "Moments":
        if self.weight == 0 or other.weight == 0:
            return other if self.weight == 0 else self
        share = other.weight / (self.weight + other.weight)
        with np.errstate(over="ignore", invalid="ignore"):
            step = other.mean - self.mean
            squares = self.squares + other.squares + step**2 * (self.weight * share)
            return Moments(self.weight + other.weight, self.mean + share * step, squares)

    @property
    def variance(self) -> Floats:
        return self.squares / self.weight


def column_moments(X: Matrix, weights: Floats) -> Moments:
    """The moments of rows in memory, dense or sparse. Rows of weight 0 play no part."""
    if not weights.all():
        X = X[weights > 0]
        weights = weights[weights > 0]
    if len(weights) == 0:
        return Moments(0.0, np.zeros(X.shape[1]), np.zeros(X.shape[1]))
    with np.errstate(over="ignore", invalid="ignore"):
        if sparse.issparse(X):
            return _sparse_moments(X, weights)
        return _dense_moments(X, weights)


def _dense_moments(X: Matrix, weights: Floats) -> Moments:
    total = float(weights.sum())
    # Measured from one of its own values, a column has no large offset left to cancel.
    origin = X[weights.argmax()].astype(np.float64)
    deviations = X - origin
    step = weights.dot(deviations) / total
    squares = weights.dot(np.square(deviations, out=deviations))
    extreme = ~((squares > total / _LARGEST_SQUARE) & (squares < _LARGEST_SQUARE))
    # A constant column has squares of 0, which is no underflow.
    extreme[extreme] = (X[:, extreme] != origin[extreme]).any(axis=0)
    squares = np.maximum(squares - total * step**2, 0)
    return Moments(total, origin + step, np.where(extreme, np.inf, squares))


def _sparse_moments(X: Matrix, weights: Floats) -> Moments:
    X = X.astype(np.float64, copy=False)
    total = float(weights.sum())
    mean = weights @ X / total
    raw_squares = weighted_squares(X, weights)
    squares = raw_squares - total * mean**2
    # That difference cancels in a column that is far from 0, and so nearly full.
    unsafe = ~((squares * FAR**2 > total * mean**2) & (squares > total / _LARGEST_SQUARE))
    unsafe |= raw_squares >= _LARGEST_SQUARE
    if unsafe.any():
        used = np.zeros(len(mean), bool)
        used[X.indices[X.data != 0]] = True
        columns = np.flatnonzero(unsafe & used)
        for piece in row_slices(len(columns), len(weights), BUFFER_BYTES):
            exact = _dense_moments(X[:, columns[piece]].toarray(), weights)
            mean[columns[piece]] = exact.mean
            squares[columns[piece]] = exact.squares
    return Moments(total, mean, squares)


def weighted_squares(X: Matrix, weights: Floats) -> Floats:
    """The weighted sum of each column's squares, dense or CSR."""
    if sparse.issparse(X):
        return weights @ sparse.csr_array((np.square(X.data), X.indices, X.indptr), X.shape)
    return weights @ np.square(X)
