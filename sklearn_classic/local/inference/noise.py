"""The variance σ² of the noise, from a smoother's residuals: one for all x, or a local one."""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats
from ..smoother.direct import RunOptions
from ..surface.evaluation import Surface
from .residuals import Residuals


class Variance(NamedTuple):
    """An estimate of σ² for each target, and its degrees of freedom."""

    value: Floats
    df: Floats | float


class Noise:
    """A weighted sum of the squared residuals, over the same sum of their degrees of freedom.

    `emphasis` is each row's weight in both sums, on any scale.
    """

    def __init__(self, surface: Surface, residuals: Residuals, emphasis: Floats) -> None:
        self.surface = surface
        self.residuals = residuals
        self.emphasis = np.where(residuals.counts > 0, emphasis, 0.0)
        self._local_means: Surface | None = None

    def constant(self) -> Variance:
        """The estimate (t,) from all rows; infinite where the residuals say nothing of it."""
        residuals = self.residuals
        if residuals.df == 0:
            return Variance(np.full(residuals.errors.shape[1], np.inf), 0.0)
        weights = residuals.counts * self.emphasis
        df = float(weights @ residuals.row_df)
        # Unequal weights are as good as fewer equal ones: Kish's effective sample size.
        rows_per_weight = weights.sum() / (weights @ self.emphasis)
        return Variance(weights @ residuals.squares / df, df * rows_per_weight)

    def local(self, queries: Floats, options: RunOptions) -> Variance:
        """The estimate (q, t) from each query's neighbourhood, with degrees of freedom (q, 1)."""
        if self.residuals.df == 0:
            return self.constant()
        if self._local_means is None:
            targets = np.column_stack([self.residuals.squares, self.residuals.row_df])
            self._local_means = self.surface.local_means(targets, self.emphasis, options)
        fits = self._local_means.at(queries, options, ["variance"])
        # A weighted mean of variance v is as good as a plain mean of 1 / v rows.
        sums = np.maximum(fits["value"], 0) / fits["variance"][:, None]
        squares = sums[:, :-1]
        df = sums[:, -1:]
        # A neighbourhood with less than one degree of freedom borrows the rest from all rows.
        borrowed = np.maximum(1 - df, 0)
        squares = squares + borrowed * self.constant().value
        return Variance(squares / (df + borrowed), df + borrowed)
