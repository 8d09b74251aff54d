"""Problems as the rows of tables, so that one NumPy call works on them all."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ...core.arrays import Floats, Indices, Mask
from .problem import Machine, Problems, variables_at

# Σβ is mended if it is off by more than this share of Σ|β|: far less than a certificate allows.
_MOST_IMBALANCE = 1e-14


@dataclass(frozen=True, eq=False)
class Stack:
    """The fields of `Problems`, with a row for each problem.

    All bounds are finite. A short problem is padded with variables whose box is the point 0.
    `linear` is the caller's q plus `shift`, which is one number for each problem, in a column.
    """

    machine: Machine
    rows: Indices
    linear: Floats
    lower: Floats
    upper: Floats
    diagonal: Floats | None = None
    total: float = 0.0
    least_objective: float = 0.0
    shift: Floats | float = 0.0

    def problem(self, index: int) -> Self:
        """One problem, whose tables are vectors."""
        return replace(self, **variables_at(self, index))

    @cached_property
    def is_real(self) -> Mask:
        """False for the padding."""
        return self.upper > self.lower

    @cached_property
    def signs(self) -> Floats:
        """1 where the loss is in a residual below 0, −1 where it is in one above, 0 for both."""
        return (self.upper > 0).astype(np.float64) - (self.lower < 0)

    def gradient(self, beta: Floats, residuals: Floats) -> Floats:
        """The gradient of the dual's Lagrangian, f + q + Dβ, from the residuals f + q."""
        return residuals if self.diagonal is None else residuals + self.diagonal * beta

    def midpoint_gradient(self, beta: Floats, residuals: Floats) -> Floats:
        """r + ½Dβ, for the `residuals` r. Its inner product with β is βᵀr + ½βᵀDβ."""
        return self.gradient(beta / 2, residuals)


def stack_of(problems: Problems, which: Indices) -> tuple[Stack, Indices]:
    """Some of the `problems` as a stack, and for each entry the variable that it copies."""
    offsets = np.arange(problems.sizes[which].max())
    is_real = offsets < problems.sizes[which, None]
    variables = problems.starts[which, None] + np.where(is_real, offsets, 0)
    stack = Stack(
        problems.machine,
        **variables_at(problems, variables),
        total=problems.total,
        least_objective=problems.least_objective,
    )
    largest = np.where(is_real, _largest_multipliers(stack), 0)
    lower = np.maximum(stack.lower, -largest)
    upper = np.minimum(stack.upper, largest)
    return replace(stack, lower=lower, upper=upper), variables


def _largest_multipliers(stack: Stack) -> Floats | float:
    """A bound on |β| that cuts off no optimum, since cvxopt needs finite bounds.

    A β that beats β = 0 has ½βᵀDβ + qᵀβ ≤ 0, so βᵀDβ ≤ 4·qᵀD⁻¹q by the Cauchy-Schwarz inequality.
    """
    if stack.diagonal is None:
        return np.inf
    size = np.sum(stack.linear**2 / stack.diagonal, axis=1, keepdims=True)
    return 2 * np.sqrt(size) / np.sqrt(stack.diagonal)


def made_feasible(stack: Stack, beta: Floats, among: Mask | bool = True) -> Floats:
    """A point near `beta` that is inside its boxes and has the right sums.

    The excess of Σβ is shared out to the first of these groups that can take it all: the free
    variables `among` those given; any among them; any at all.
    """
    beta = beta.clip(stack.lower, stack.upper)
    excess = beta.sum(axis=1, keepdims=True) - stack.total
    is_off = np.abs(excess) > _MOST_IMBALANCE * np.abs(beta).sum(axis=1, keepdims=True)
    if not is_off.any():
        return beta

    # No variable takes more than the whole excess, so that a far bound does not draw all of it.
    room = np.where(excess > 0, beta - stack.lower, stack.upper - beta)
    room = np.minimum(room, np.abs(excess))
    is_free = (beta > stack.lower) & (beta < stack.upper)
    free_shares = room * (among & is_free)
    # Otherwise the variables that have the sign of the excess shrink in proportion, so that a 0
    # stays 0. But if the sum must grow in size, any with room move.
    must_grow = excess * stack.total < 0
    all_shares = np.where(must_grow, room, np.maximum(beta * np.sign(excess), 0))
    given_shares = all_shares * among

    def can_take(shares: Floats) -> Mask:
        return shares.sum(axis=1, keepdims=True) >= np.abs(excess)

    shares = np.where(can_take(given_shares), given_shares, all_shares)
    shares = np.where(can_take(free_shares), free_shares, shares)
    moved = beta - excess * (shares / shares.sum(axis=1, keepdims=True))
    return np.where(is_off, moved.clip(stack.lower, stack.upper), beta)
