"""The training data: distinct sorted `Rows`, which `Units` maps to the `Sample` that is fitted."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core.arrays import Floats, Indices
from ...core.design.moments import column_moments
from ...core.duplicates import sorted_groups
from . import RANGE, ROUNDING

# Rows that share an x "commonly" differ in y if this share of them do: most, or where y is discrete
# and so often agrees by chance, more than a few.
_MOST, _SOME = 0.5, 0.05
# The share of rows that R's `loess` trims from each end of a column.
_TRIM = 0.1


@dataclass(frozen=True)
class Rows:
    """Distinct rows with their frequency weights, `counts`.

    `unit` is the weight of which all were whole multiples, or 0. `observations` is the weight of
    one observation in each row; None if equal rows are copies of one. `precisions` are weights
    that count no rows, in the caller's scale: inverse variances or survey weights, which give the
    same fit. `groups` are numbered from 0.
    """

    X: Floats
    y: Floats
    counts: Floats
    unit: float = 1.0
    observations: Floats | None = None
    precisions: Floats | None = None
    groups: Indices | None = None

    @property
    def mean_precision(self) -> float:
        if self.precisions is None:
            return 1.0
        return float(np.average(self.precisions, weights=self.counts))


def distinct_rows(
    X: Floats,
    y: Floats,
    weights: Floats,
    as_precisions: bool = False,
    groups: Indices | None = None,
) -> Rows:
    """Sort the rows into new arrays, drop those of weight 0, and merge exact duplicates.

    All that follows is then the same for any row order, and for a weight as for repeated rows.
    """
    # Rows are duplicates only if they agree in these too.
    extras = [a[:, None] for a in (groups, weights if as_precisions else None) if a is not None]
    table = np.hstack([X, y, *extras], dtype=np.float64)
    if not weights.all():
        table, weights = table[weights > 0], weights[weights > 0]
    if as_precisions:
        weights = np.ones(len(weights))
    unit = _common_unit(weights)
    order, starts = sorted_groups(table)
    counts = weights[order]
    if len(starts) < len(order):
        order, counts = order[starts], np.add.reduceat(counts, starts)
    table = np.take(table, order, axis=0)
    X, y, extra = (part.copy() for part in np.hsplit(table, np.cumsum([X.shape[1], y.shape[1]])))
    repeats = counts / unit if unit else np.diff(starts, append=len(weights))
    are_observations = repeats.max() > 1 and _repeats_are_observations(X, y, repeats)
    return Rows(
        X,
        y,
        counts,
        unit,
        counts / repeats if are_observations else None,
        extra[:, -1] if as_precisions else None,
        None if groups is None else extra[:, 0].astype(np.intp),
    )


def _common_unit(weights: Floats) -> float:
    if (weights == np.rint(weights)).all():
        return 1.0
    return float(weights[0]) if (weights == weights[0]).all() else 0.0


def _repeats_are_observations(X: Floats, y: Floats, repeats: Floats) -> bool:
    """Whether equal rows are separate observations: rows that share an x commonly differ in y."""
    starts = np.flatnonzero(np.append(True, (X[1:] != X[:-1]).any(axis=1)))
    # Rows are sorted, so the first and the last at an x differ in y if any do.
    is_mixed = (y[starts] != y[np.append(starts[1:], len(y)) - 1]).any(axis=1)
    sizes = np.add.reduceat(repeats, starts)
    share = sizes[is_mixed].sum() / sizes[sizes > 1].sum()
    if _SOME < share <= _MOST:
        # A discrete y has far fewer values than there are rows.
        return bool(len(sorted_groups(y)[1]) ** 2 <= 4 * len(y))
    return bool(share > _MOST)


@dataclass(frozen=True)
class Sample:
    """Rows (n, d) with their targets (n, t). A row weighs `weights` times the kernel.

    The other arrays are those of `Rows`. `points` is sorted by its first column.
    """

    points: Floats
    targets: Floats
    counts: Floats
    robustness: Floats
    observations: Floats | None = None
    precisions: Floats | None = None
    groups: Indices | None = None

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: Any) -> "Sample":
        return Sample(**{name: a[rows] for name, a in vars(self).items() if a is not None})

    def in_runs(self, length: int) -> "Sample":
        """Views of the arrays with one more axis in front, for runs of `length` rows."""
        arrays = {name: a for name, a in vars(self).items() if a is not None}
        return Sample(**{name: a.reshape(-1, length, *a.shape[1:]) for name, a in arrays.items()})

    def by_target(self, n_parts: int) -> list["Sample"]:
        """The same rows several times, each with an equal share of the targets."""
        return [replace(self, targets=part) for part in np.hsplit(self.targets, n_parts)]

    @property
    def prior_weights(self) -> Floats:
        return self.with_precision(self.counts)

    @property
    def weights(self) -> Floats:
        return self.prior_weights * self.robustness

    def with_precision(self, values: Floats) -> Floats:
        """One value for each row, times the row's precision."""
        return values if self.precisions is None else values * self.precisions

    @property
    def left_out_counts(self) -> Floats:
        """How much of each row's count leave-one-out takes away."""
        return self.counts if self.observations is None else self.observations


