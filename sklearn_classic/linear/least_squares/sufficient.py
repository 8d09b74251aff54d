"""The sufficient statistics of least squares: the R of a QR factorisation, with the targets."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...core.arrays import Floats
from ...core.design import Design
from ...core.design.blocks import Scaling
from ...core.design.moments import Moments
from ...core.validation.targets import target_moments
from ...core.validation.weights import is_weighted
from ..factorization.qr import Factor, factor_of_rows, reduced_rows, triangle_of


@dataclass(frozen=True)
class SufficientStatistics:
    """A few `rows` with the Gram matrix of √W·[Z, Y − y_center]. Two chunks' join with `+`.

    `unexplained` is the part of each target's mean squared residual that `rows` no longer show.
    `n_rows` counts the rows of positive weight, and `log_weight` sums their weights' logarithms.
    `is_weighted` says whether any weight was neither 0 nor 1.
    """

    columns: Moments
    targets: Moments
    intercept: bool
    rows: Floats
    unexplained: Floats
    n_rows: int
    log_weight: float
    is_weighted: bool

    @classmethod
    def of(
        cls, design: Design, targets: Moments, rows: Floats, unexplained: Floats
    ) -> "SufficientStatistics":
        weights = design.weights[design.weights > 0]
        return cls(
            columns=design.moments,
            targets=targets,
            intercept=design.scaling.intercept,
            rows=rows,
            unexplained=unexplained,
            n_rows=len(weights),
            log_weight=float(np.log(weights).sum()),
            is_weighted=is_weighted(weights),
        )

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "SufficientStatistics":
        """The inverse of `asdict`, which gives the arrays and built-in types that a model keeps."""
        moments: dict[str, Any] = {key: Moments(**state[key]) for key in ("columns", "targets")}
        return cls(**state | moments)

    @cached_property
    def scaling(self) -> Scaling:
        return Scaling.of(self.columns, self.intercept)

    @property
    def y_center(self) -> Floats:
        return self.targets.mean * self.intercept

    @cached_property
    def factor(self) -> Factor:
        return factor_of_rows(self.rows, self.scaling)

    def mean_squared_residual(self, theta: Floats) -> Floats:
        width = self.scaling.width
        residual = self.rows[:, width:] - self.rows[:, :width] @ theta
        return self.unexplained + np.square(residual).sum(axis=0)

    def __add__(self, other: "SufficientStatistics") -> "SufficientStatistics":
        columns = self.columns + other.columns
        targets = self.targets + other.targets
        parts = [(part, part.columns.weight / columns.weight) for part in (self, other)]
        rows = np.vstack(
            [np.sqrt(share) * part._rescaled(columns, targets) for part, share in parts]
        )
        rows, unexplained = _trimmed(rows, self.scaling.width)
        unexplained += sum(share * part.unexplained for part, share in parts)
        return SufficientStatistics(
            columns=columns,
            targets=targets,
            intercept=self.intercept,
            rows=rows,
            unexplained=unexplained,
            n_rows=self.n_rows + other.n_rows,
            log_weight=self.log_weight + other.log_weight,
            is_weighted=self.is_weighted or other.is_weighted,
        )

    def _rescaled(self, columns: Moments, targets: Moments) -> Floats:
        """`rows`, as they would be on the scaling of other moments."""
        old = self.scaling
        new = Scaling.of(columns, self.intercept)
        rows = self.rows.copy()
        rows[:, int(self.intercept) : new.width] *= old.scale / new.scale
        if self.intercept:
            shifts = [(old.center - new.center) / new.scale, self.targets.mean - targets.mean]
            rows[:, 1:] += np.outer(rows[:, 0], np.concatenate(shifts))
        return rows


def statistics_by_qr(design: Design, targets: Floats) -> SufficientStatistics:
    """Reduce a chunk in one pass, with no digit lost: later chunks may need them all."""
    moments = target_moments(targets, design.weights)
    rows = reduced_rows(design, targets - moments.mean * design.scaling.intercept)
    return SufficientStatistics.of(design, moments, *_trimmed(rows, design.width))


def _trimmed(rows: Floats, width: int) -> tuple[Floats, Floats]:
    """At most `width` equivalent rows, and the targets' squares that no column can explain."""
    triangle = triangle_of(rows)
    return triangle[:width], np.square(triangle[width:, width:]).sum(axis=0)
