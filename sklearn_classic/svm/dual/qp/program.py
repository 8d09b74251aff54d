"""The QP of some working sets, with a block for each, and the points on the way to its optimum.

Each block is a step s in some of one problem's multipliers, and a step φ in its model:

    minimise ½sᵀHs + ½φᵀΛφ + gᵀs   subject to   Uᵀs − Λφ = −mismatch,  lower ≤ s ≤ upper

That is the dual with the kernel matrix H + UΛ⁻¹Uᵀ, in the separable form of K. Woodsend and
J. Gondzio, "Exploiting separability in large-scale linear support vector machine training",
Computational Optimization and Applications 49 (2011), 241-269. The first column of U is the
intercept's column of ones, where Λ is 0, so the first equality keeps Σβ. The Lagrange multipliers
of the equalities are φ again.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from ....core.arrays import Floats, Indices
from ..tolerances import NEAR_BOUND

# A barrier this high holds a variable still to the last digit, in any units.
FIXED = 1e200

# From (r, e) to the (ds, dφ) with (H + barrier)·ds + U·dφ = r and Uᵀds − Λ·dφ = e.
KKTSolver = Callable[[Floats, Floats], tuple[Floats, Floats]]


class System(Protocol):
    """H, U and Λ, as products. The vectors passed in may be cvxopt's own: keep none of them."""

    def hessian(self, step: Floats) -> Floats:
        """H·s."""

    def dot(self, phi: Floats) -> Floats:
        """U·φ."""

    def tdot(self, step: Floats) -> Floats:
        """Uᵀs."""

    def penalty(self, phi: Floats) -> Floats:
        """Λ·φ."""

    def factor(self, barrier: Floats) -> KKTSolver:
        """Factor the Newton system under a diagonal `barrier`, or raise LinAlgError."""

    def projection(self, barrier: Floats, sums: Floats) -> tuple[Floats, Floats]:
        """A short (ds, dφ) with Uᵀds − Λ·dφ = `sums`, which spares variables of high `barrier`."""


@dataclass(frozen=True)
class QP:
    """The blocks above, end to end. Block i has `sizes[i]` variables, and a row of `mismatch`.

    `diagonal` is the part D of H that comes from the loss.
    """

    system: System
    sizes: Indices
    gradient: Floats
    lower: Floats
    upper: Floats
    mismatch: Floats
    diagonal: Floats | float = 0.0

    @cached_property
    def _starts(self) -> Indices:
        return self.sizes.cumsum() - self.sizes

    def each(self, reduction: np.ufunc, values: np.ndarray) -> np.ndarray:
        """Reduce one value for each variable to one for each block."""
        return reduction.reduceat(values, self._starts)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Repeat one value for each block for all its variables."""
        return values.repeat(self.sizes)

    def gradient_at(self, step: Floats, phi: Floats) -> Floats:
        """The gradient in s of the Lagrangian of the equalities."""
        return self.gradient + self.system.hessian(step) + self.system.dot(phi)

    def mismatch_at(self, step: Floats, phi: Floats) -> Floats:
        """What is left of the equalities."""
        return self.mismatch.ravel() + self.system.tdot(step) - self.system.penalty(phi)

    def assess(self, step: Floats, phi: Floats) -> "Assessment":
        """How good a feasible point is."""
        gradient = self.gradient_at(step, phi)
        # Each variable's best move if it alone were curved, and only by D. Where D is 0 that is ±∞,
        # which takes it to a bound.
        with np.errstate(divide="ignore", invalid="ignore"):
            unclipped = np.nan_to_num(-gradient / self.diagonal)
        best = unclipped.clip(self.lower - step, self.upper - step)
        to_come = best * (gradient + self.diagonal * best / 2)
        so_far = step * (gradient + self.gradient + self.system.dot(phi)) / 2
        return Assessment(gaps=-self.each(np.add, to_come), gains=-self.each(np.add, so_far))


class Assessment(NamedTuple):
    """Each block's duality gap at a point, and the fall in its Lagrangian from s = 0 to there."""

    gaps: Floats
    gains: Floats


class Iterate(NamedTuple):
    """A point of the interior-point method.

    `slacks` and `multipliers` have a row for the lower bounds, and one for the upper.
    """

    step: Floats
    phi: Floats
    slacks: Floats
    multipliers: Floats

    @property
    def barriers(self) -> Floats:
        """The curvature that each bound adds to the Newton system."""
        return self.multipliers / self.slacks

    @property
    def products(self) -> Floats:
        """Slack times multiplier at each lower bound. At a centred point the upper's is equal."""
        return self.slacks[0] * self.multipliers[0]


def first_iterate(qp: QP, reach: Floats, errors: Floats, guess: Floats) -> Iterate:
    """No step, with slacks moved off 0, and multipliers that make the point well centred.

    The slacks are about `reach` or more. The multipliers are about the blocks' `errors`, which say
    how wrong their residuals may be. `guess` is what the gradient is thought to be at the optimum.
    """
    error = qp.spread(errors)
    rooms = np.array([-qp.lower, qp.upper])
    pushes = np.array([guess, -guess])
    # A variable that its gradient holds at a bound needs a multiplier as large as that. A smaller
    # one would cut every step short, in all the blocks.
    is_held = rooms * error <= NEAR_BOUND * reach * pushes

    reach = np.minimum((qp.upper - qp.lower) / 2, reach)
    products = error * reach
    multipliers = np.maximum(products / np.maximum(rooms, reach), pushes * is_held)
    return Iterate(
        step=np.zeros_like(reach),
        phi=np.zeros(qp.mismatch.size),
        slacks=products / multipliers,
        multipliers=multipliers,
    )
