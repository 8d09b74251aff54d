"""The residuals of a linear smoother, and their degrees of freedom.

The fitted values are Ly, for a smoother matrix L that is never formed. With noise of variance σ²,
row i's squared residual has expectation σ²·(1 − 2·Lᵢᵢ + ‖Lᵢ‖²). That factor is the row's part of
the residual degrees of freedom, δ₁ = n − 2·tr L + tr LᵀL. Under precision weights a
residual is multiplied by the root of its precision, and δ₁ stays as it is, as in R's `loess`.
A survey weight says nothing of its row's noise, so there the residual stays as it is too.
"""

from dataclasses import dataclass

from ...core.arrays import Floats
from ..smoother.tolerances import FIT_TOLERANCE


@dataclass(frozen=True)
class Residuals:
    """For each row: its `errors` (n, t), Lᵢᵢ and its degrees of freedom, all for one copy of it.

    `squares` are the squared errors times any inverse variances.
    `counts` are the rows' own, but 0 for outliers that the robustness passes rejected.
    """

    errors: Floats
    squares: Floats
    leverage: Floats
    row_df: Floats
    counts: Floats

    @property
    def df(self) -> float:
        """The residual degrees of freedom, n − 2·tr L + tr LᵀL."""
        total = float(self.counts @ self.row_df)
        # A total within the fits' own error means that the surface goes through its rows.
        return total if total > FIT_TOLERANCE * self.counts.sum() else 0.0
