"""The certificate of optimality: a primal objective and a dual one, which enclose the optimum.

Weak duality holds only for feasible multipliers, so the box and the equality are checked first.
Every array here has a row, or an entry, for each problem of a stack.
"""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats, Mask
from .losses import best_intercept, total_loss
from .stack import Stack
from .tolerances import SUM_TOLERANCE


class Point(NamedTuple):
    """Multipliers β with a model, and that model's `values`: its scores but for an intercept.

    `squared_norm` is ‖w‖² of the model, and `dual_square` is βᵀKβ. Under a kernel the model is β
    itself, so the two are equal, and `theta` and `sums` have no columns. The linear back end holds
    the coefficients θ apart from β, because in raw units Zᵀβ, their `sums`, has too few digits to
    predict with.
    """

    beta: Floats
    values: Floats
    squared_norm: Floats
    dual_square: Floats
    theta: Floats
    sums: Floats


def kernel_point(beta: Floats, values: Floats) -> Point:
    """The point whose model is β itself, from its `values` Kβ."""
    square = np.abs(dot(beta, values))
    no_columns = np.empty((len(beta), 0))
    return Point(beta, values, square, square, theta=no_columns, sums=no_columns)


class Certificate(NamedTuple):
    """A point with its best intercept, its residuals f + q, both objectives and the relative gap.

    An infeasible β has the dual objective −∞.
    """

    point: Point
    intercept: Floats
    residuals: Floats
    primal: Floats
    dual: Floats
    gap: Floats

    def updated(self, other: "Certificate", *, where: Mask) -> "Certificate":
        """This certificate, with the problems that `where` marks taken from the `other` one."""
        if where.all():
            return other
        if not where.any():
            return self

        def mixed(ours: Floats, theirs: Floats) -> Floats:
            result = ours.copy()
            result[where] = theirs[where]
            return result

        return Certificate(
            Point(*map(mixed, self.point, other.point)),
            mixed(self.intercept, other.intercept),
            mixed(self.residuals, other.residuals),
            mixed(self.primal, other.primal),
            mixed(self.dual, other.dual),
            mixed(self.gap, other.gap),
        )


def certify(stack: Stack, point: Point, clearance: Floats | float = 0.0) -> Certificate:
    """Find the duality gap of `point`, at the best intercept for scores lower by `clearance`."""
    residuals = point.values + stack.linear
    intercept = best_intercept(stack, residuals - clearance)
    residuals += intercept[:, None]

    primal = point.squared_norm / 2 + intercept * stack.total + total_loss(stack, residuals)
    primal = np.where(np.isnan(primal), np.inf, primal)

    beta = point.beta
    dual = -point.dual_square / 2 - dot(beta, stack.midpoint_gradient(beta, stack.linear))
    dual = np.where(_is_feasible(stack, beta), dual, -np.inf)

    gap = relative_gap(primal, dual, stack.least_objective)
    return Certificate(point, intercept, residuals, primal, dual, gap)


def _is_feasible(stack: Stack, beta: Floats) -> Mask:
    is_in_box = ((stack.lower <= beta) & (beta <= stack.upper)).all(axis=1)
    imbalance = np.abs(beta.sum(axis=1) - stack.total)
    return is_in_box & (imbalance <= SUM_TOLERANCE * np.abs(beta).sum(axis=1))


def relative_gap(primal: Floats, dual: Floats, least_objective: float = 0.0) -> Floats:
    """|primal − dual| / |primal|, or infinity if either is not a finite number.

    A dual above the primal shows that rounding is at least that large, so it counts in full.
    """
    with np.errstate(all="ignore"):
        gap = np.abs(primal - dual) / np.maximum(np.abs(primal), least_objective)
    gap = np.where(np.isnan(gap), np.inf, gap)
    return np.where(primal == dual, 0.0, gap)


def dot(left: Floats, right: Floats) -> Floats:
    """The inner product of each pair of rows."""
    return (left[:, None, :] @ right[:, :, None])[:, 0, 0]
