"""The noise around a curve, from its residuals.

The fitted values are Ly for a matrix L that is never formed. With noise of variance σ², row i's
squared residual has expectation σ²·(1 − 2·Lᵢᵢ + ‖Lᵢ‖²): that factor is the row's `freedom`.
"""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import Floats
from .curve import Curve
from .sample import Sample
from .smoother import Workers

# With fewer residual degrees of freedom than this, the curve goes through its rows.
_LEAST_FREEDOM = 1e-6


@dataclass(frozen=True)
class Residuals:
    """For each row: its `errors` (n, t), Lᵢᵢ and its freedom, all for one copy of it.

    `counts` are the rows' own, but 0 for outliers that the robustness passes rejected.
    """

    errors: Floats
    leverage: Floats
    freedom: Floats
    counts: Floats

    @property
    def degrees(self) -> float:
        """The residual degrees of freedom, n − 2·tr L + tr LᵀL."""
        total = float(self.counts @ self.freedom)
        return total if total > _LEAST_FREEDOM else 0.0

    @property
    def variance(self) -> Floats:
        """The estimate of σ² for each target; infinite where the residuals say nothing of it."""
        if self.degrees == 0:
            return np.full(self.errors.shape[1], np.inf)
        return self.counts @ self.errors**2 / self.degrees


def find_residuals(curve: Curve, workers: Workers) -> Residuals:
    sample = curve.sample
    fits = curve.at(sample.points, workers, ("variance", "leverage"))
    leverage = fits["leverage"] * sample.robustness
    freedom = 1 - 2 * leverage + fits["variance"]
    counts = np.where(sample.robustness > 0, sample.counts, 0)
    return Residuals(sample.targets - fits["value"], leverage, freedom, counts)


def noise_curve(curve: Curve, residuals: Residuals) -> Curve:
    """Local means, in the curve's own neighbourhoods, of the squared residuals and the freedom."""
    targets = np.column_stack([residuals.errors**2, residuals.freedom])
    kept = (residuals.counts > 0).astype(np.float64)
    return Curve(Sample(curve.sample.points, targets, curve.sample.counts, kept), 0, curve.span)


def local_noise(
    noise: Curve, residuals: Residuals, queries: Floats, workers: Workers
) -> tuple[Floats, Floats]:
    """The estimate of σ² at each query (q, t), and its degrees of freedom (q, 1)."""
    fits = noise.at(queries, workers, ["variance"])
    # A weighted mean of variance v is as good as a plain mean of 1 / v rows.
    sums = np.maximum(fits["value"], 0) / fits["variance"][:, None]
    squares, degrees = sums[:, :-1], sums[:, -1:]
    # A neighbourhood with less than one degree of freedom borrows the rest from all rows.
    borrowed = np.maximum(1 - degrees, 0)
    return (squares + borrowed * residuals.variance) / (degrees + borrowed), degrees + borrowed


def leave_one_out_errors(curve: Curve, residuals: Residuals, workers: Workers) -> Floats:
    """Each row's error (n, t) under the fit that is made without it."""
    sample = curve.sample
    if len(sample) == 1:
        return np.full_like(sample.targets, np.inf)
    own_share = residuals.leverage * sample.counts
    # Dividing by 1 − Lᵢᵢ saves a solve. It is exact for fixed weights unless Lᵢᵢ is near 1. A span
    # widens by a row when one is left out, which is worth ignoring only on a grid.
    is_quick = (own_share < 0.5) & (curve.span is None or curve.grid is not None)
    errors = residuals.errors / np.where(is_quick, 1 - own_share, 1)[:, None]
    if len(rows := np.flatnonzero(~is_quick)):
        errors[rows] = sample.targets[rows] - curve.smoother.leaving_out(rows, workers)["value"]
    return errors
