"""Iterative refinement of a least-squares fit against its rows, in float64 or extended precision.

For extended precision, each operand is split into a head of about 20 bits and a tail. BLAS
multiplies the heads with no rounding at all, and the products with a tail are so small that their
rounding hardly counts. This error-free splitting is known as the Ozaki scheme.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from ...core.arrays import Floats
from ...core.design import Design
from ...core.design.blocks import Block
from ..factorization.limits import ILL_CONDITIONED
from ..factorization.ridge import ridge_penalty
from ..factorization.whitening import n_refinements

# The bits in the significand of a float64.
_PRECISION = 53


def refine_once(
    design: Design, targets: Floats, y_center: Floats, theta: Floats, T: Floats, k: Floats | float
) -> tuple[Floats, Floats, Floats]:
    """Raw coefficients, intercepts and mean squared residuals, after one pass over the rows.

    The design coefficients `theta` fit `targets - y_center`.
    """
    weights = design.weights / design.total_weight
    gradient, squares = design.reduce(partial(_residual_sums, theta), weights, targets - y_center)
    whitened = T.T @ (gradient - ridge_penalty(design.scaling, k)[:, None] * theta)
    coef, intercept = design.scaling.to_caller(theta + T @ whitened)
    # The step lowers the objective by its squared length in whitened coordinates.
    return coef, intercept + y_center, squares - np.square(whitened).sum(axis=0)


def _residual_sums(
    theta: Floats, block: Block, weights: Floats, targets: Floats
) -> tuple[Floats, Floats]:
    residual = targets - block.dot(theta)
    weighted = weights[:, None] * residual
    return block.tdot(weighted), np.einsum("ij,ij->j", weighted, residual)


def refine_precisely(
    design: Design, targets: Floats, y_center: Floats, theta: Floats, T: Floats, k: Floats | float
) -> tuple[Floats, Floats, Floats]:
    """Like `refine_once`, with residuals in extended precision, for dense rows in memory.

    The steps work on raw values, since centring and scaling round them, and so lose what an
    ill-conditioned fit or a small intercept depends on.
    """
    scaling = design.scaling
    kept = np.flatnonzero(design.weights)
    weights = design.weights[kept, None]
    targets = targets[kept]
    # Only columns very far from 0 are centred: for them the subtraction is exact.
    far = scaling.constant | (np.abs(scaling.center) > ILL_CONDITIONED * scaling.scale)
    shift = np.where(far, scaling.center, 0)
    near = replace(scaling, center=scaling.center - shift)
    columns = (design.rows.take(kept) - shift).T
    rows = _SplitMatrix(np.vstack([np.ones(len(kept)), columns]))

    coef, intercept = near.to_caller(theta)
    intercept = intercept + y_center
    for _ in range(max(1, n_refinements(T))):
        # 1. Sum the residuals against each raw column, in extended precision.
        residual, error = rows.residual(targets, np.vstack([intercept, coef]))
        sums = rows.inner_products(weights * residual, weights * error) / design.total_weight
        by_intercept = sums[0]
        by_columns = sums[1:]

        # 2. Turn the sums into the gradient by design coefficients.
        gradient = (by_columns - np.outer(near.center, by_intercept)) / near.scale[:, None]
        if scaling.intercept:
            gradient = np.vstack([by_intercept, gradient])
        gradient -= ridge_penalty(scaling, k)[:, None] * near.from_caller(coef, intercept)

        # 3. Take Newton's step, in raw coefficients.
        coef_step, intercept_step = near.to_caller(T @ (T.T @ gradient))
        coef = coef + coef_step
        intercept = intercept + intercept_step
    squares = (weights * residual**2).sum(axis=0) / design.total_weight
    return coef, intercept - shift @ coef, squares


class _SplitMatrix:
    """A matrix A, given by its transpose, as (head + tail) times a power of 2 for each column."""

    def __init__(self, columns: Floats) -> None:
        # Few enough bits that a row or column of products adds up within float64, with one spare.
        self.bits = (_PRECISION - 1 - max(columns.shape).bit_length()) // 2
        self.unit = _power_above(np.abs(columns).max(axis=1))[:, None]
        self.head, self.tail = self._split(columns / self.unit, 1.0)

    def residual(self, targets: Floats, coef: Floats) -> tuple[Floats, Floats]:
        """targets − A @ coef, rounded, and the error of that rounding."""
        coef = coef * self.unit
        head, tail = self._split(coef, _power_above(np.abs(coef).max(axis=0)))
        rounded, error = _two_sum(targets, -(self.head.T @ head))
        return _two_sum(rounded, error - (self.head.T @ tail + self.tail.T @ coef))

    def inner_products(self, values: Floats, errors: Floats) -> Floats:
        """Aᵀ @ (values + errors)."""
        head, tail = self._split(values, _power_above(np.abs(values).max(axis=0)))
        return self.unit * (self.head @ head + (self.head @ (tail + errors) + self.tail @ values))

    def _split(self, values: Floats, bound: Floats | float) -> tuple[Floats, Floats]:
        # Adding a large number rounds away all but the leading bits.
        large = bound * 2.0 ** (_PRECISION - self.bits)
        head = (values + large) - large
        return head, values - head


def _power_above(values: Floats) -> Floats:
    _, exponents = np.frexp(values)
    return np.ldexp(1.0, exponents)


def _two_sum(left: Floats, right: Floats) -> tuple[Floats, Floats]:
    """Knuth's TwoSum: the rounded result, and exactly what the rounding lost."""
    total = left + right
    moved = total - left
    return total, (left - (total - moved)) + (right - moved)
