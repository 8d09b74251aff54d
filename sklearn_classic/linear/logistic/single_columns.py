"""Separation by a single column, which one pass over the rows can prove.

A column separates if a threshold has all of one class on one side of it, and all the other classes
on the other side. Rows may lie on the threshold. So a rare level, a word that some class never
uses, and a column that leaks the label all separate. Without an intercept the threshold must be 0.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from ...core.arrays import Floats, Indices, Mask, Matrix
from ...core.design import add
from .objective import Objective
from .separation import Separation

# The least and the greatest value of each column in each class, of shape (classes, columns).
Extremes = tuple[Floats, Floats]

# So many rows of each class show nearly every overlap, unless a column is mostly one value.
_ROWS_PER_CLASS = 50
# On fewer rows than this, Python's own calls take most of a pass's time.
_LEAST_ROWS = 2000


def by_single_columns(objective: Objective) -> Separation | None:
    """How the unpenalised columns that separate on their own do so, if there are any."""
    design = objective.design
    codes = objective.codes
    n_classes = objective.n_classes
    columns = np.flatnonzero(objective.free_columns & ~design.constant)

    # 1. Rule out the columns in which the first rows of the classes overlap already.
    if design.n_rows >= _LEAST_ROWS and not design.is_sparse:
        rows = _first_rows(n_classes, codes, design.weights)
        sample = design.rows.take(rows)
        low, high = _extremes(n_classes, columns, sample, codes[rows], design.weights[rows])
        columns = columns[_thresholds(objective, low, high).separates]
    if len(columns) == 0:
        return None

    # 2. Test the others on all rows.
    visit = partial(_extremes, n_classes, columns)
    low, high = design.rows.fold(visit, [codes, design.weights], _widest)
    found = _thresholds(objective, low, high)
    if not found.separates.any():
        return None
    columns = columns[found.separates]
    thresholds = found.values[found.separates]

    # 3. The separated rows are those that lie off a threshold.
    count = partial(_off_thresholds, columns, thresholds)
    counts, masks = design.rows.fold(count, [design.weights], add)

    # 4. The sum of the columns' directions separates all those rows.
    coef = np.zeros(design.n_columns)
    coef[columns] = found.signs[found.separates] / design.scaling.scale[columns]
    order = np.argsort(-counts, kind="stable")
    return Separation(
        columns=columns[order],
        rows=np.concatenate(masks),
        direction=(coef, -float(coef[columns] @ thresholds)),
        counts=counts[order],
    )


@dataclass(frozen=True)
class _Thresholds:
    """For each column: whether it separates, at which value, and +1 if class 0 lies below that."""

    separates: Mask
    values: Floats
    signs: Floats


def _thresholds(objective: Objective, low: Floats, high: Floats) -> _Thresholds:
    intercept = objective.design.scaling.intercept
    is_below, ceilings = _below_the_others(low, high, intercept)
    is_above, negated_floors = _below_the_others(-high, -low, intercept)
    # Class 0 above class 1 takes a negative coefficient. With more classes a bound excludes
    # nothing, since one number may be added for every class.
    if len(low) == 2 and objective.penalty.positive.any():
        is_below[1] = False
        is_above[0] = False
    each = np.arange(low.shape[1])
    values = np.where(
        is_below.any(axis=0),
        ceilings[is_below.argmax(axis=0), each],
        -negated_floors[is_above.argmax(axis=0), each],
    )
    separates = np.asarray((is_below | is_above).any(axis=0))
    return _Thresholds(separates, values, np.where(is_below[0], 1.0, -1.0))


def _below_the_others(low: Floats, high: Floats, intercept: bool) -> tuple[Mask, Floats]:
    """For each class and column: whether it lies below the other classes, and a threshold."""
    least, second = np.partition(low, 1, axis=0)[:2]
    others = np.where(low == least, second, least)
    thresholds = (high + others) / 2 if intercept else np.zeros_like(high)
    return (high <= thresholds) & (thresholds <= others), thresholds


def _first_rows(n_classes: int, codes: Indices, weights: Floats) -> Indices:
    counted = np.where(weights > 0, codes, -1)
    firsts = [np.flatnonzero(counted == code)[:_ROWS_PER_CLASS] for code in range(n_classes)]
    return np.sort(np.concatenate(firsts))


def _widest(left: Extremes, right: Extremes) -> Extremes:
    left_low, left_high = left
    right_low, right_high = right
    return np.minimum(left_low, right_low), np.maximum(left_high, right_high)


def _extremes(
    n_classes: int, columns: Indices, X: Matrix, codes: Indices, weights: Floats
) -> Extremes:
    if not weights.all():
        X = X[weights > 0]
        codes = codes[weights > 0]
    if sparse.issparse(X):
        low, high = _sparse_extremes(n_classes, X, codes)
        return low[:, columns], high[:, columns]
    low = np.full((n_classes, len(columns)), np.inf)
    high = np.full((n_classes, len(columns)), -np.inf)
    # NumPy reduces along the last axis many times faster than across a few columns.
    by_column = X.T[columns]
    for code in np.flatnonzero(np.bincount(codes)):
        values = by_column.compress(codes == code, axis=1)
        low[code] = values.min(axis=1)
        high[code] = values.max(axis=1)
    return low, high


def _sparse_extremes(n_classes: int, X: Matrix, codes: Indices) -> Extremes:
    shape = n_classes, X.shape[1]
    cells = np.repeat(codes * X.shape[1], np.diff(X.indptr)) + X.indices
    n_stored = np.bincount(cells, minlength=n_classes * X.shape[1]).reshape(shape)
    has_zeros = n_stored < np.bincount(codes, minlength=n_classes)[:, None]
    low = np.where(has_zeros, 0.0, np.inf)
    high = np.where(has_zeros, 0.0, -np.inf)
    values = X.data.astype(np.float64, copy=False)
    np.minimum.at(low.ravel(), cells, values)
    np.maximum.at(high.ravel(), cells, values)
    return low, high


def _off_thresholds(
    columns: Indices, thresholds: Floats, X: Matrix, weights: Floats
) -> tuple[Indices, list[Mask]]:
    """For each column, how many rows lie off its threshold; and which rows lie off any."""
    X = X[:, columns]
    counted = (weights > 0).astype(np.intp)
    if not sparse.issparse(X):
        is_off = thresholds != X
        return counted @ is_off, [is_off.any(axis=1)]
    # Count as if every value were 0, and then correct that for the values that are stored.
    zero_is_off = (thresholds != 0).astype(np.intp)
    changes = (X.data != thresholds[X.indices]) - zero_is_off[X.indices]
    corrections = sparse.csr_array((changes, X.indices, X.indptr), X.shape)
    counts = counted.sum() * zero_is_off + counted @ corrections
    return counts, [zero_is_off.sum() + corrections.sum(axis=1) > 0]
