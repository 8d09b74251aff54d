"""Each column's range, mean and variance, over the entries that lie within a limit."""

from dataclasses import dataclass
from functools import partial
from operator import add

import numpy as np
from scipy import sparse

from ..arrays import Floats, Mask, Matrix
from .storage import DaskRows, MemoryRows


@dataclass(frozen=True)
class Ranges:
    """Weighted statistics, each with one value for each column. Those of two blocks join with `+`.

    `weight` is the total weight of the entries that count, and `nonzero` is that of those among
    them that are not 0. `squares` is the weighted sum of their squared deviations from `mean`.
    """

    weight: Floats
    nonzero: Floats
    low: Floats
    high: Floats
    mean: Floats
    squares: Floats

    def __add__(self, other: "Ranges") -> "Ranges":
        weight = self.weight + other.weight
        share = _ratio(other.weight, weight)
        with np.errstate(over="ignore", invalid="ignore"):
            step = other.mean - self.mean
            between = (self.weight * share) * step * step
            return Ranges(
                weight=weight,
                nonzero=self.nonzero + other.nonzero,
                low=np.minimum(self.low, other.low),
                high=np.maximum(self.high, other.high),
                mean=self.mean + share * step,
                squares=self.squares + other.squares + between,
            )

    def replaced(self, where: Mask, other: "Ranges") -> "Ranges":
        """These statistics, with those of `other` for some columns."""
        pairs = zip(vars(other).values(), vars(self).values(), strict=True)
        return Ranges(*(np.where(where, theirs, ours) for theirs, ours in pairs))

    @property
    def variance(self) -> Floats:
        return _ratio(self.squares, self.weight)

    @property
    def largest(self) -> Floats:
        """The largest absolute value."""
        return np.maximum(-self.low, self.high)


def column_ranges(
    rows: MemoryRows | DaskRows, weights: Floats, limit: Floats | None = None
) -> Ranges:
    """One pass over the rows. It skips those of weight 0, and each entry with |x| > `limit`."""
    if limit is None:
        limit = np.full(rows.shape[1], np.inf)
    ranges: Ranges = rows.fold(partial(_block_ranges, limit), [weights], add)
    return ranges


def _block_ranges(limit: Floats, X: Matrix, weights: Floats) -> Ranges:
    if not weights.all():
        X = X[weights > 0]
        weights = weights[weights > 0]
    with np.errstate(over="ignore", invalid="ignore"):
        if sparse.issparse(X):
            return _sparse_ranges(X, weights, limit)
        return _dense_ranges(X, weights, limit)


def _dense_ranges(X: Matrix, weights: Floats, limit: Floats) -> Ranges:
    # NumPy reduces along the last axis many times faster than across a few columns.
    columns = np.array(X.T, dtype=np.float64, order="C")
    kept = np.abs(columns) <= limit[:, None]
    low = columns.min(axis=1, where=kept, initial=np.inf)
    high = columns.max(axis=1, where=kept, initial=-np.inf)
    weight = kept @ weights
    columns *= kept
    nonzero = (columns != 0) @ weights
    mean = _mean(columns @ weights, weight, low, high)
    columns -= mean[:, None]
    columns *= kept
    squares = np.square(columns, out=columns) @ weights
    return Ranges(weight, nonzero, low, high, mean, squares)


def _sparse_ranges(X: Matrix, weights: Floats, limit: Floats) -> Ranges:
    n_rows, n_columns = X.shape
    values = X.data.astype(np.float64)
    columns = X.indices
    entry_weights = np.repeat(weights, np.diff(X.indptr))

    def column_sums(terms: Floats) -> Floats:
        return np.bincount(columns, terms, n_columns).astype(np.float64)

    # The zeros that are not stored lie within any limit.
    has_zeros = np.bincount(columns, minlength=n_columns) < n_rows
    zeros_weight = np.where(has_zeros, weights.sum() - column_sums(entry_weights), 0.0)
    kept = np.abs(values) <= limit[columns]
    low = np.where(has_zeros, 0.0, np.inf)
    high = np.where(has_zeros, 0.0, -np.inf)
    np.minimum.at(low, columns, np.where(kept, values, np.inf))
    np.maximum.at(high, columns, np.where(kept, values, -np.inf))

    entry_weights *= kept
    values *= kept
    weight = zeros_weight + column_sums(entry_weights)
    nonzero = column_sums(entry_weights * (values != 0))
    mean = _mean(column_sums(entry_weights * values), weight, low, high)
    squares = zeros_weight * mean**2 + column_sums(entry_weights * (values - mean[columns]) ** 2)
    return Ranges(weight, nonzero, low, high, mean, squares)


def _mean(total: Floats, weight: Floats, low: Floats, high: Floats) -> Floats:
    """A constant column gets its exact value, so that its variance is exactly 0."""
    return np.where(low == high, low, _ratio(total, weight))


def _ratio(numerator: Floats, weight: Floats) -> Floats:
    """The quotient, or 0 for a column with no weight."""
    quotient: Floats = np.divide(numerator, weight, out=np.zeros(len(weight)), where=weight > 0)
    return quotient
