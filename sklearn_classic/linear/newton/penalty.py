"""The penalty k·((1 − r)·‖w‖² + 2r·‖w‖₁): the ridge, the lasso, and the elastic net between."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.arrays import Floats, Indices, Mask
from ...core.design.blocks import Scaling
from ..factorization.ridge import on_slopes, ridge_penalty


@dataclass(frozen=True)
class PenaltyOptions:
    """Each raw coefficient's factor in the L1 and the L2 penalty, and whether none may be < 0."""

    l1: Floats | float = 1.0
    l2: Floats | float = 1.0
    positive: bool = False

    def on_divided_columns(self, divisors: Floats) -> Self:
        """The factors that penalise the coefficients of X / `divisors` as these do those of X."""
        return type(self)(self.l1 * divisors, self.l2 * divisors**2, self.positive)


UNIFORM = PenaltyOptions()


@dataclass(frozen=True)
class Penalty:
    """Σ l1·|θ| + l2·θ², on design coefficients θ of shape (width, outputs).

    `l1` and `l2` have a weight for each row of θ. Any row whose weights are both 0 is unpenalised,
    as the intercept's is. In the rows marked `positive`, the penalty is infinite below 0.
    """

    l1: Floats
    l2: Floats
    positive: Mask

    @classmethod
    def of(
        cls, scaling: Scaling, k: float, l1_ratio: float = 0.0, options: PenaltyOptions = UNIFORM
    ) -> Self:
        """The penalty on raw coefficients w, as one on the design coefficients of `scaling`."""
        l1 = on_slopes(scaling, 2 * k * l1_ratio * options.l1 / scaling.scale)
        l2 = ridge_penalty(scaling, k * (1 - l1_ratio) * options.l2)
        positive = on_slopes(scaling, options.positive) > 0
        return cls(l1, l2, positive)

    @property
    def is_free(self) -> Mask:
        """The unpenalised rows."""
        return self.l1 + self.l2 == 0

    @property
    def is_smooth(self) -> Mask:
        """The rows with neither a kink nor a bound at 0."""
        return (self.l1 == 0) & ~self.positive

    def rescaled(self, old: Scaling, new: Scaling) -> Self:
        """The same penalty on raw coefficients, moved from one scaling of the design to another."""
        slopes = slice(int(old.intercept), None)
        l1 = on_slopes(new, self.l1[slopes] * old.scale / new.scale)
        l2 = ridge_penalty(new, self.l2[slopes] * old.scale**2)
        return type(self)(l1, l2, self.positive)

    def on_rows(self, rows: Indices) -> Self:
        return type(self)(self.l1[rows], self.l2[rows], self.positive[rows])

    def excess(self, dual: Floats) -> Floats:
        """How far `dual`, a vector or a matrix, lies beyond the subgradients at 0."""
        return (np.where(self.positive, dual.T, np.abs(dual.T)) - self.l1).T

    def at(self, theta: Floats) -> float:
        ridge = self.l2 @ np.einsum("ij,ij->i", theta, theta)
        lasso = np.sum(self.l1 @ np.abs(theta)) if self.l1.any() else 0.0
        return float(ridge + lasso)

    def ridge_gradient(self, theta: Floats) -> Floats:
        """The gradient of the smooth part, which is also its Hessian times `theta`."""
        return 2 * self.l2[:, None] * theta

    def nearest_subgradient(self, theta: Floats, target: Floats) -> Floats:
        """The L1 part's subgradient nearest to `target`. At the optimum, −gradient is one."""
        l1 = self.l1[:, None]
        least = np.where(self.positive[:, None], -np.inf, -l1)
        return np.where(theta == 0, np.clip(target, least, l1), l1 * np.sign(theta))

    def dual_scale(self, dual: Floats) -> float:
        """The largest factor up to 1 that gives `dual` a finite conjugate on the penalised rows."""
        excess = self.excess(dual).max(axis=1)
        bounded = (excess > 0) & (self.l1 > 0) & (self.l2 == 0)
        return float(np.min(self.l1[bounded] / (self.l1 + excess)[bounded], initial=1))

    def conjugate(self, dual: Floats) -> float:
        """The convex conjugate, at a `dual` that has been scaled to make it finite."""
        excess = np.maximum(self.excess(dual), 0)
        is_curved = self.l2 > 0
        return float(np.sum(excess[is_curved] ** 2 / (4 * self.l2[is_curved, None])))
