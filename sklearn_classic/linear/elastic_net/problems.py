"""The objective of an elastic net: a mean loss over rows, or squares from their factor."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ...core.arrays import Floats, Mask
from ...core.design import Design
from ...core.design.blocks import Block
from ...core.design.cost import cholesky_cost
from ..factorization.limits import MAX_TERMS
from ..logistic.losses import hessian_product
from ..logistic.objective import Objective
from ..newton.equations import MAX_CG_STEPS, TINY
from ..newton.loop import Point
from ..newton.penalty import Penalty
from .active_set import Hessian

# One subproblem takes about so many linear solves,
_FACTORISATIONS = 6
# or, by conjugate gradients, so many products with the Hessian in all.
_PRODUCTS = 60


@dataclass(frozen=True)
class FactoredSquares:
    """unexplained + ‖target − rows @ θ‖² + penalty, from least squares' sufficient statistics."""

    rows: Floats
    target: Floats
    unexplained: float
    penalty: Penalty

    @property
    def is_wide(self) -> bool:
        """Whether the columns may be enough to interpolate the rows."""
        return len(self.rows) < self.rows.shape[1]

    def at(self, theta: Floats) -> Point:
        residual = self.rows @ theta - self.target
        loss = self.unexplained + float(np.vdot(residual, residual))
        gradient = 2 * (self.rows.T @ residual) + self.penalty.ridge_gradient(theta)
        return Point(theta, loss + self.penalty.at(theta), loss, gradient)

    def working_hessian(self, point: Point, working: Mask) -> Hessian:
        """The Hessian of the smooth part, by `theta[working]`."""
        columns = self.rows[:, working[:, 0]]
        return _with_ridge(2 * (columns.T @ columns), 2 * self.penalty.l2[working[:, 0]])

    def fenchel_gap(self, point: Point, scale: float) -> float:
        """The loss's part of the duality gap, for multipliers of `scale` times its gradients."""
        return (1 - scale) ** 2 * point.mean_loss


class MeanLoss(Objective):
    """An objective over the rows of a design, with the methods of `FactoredSquares`."""

    @property
    def is_wide(self) -> bool:
        return self.design.n_rows < 2 * self.design.width

    def working_hessian(self, point: Point, working: Mask) -> Hessian:
        """The Hessian of the smooth part, by `theta[working]`: as a matrix, where that pays."""
        design = self.design
        state = self.state(point)
        curvatures = self.weights * self.loss.mean_curvature(state)
        ridge = 2 * self.penalty.l2[np.nonzero(working)[0]]

        # 1. Copy out the working columns, if they are under half of X.
        used = np.asarray(working.any(axis=1))
        if 2 * used.sum() < len(used):
            design = design.on_columns(np.flatnonzero(used[int(design.scaling.intercept) :]))
            working = working[used]
        rows, outputs = np.nonzero(working)

        # 2. Form the matrix, or else give products with it.
        if _pays_to_form(design, working, curvatures):
            parts = design.reduce(self.loss.hessian, state, self.weights)
            return _with_ridge(parts[outputs[:, None], outputs, rows[:, None], rows], ridge)

        def times(x: Floats) -> Floats:
            change = np.zeros(working.shape)
            change[working] = x
            visit = partial(hessian_product, self.loss, change)
            return design.reduce(visit, state, self.weights)[working] + ridge * x

        diagonal = design.reduce(Block.gram_diagonal, curvatures)[rows] + ridge + TINY
        return Hessian(times, diagonal)

    def fenchel_gap(self, point: Point, scale: float) -> float:
        losses = self.by_row(point.theta, "losses")
        return float(self.weights @ self.loss.fenchel_gaps(losses, scale))


Problem = FactoredSquares | MeanLoss


def _pays_to_form(design: Design, working: Mask, curvatures: Floats) -> bool:
    """Whether a subproblem is quicker by Cholesky's method than by conjugate gradients."""
    if working.size > MAX_TERMS:
        return False
    n_outputs = working.shape[1]
    n_working = int(np.count_nonzero(working))
    by_cholesky = design.gram_cost * n_outputs * (n_outputs + 1) / 2
    by_cholesky += _FACTORISATIONS * cholesky_cost(n_working)
    # Conjugate gradients are slow where the working set nearly interpolates the rows. Only rows
    # with curvature count, and Kish's effective sample size says how many those are.
    n_effective = curvatures.sum() ** 2 / (curvatures @ curvatures + TINY)
    is_slow = 2 * n_working > n_effective
    n_products = _FACTORISATIONS * MAX_CG_STEPS if is_slow else _PRODUCTS
    return by_cholesky < n_products * design.product_cost(n_outputs)


def _with_ridge(matrix: Floats, ridge: Floats) -> Hessian:
    diagonal = np.maximum(np.diag(matrix), 0) + ridge + TINY
    np.fill_diagonal(matrix, diagonal)
    return Hessian(matrix.dot, diagonal, matrix)
