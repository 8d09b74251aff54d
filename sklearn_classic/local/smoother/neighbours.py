"""Nearest-neighbour and range searches over weighted rows."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from ...core.arrays import Floats, Indices, row_slices
from .tolerances import FIT_TOLERANCE, LONG_SUM_ERROR

# If more than this share of the rows is in reach, copying those costs more than it saves.
_ALL_SHARE = 0.8


class RowIndex(ABC):
    """Rows that are sorted by their first column, each with a weight."""

    def __init__(self, points: Floats, counts: Floats) -> None:
        self.points = points
        self.counts = counts
        self.total = float(counts.sum())

    @cached_property
    def x(self) -> Floats:
        """The first column."""
        return np.ascontiguousarray(self.points[:, 0])

    def within(self, queries: Floats, radii: Floats) -> slice | Indices:
        """Rows in their own order, among them all that lie within its radius of some query."""
        radii = radii * (1 + np.sqrt(FIT_TOLERANCE))  # A row at the radius must survive rounding.
        start = np.searchsorted(self.x, (queries[:, 0] - radii).min(), side="left")
        stop = np.searchsorted(self.x, (queries[:, 0] + radii).max(), side="right")
        strip = slice(start, stop)
        if queries.shape[1] == 1:
            return strip
        # Within the strip, the rows in a ball around the queries.
        center = (queries.min(axis=0) + queries.max(axis=0))[None] / 2
        reach = (cdist(center, queries)[0] + radii).max()
        is_near = cdist(center, self.points[strip])[0] <= reach
        return strip if is_near.mean() > _ALL_SHARE else start + np.flatnonzero(is_near)

    @abstractmethod
    def nearest(self, queries: Floats, rank: int) -> Floats:
        """Each query's distance to its `rank`-th nearest row."""

    @abstractmethod
    def enclosing(self, queries: Floats, amounts: Floats) -> Floats:
        """The least radius around each query that holds each total weight in `amounts` (a, q)."""


class SortedIndex(RowIndex):
    """One column, searched by bisection."""

    @cached_property
    def _cumulative(self) -> Floats:
        return np.concatenate([[0], np.cumsum(self.counts)])

    def nearest(self, queries: Floats, rank: int) -> Floats:
        # It is among the `rank` rows on either side.
        rows = np.searchsorted(self.x, queries) + np.arange(-rank, rank)
        distances = np.abs(self.x.take(rows, mode="clip") - queries)
        distances[(rows < 0) | (rows >= len(self.x))] = np.inf
        return np.sort(distances, axis=1)[:, rank - 1]

    def enclosing(self, queries: Floats, amounts: Floats) -> Floats:
        x = self.x
        cumulative = self._cumulative
        at = queries[:, 0]
        amounts = np.minimum(amounts, cumulative[-1]) - LONG_SUM_ERROR * self.total

        def extents(first: Indices) -> tuple[Floats, Floats]:
            """How far left and right of the query the run from `first` with that weight goes."""
            last = np.searchsorted(cumulative, cumulative[first] + amounts) - 1
            last = np.maximum(last, first)
            left = at - x[first]
            right = np.where(last < len(x), x.take(last, mode="clip") - at, np.inf)
            return left, right

        # As the run slides right, one extent shrinks and the other grows: find where they cross.
        low = np.zeros(amounts.shape, dtype=np.intp)
        high = np.full(amounts.shape, len(x) - 1)
        for _ in range(len(x).bit_length()):
            middle = (low + high) // 2
            left, right = extents(middle)
            has_crossed = left <= right
            low = np.where(has_crossed, low, middle)
            high = np.where(has_crossed, middle, high)
        radius_before = np.maximum(*extents(low))
        radius_after = np.maximum(*extents(high))
        return np.minimum(radius_before, radius_after)


class TreeIndex(RowIndex):
    """Several columns, searched with a k-d tree."""

    def __init__(self, points: Floats, counts: Floats) -> None:
        super().__init__(points, counts)
        # Sliding-midpoint splits build fastest, and most trees here answer one batch of queries.
        self._tree = KDTree(points, leafsize=32, balanced_tree=False, compact_nodes=False)

    @cached_property
    def _least_totals(self) -> Floats:
        """The least total weight that any 1, 2, … rows have."""
        return np.cumsum(np.sort(self.counts))

    def nearest(self, queries: Floats, rank: int) -> Floats:
        distances, _ = self._tree.query(queries, k=[rank])
        return distances[:, 0]

    def enclosing(self, queries: Floats, amounts: Floats) -> Floats:
        rows = self._candidates(queries, amounts.max())
        points = self.points[rows]
        counts = self.counts[rows]
        amounts = amounts - LONG_SUM_ERROR * self.total
        # Repeating rows of whole weights lets a selection, O(n), stand in for a sort, O(n log n).
        repeats_rows = counts.mean() <= np.log(len(counts)) and (counts == np.rint(counts)).all()
        if repeats_rows:
            points = np.repeat(points, counts.astype(np.intp), axis=0)
        squared_radii = []
        for part in row_slices(len(queries), len(points)):
            squares = cdist(queries[part], points, "sqeuclidean")
            if repeats_rows:
                squared_radii.append(_order_statistics(squares, amounts[:, part]))
            else:
                squared_radii.append(weighted_order_statistics(squares, counts, amounts[:, part]))
        return np.sqrt(np.hstack(squared_radii))

    def _candidates(self, queries: Floats, amount: float) -> slice | Indices:
        """Rows that include each query's nearest, up to a total weight of `amount`."""
        center = queries.mean(axis=0, keepdims=True)
        n_enough = int(np.searchsorted(self._least_totals, amount)) + 1
        radius = self.nearest(center, min(n_enough, len(self.points)))
        # By the triangle inequality, from the centre to a query and back.
        return self.within(center, radius + 2 * cdist(center, queries).max())


def weighted_order_statistics(values: Floats, counts: Floats, amounts: Floats) -> Floats:
    """In each row, the values at which the counts from below reach `amounts` (a, rows)."""
    n_rows, n_values = values.shape
    each = np.arange(n_rows)
    order = np.argsort(values, axis=1)
    cumulative = np.cumsum(counts[order], axis=1)
    ranks = np.array([(cumulative < amount[:, None]).sum(axis=1) for amount in amounts])
    return values[each, order[each, np.minimum(ranks, n_values - 1)]]


def _order_statistics(values: Floats, amounts: Floats) -> Floats:
    """As `weighted_order_statistics` with counts of 1. It reorders `values` in place."""
    n_rows, n_values = values.shape
    ranks = np.clip(np.ceil(amounts).astype(np.intp) - 1, 0, n_values - 1)
    # NumPy vectorises a sort, and the selection of one rank, but not that of several.
    if ranks.min() == ranks.max():
        values.partition(ranks.max(), axis=1)
    else:
        values.sort(axis=1)
    return values[np.arange(n_rows), ranks]
