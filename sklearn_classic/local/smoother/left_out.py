"""What cross-validation hides from each query's fit: its own row, or its own group."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from ...core.arrays import Floats, Indices, row_slices
from .neighbours import RowIndex, weighted_order_statistics
from .sample import Sample
from .tolerances import LONG_SUM_ERROR


class Hidden(NamedTuple):
    """An `index` into an array (queries, rows), and the share of its weight that each keeps."""

    index: Any
    share_kept: Floats | float


NOTHING_HIDDEN = Hidden(index=slice(0), share_kept=0.0)


@dataclass(frozen=True)
class OwnRows:
    """Leave-one-out: each query's `own` row loses the count `removed`, and keeps a share of it."""

    own: Indices
    removed: Floats
    share_kept: Floats

    def __getitem__(self, queries: Any) -> "OwnRows":
        return OwnRows(self.own[queries], self.removed[queries], self.share_kept[queries])

    def hidden(self, rows: Indices) -> Hidden:
        """What to hide in an array (queries, these rows). The rows are in rising order."""
        columns = rows.searchsorted(self.own)
        is_among_rows = rows.take(columns, mode="clip") == self.own
        queries = np.flatnonzero(is_among_rows)
        return Hidden((queries, columns[queries]), self.share_kept[queries])

    def nearest(self, index: RowIndex, queries: Floats) -> Floats:
        """Each query's distance to the nearest row that remains."""
        return np.where(self.share_kept > 0, 0, index.nearest(queries, rank=2))

    def enclosing(self, index: RowIndex, queries: Floats, amounts: Floats) -> Floats:
        """As `RowIndex.enclosing`, over the rows that remain."""
        radii = index.enclosing(queries, amounts + self.removed)
        return np.maximum(radii, self.nearest(index, queries))


@dataclass(frozen=True)
class OwnGroups:
    """Leave-one-group-out: each query loses its `own` group. The methods are as in `OwnRows`."""

    own: Indices
    removed: Floats
    groups: Indices

    def __getitem__(self, queries: Any) -> "OwnGroups":
        return OwnGroups(self.own[queries], self.removed[queries], self.groups)

    def hidden(self, rows: Indices) -> Hidden:
        return Hidden(self.own[:, None] == self.groups[rows], share_kept=0.0)

    def nearest(self, index: RowIndex, queries: Floats) -> Floats:
        least = [squares.min(axis=1) for _, squares in self._squares(index, queries)]
        return np.sqrt(np.hstack(least))

    def enclosing(self, index: RowIndex, queries: Floats, amounts: Floats) -> Floats:
        amounts = amounts - LONG_SUM_ERROR * index.total
        squared_radii = [
            weighted_order_statistics(squares, index.counts, amounts[:, part])
            for part, squares in self._squares(index, queries)
        ]
        return np.sqrt(np.hstack(squared_radii))

    def _squares(self, index: RowIndex, queries: Floats) -> Iterator[tuple[slice, Floats]]:
        """Squared distances to all rows, infinite within a group. No index knows of groups."""
        for part in row_slices(len(queries), len(index.points)):
            squares = cdist(queries[part], index.points, "sqeuclidean")
            squares[self.own[part, None] == self.groups] = np.inf
            yield part, squares


LeftOut = OwnRows | OwnGroups


def left_out_of(sample: Sample, rows: Indices) -> LeftOut:
    """For these rows as queries: their groups if the sample has any, else one observation each."""
    if sample.groups is not None:
        own = sample.groups[rows]
        totals = np.bincount(sample.groups, sample.counts).astype(np.float64)
        return OwnGroups(own, totals[own], sample.groups)
    return own_rows(sample, rows, sample.left_out_counts[rows])


def own_rows(sample: Sample, rows: Indices, removed: Floats) -> OwnRows:
    """For these rows as queries: the count `removed` from each."""
    return OwnRows(rows, removed, share_kept=1 - removed / sample.counts[rows])
