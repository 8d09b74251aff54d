"""The training data: distinct sorted `Rows`, which `Units` maps to the `Sample` that is fitted."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core.arrays import Floats, Indices
from ...core.design.moments import column_moments
from .tolerances import LONG_SUM_ERROR, MAX_SCALE_RATIO

# The share of rows that R's `loess` trims from each end of a column.
_TRIM = 0.1
# The `unit` of unequal fractional weights, which are whole multiples of nothing.
NO_UNIT = 0.0


@dataclass(frozen=True)
class Rows:
    """Distinct rows with their frequency weights, `counts`.

    - `unit` is the weight of which all were whole multiples, or `NO_UNIT`.
    - `observations` is the weight of one observation in each row; None if equal rows are copies of
      one observation.
    - `precisions` are weights that count no rows, in the caller's scale: inverse variances or
      survey weights, which give the same fit.
    - `groups` are numbered from 0.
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
        return Sample(**{name: array[rows] for name, array in self._arrays().items()})

    def _arrays(self) -> dict[str, Any]:
        return {name: array for name, array in vars(self).items() if array is not None}

    @classmethod
    def concatenate(cls, parts: list["Sample"]) -> "Sample":
        """The rows of all parts, in the order given."""
        arrays = [part._arrays() for part in parts]
        return cls(**{name: np.concatenate([each[name] for each in arrays]) for name in arrays[0]})

    def in_runs(self, length: int) -> "Sample":
        """Views of the arrays with one more axis in front, for runs of `length` rows."""
        arrays = self._arrays()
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
        scale = np.where(scale > 0, scale, np.inf)[columns]
        # The power of 2 just below the largest |y|: dividing by it is exact.
        _, exponent = np.frexp(np.maximum(y.max(axis=0), -y.min(axis=0)))
        y_scale = np.ldexp(0.5, exponent)
        return cls(
            columns=columns,
            center=_median(X)[columns],
            scale=scale,
            length=scale,
            y_center=_median(y) / y_scale,
            y_scale=y_scale,
        )

    @property
    def is_constant(self) -> bool:
        """Whether no column of X varies."""
        return bool(np.isinf(self.scale).any())

    def with_lengths(self, lengths: Floats) -> "Units":
        """These units with other lengths, one for each of the caller's columns."""
        if self.is_constant:
            return self
        length = lengths[self.columns]
        # The logarithm of the factor by which each length is below the least that is allowed.
        excess = np.log(self.scale / MAX_SCALE_RATIO) - np.log(length)
        if excess.max() > 0:
            # Widen all lengths by one factor, so that the neighbourhood keeps its shape.
            log_ratios = np.minimum(excess.max() - excess, np.log(MAX_SCALE_RATIO**2))
            length = self.scale / MAX_SCALE_RATIO * np.exp(log_ratios)
        return replace(self, length=np.minimum(length, self.scale * MAX_SCALE_RATIO))

    def points(self, X: Floats) -> Floats:
        limit = self.scale * MAX_SCALE_RATIO
        with np.errstate(over="ignore"):
            points = np.take(X, self.columns, axis=1) - self.center
        if np.isinf(limit).any():
            return np.zeros_like(points)
        np.clip(points, -limit, limit, out=points)
        points /= self.length
        return points

    def sample(self, rows: Rows) -> Sample:
        precisions = None if rows.precisions is None else rows.precisions / rows.mean_precision
        return Sample(
            points=self.points(rows.X),
            targets=rows.y / self.y_scale - self.y_center,
            counts=rows.counts,
            robustness=np.ones(len(rows.y)),
            observations=rows.observations,
            precisions=precisions,
            groups=rows.groups,
        )

    def restored(self, values: Floats) -> Floats:
        """Fitted values (..., t) in the caller's units."""
        return (values + self.y_center) * self.y_scale


def trimmed_deviations(rows: Rows) -> Floats:
    """Each column's standard deviation without its lowest and its highest tenth, as in R's loess.

    Where nothing else varies, as in a rare flag, nothing is trimmed.
    """
    total = rows.counts.sum()
    trim = _TRIM * total
    if rows.unit != NO_UNIT:
        # R rounds up to whole rows.
        trim = rows.unit * np.ceil(trim / rows.unit * (1 - LONG_SUM_ERROR))
    deviations = np.sqrt(column_moments(rows.X, rows.counts).variance)
    for column, values in enumerate(rows.X.T):
        order = np.argsort(values)
        # The part of each row's count that lies between the two cuts.
        cumulative = np.clip(np.cumsum(rows.counts[order]), trim, total - trim)
        kept = np.diff(cumulative, prepend=trim)
        kept = np.where(kept > LONG_SUM_ERROR * total, kept, 0)
        moments = column_moments(values[order, None], kept)
        if moments.squares[0] > 0:
            deviations[column] = np.sqrt(moments.variance[0])
    return deviations


def _median(values: Floats) -> Floats:
    """The upper median of each column. An outlier would drag the mean, and cost digits."""
    return np.partition(values, len(values) // 2, axis=0)[len(values) // 2].copy()
