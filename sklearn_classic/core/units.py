"""The one rule for units: a divisor for each column, for the defaults that depend on them.

Columns that share a scale already are left alone: standardised columns, indicators, pixels, TF-IDF
and embeddings. Otherwise each column is divided by its standard deviation, which is measured
without wild values such as a 9999999999 for "missing". The rule reads only values and weights.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from .arrays import EPSILON, Floats, Mask, Matrix
from .design.ranges import Ranges, column_ranges
from .design.storage import stored_rows

# The share of a table's non-zero entries that may lie in narrow columns, such as an embedding's
# dead dimensions. In a table of under a hundred full columns, one narrow column is too many.
_NARROW_SHARE = 0.01
# Unit vectors of 4,096 dimensions have a standard deviation of 0.016, and pixels of up to 128.
_SMALLEST_SCALE = 1e-3
_LARGEST_SCALE = 1e3
# Values are wild if they are this many times larger than the rest of their column. The tail of a
# lognormal column seldom has such a gap.
_WILD = 20.0
# Codes for "missing" in every column can look like a shared scale. So values from 999 up are always
# examined: no pixel is that large, nor any standardised value in under a million rows.
_SMALLEST_CODE = 999
# A range below this share of a column's size is rounding, as between 0.1 * 3 and 0.3.
_CONSTANT_RANGE = 16 * EPSILON


@dataclass(frozen=True)
class Units:
    """What the rule found. Where the columns share a scale, every divisor is 1.

    `columns` describes the raw columns, without any wild values that the rule set aside.
    """

    shared: bool
    divisors: Floats
    columns: Ranges


def column_units(X: Matrix, weights: Floats) -> Units:
    """Apply the rule to checked rows: dense, sparse or on Dask."""
    return units_from_ranges(partial(column_ranges, stored_rows(X), weights), X.shape[1])


def units_from_ranges(ranges_within: Callable[[Floats], Ranges], n_columns: int) -> Units:
    """Apply the rule to rows that are known by the ranges of their entries with |x| <= a limit."""
    columns = ranges_within(np.full(n_columns, np.inf))
    if columns.largest.max() >= _SMALLEST_CODE or not _share_a_scale(columns):
        columns = _without_wild_values(columns, ranges_within)
    if _share_a_scale(columns):
        return Units(True, np.ones(n_columns), columns)
    return Units(False, column_spreads(columns), columns)


def _share_a_scale(columns: Ranges) -> bool:
    """Whether the table is of ordinary size, and hardly any of it lies in narrow columns.

    The table's scale is its largest standard deviation, or that of the columns' means if that is
    larger. A column is narrow if its whole width is less than that scale.
    """
    varies = is_varying(columns)
    if not varies.any():
        return True
    with np.errstate(over="ignore", invalid="ignore"):
        scale = np.sqrt(np.maximum(columns.variance.max(), columns.mean.var()))
    if not _SMALLEST_SCALE <= scale <= _LARGEST_SCALE:
        return False
    narrow = varies & (_widths(columns) < scale)
    return bool(columns.nonzero[narrow].sum() <= _NARROW_SHARE * columns.nonzero[varies].sum())


def _widths(columns: Ranges) -> Floats:
    """Each range, with an allowance for the two kinds of column whose range understates its scale.

    A word or a pixel that is 0 in nine rows of ten has shown little of its range, so that counts
    tenfold. An indicator counts as if coded -1 and 1, as it would be if it were standardised.
    """
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        widths = (columns.high - columns.low) * (columns.weight / columns.nonzero)
    return np.where(_is_indicator(columns), 2.0, widths)


def _without_wild_values(columns: Ranges, ranges_within: Callable[[Floats], Ranges]) -> Ranges:
    """Set aside each column's largest values, for as long as they are few and far from the rest."""
    while True:
        rest = ranges_within(columns.largest / 2)
        are_far = rest.largest < columns.largest / _WILD
        are_few = rest.weight > columns.weight / 2
        wild = are_far & are_few & is_varying(rest)
        if not wild.any():
            return columns
        columns = columns.replaced(wild, rest)


def column_spreads(columns: Ranges) -> Floats:
    """Each standard deviation, or 1 for an indicator or a constant.

    The squares are averaged over the entries that are not 0. So a column that is seldom anything
    else comes out as large as an indicator, where its plain standard deviation would blow it up.
    """
    divided = is_varying(columns) & ~_is_indicator(columns)
    spreads = np.ones(len(divided))
    spreads[divided] = np.sqrt(columns.squares[divided] / columns.nonzero[divided])
    unusable = np.flatnonzero(~np.isfinite(spreads) | (spreads**2 < np.finfo(float).tiny))
    if len(unusable):
        raise ValueError(
            f"Column {unusable[0]} of X has values too large or too small to square in float64. "
            "Rescale it."
        )
    return spreads


def is_varying(columns: Ranges) -> Mask:
    return columns.high > columns.low + _CONSTANT_RANGE * np.abs(columns.mean)


def _is_indicator(columns: Ranges) -> Mask:
    """Whether a column holds only 0 and 1. No other from 0 to 1 has the variance p·(1 - p)."""
    with np.errstate(over="ignore", invalid="ignore"):
        is_bernoulli = np.isclose(columns.variance, columns.mean * (1 - columns.mean), 1e-9, 0)
    return (columns.low == 0) & (columns.high == 1) & is_bernoulli