@dataclass(frozen=True)
class Units:
    """The map from the caller's rows and targets to a `Sample`'s, and back.

    Only the `columns` that vary are kept, or the first if none does. `scale` is infinite for a
    constant column. `length` is what counts as distance 1: tau, or what a span divides by.
    """

    columns: Indices
    center: Floats
    scale: Floats
    length: Floats
    y_center: Floats
    y_scale: Floats

    @classmethod
    def of(cls, X: Floats, y: Floats, scale: Floats) -> "Units":
        columns = np.flatnonzero(scale) if scale.any() else np.array([0])
        kept = np.where(scale > 0, scale, np.inf)[columns]
        size = np.maximum(y.max(axis=0), -y.min(axis=0))
        y_scale = np.ldexp(0.5, np.frexp(size)[1])
        return cls(columns, _median(X)[columns], kept, kept, _median(y) / y_scale, y_scale)

    def with_lengths(self, lengths: Floats) -> "Units":
        """These units with other lengths, one for each of the caller's columns."""
        if np.isinf(self.scale).any():
            return self
        length = lengths[self.columns]
        excess = np.log(self.scale / RANGE) - np.log(length)
        if excess.max() > 0:
            # Widen all lengths by one factor, so that the neighbourhood keeps its shape.
            log_ratios = np.minimum(excess.max() - excess, np.log(RANGE**2))
            length = self.scale / RANGE * np.exp(log_ratios)
        return replace(self, length=np.minimum(length, self.scale * RANGE))

    def points(self, X: Floats) -> Floats:
        limit = self.scale * RANGE
        with np.errstate(over="ignore"):
            points = np.take(X, self.columns, axis=1) - self.center
        if np.isinf(limit).any():
            return np.zeros_like(points)
        np.clip(points, -limit, limit, out=points)
        points /= self.length
        return points

    def sample(self, rows: Rows) -> Sample:
        targets = rows.y / self.y_scale - self.y_center
        precisions = None if rows.precisions is None else rows.precisions / rows.mean_precision
        ones = np.ones(len(targets))
        return Sample(
            self.points(rows.X),
            targets,
            rows.counts,
            ones,
            rows.observations,
            precisions,
            rows.groups,
        )

    def restored(self, values: Floats) -> Floats:
        """Fitted values (..., t) in the caller's units."""
        return (values + self.y_center) * self.y_scale


def trimmed_deviations(rows: Rows) -> Floats:
    """Each column's standard deviation without its lowest and its highest tenth, as in R's loess.

    Where nothing else varies, as in a rare flag, nothing is trimmed.
    """
    total = rows.counts.sum()
    trim = (
        rows.unit * np.ceil(_TRIM * total / rows.unit * (1 - ROUNDING))
        if rows.unit
        else _TRIM * total
    )
    deviations = np.sqrt(column_moments(rows.X, rows.counts).variance)
    for column, values in enumerate(rows.X.T):
        order = np.argsort(values)
        kept = np.diff(np.clip(np.cumsum(rows.counts[order]), trim, total - trim), prepend=trim)
        moments = column_moments(values[order, None], np.where(kept > ROUNDING * total, kept, 0))
        if moments.squares[0] > 0:
            deviations[column] = np.sqrt(moments.variance[0])
    return deviations


def _median(values: Floats) -> Floats:
    """The upper median of each column. An outlier would drag the mean, and cost digits."""
    return np.partition(values, len(values) // 2, axis=0)[len(values) // 2].copy()
