"""Least squares and ridge regression: the minimum of mean (y − wᵀx − b)² + k‖w‖².

The method is QR factorisation of the standardised design, then iterative refinement against the
rows where rounding calls for it. A design too wide to factor goes to LSQR. `k` may have a value
for each column.
"""

from dataclasses import dataclass, field

import numpy as np

from ...core.arrays import TILE_BYTES, Floats, Indices
from ...core.design import Design
from ...core.design.cost import cholesky_cost
from ...core.validation.targets import target_moments
from ..factorization.limits import BACKWARD_ERROR, MAX_RIDGE_TERMS, MAX_TERMS
from ..factorization.qr import Factor, factorize
from ..factorization.ridge import ridge_penalty
from ..factorization.rounding import dependent_up_to_rounding
from ..factorization.whitening import n_refinements, normal_equations_error, whitening
from .lsqr import solve_iteratively
from .refinement import refine_once, refine_precisely
from .sufficient import SufficientStatistics

# The most values that the factor of a dense design may hold: that of 4,096 columns.
MAX_FACTOR_SIZE = 2**24
# Far more than a regularised fit takes, and about a minute's work on large text.
_MAX_LSQR_STEPS = 20_000
# Factoring and whitening a Gram matrix take about as long as this many Cholesky factorisations.
_CHOLESKYS = 12


@dataclass(frozen=True)
class Convergence:
    """How the elastic net's solver ended: each target's gap, the most steps, and why it stopped."""

    duality_gaps: Floats
    n_iter: int
    reason: str


@dataclass(frozen=True)
class Solution:
    """Raw coefficients, a column for each target. `advice` is None unless the solver fell short."""

    coef: Floats
    intercept: Floats
    rank: int | None = None
    statistics: SufficientStatistics | None = None
    advice: str | None = None
    rounded_columns: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    convergence: Convergence | None = None


def solve_cheaply(design: Design, targets: Floats, k: Floats | float) -> Solution:
    """Like `solve`, but a wide, sparse ridge first tries LSQR, for the time that QR would take."""
    if np.any(k) and design.is_sparse and MAX_RIDGE_TERMS < design.width <= MAX_TERMS:
        factor_cost = design.gram_cost + _CHOLESKYS * cholesky_cost(design.width)
        n_steps = int(factor_cost / design.product_cost() / targets.shape[1]) + 1
        solution = _by_lsqr(design, targets, k, n_steps)
        if solution.advice is None:
            return solution
    return solve(design, targets, k)


def _by_lsqr(design: Design, targets: Floats, k: Floats | float, max_iter: int) -> Solution:
    y_center = target_moments(targets, design.weights).mean * design.scaling.intercept
    penalty = ridge_penalty(design.scaling, k)
    theta, advice = solve_iteratively(design, targets - y_center, penalty, max_iter)
    coef, intercept = design.scaling.to_caller(theta)
    return Solution(coef, intercept + y_center, advice=advice)


def solve(design: Design, targets: Floats, k: Floats | float) -> Solution:
    """Fit a matrix of targets. A design too large to factor gets no rank and no statistics."""
    if not can_factor(design):
        return _by_lsqr(design, targets, k, _MAX_LSQR_STEPS)

    # 1. Factor, and solve.
    scaling = design.scaling
    moments = target_moments(targets, design.weights)
    y_center = moments.mean * scaling.intercept
    factor = factorize(design, targets - y_center)
    theta, T = solve_factored(factor, k)
    coef, intercept = scaling.to_caller(theta)
    intercept = intercept + y_center

    # 2. Refine against the rows. A large design does so only if rounding could show in what no
    # column explains, which is a difference of two sums of squares.
    total = moments.variance + (moments.mean - y_center) ** 2
    unexplained = total - np.square(factor.rotated).sum(axis=0)
    has_cancelled = (normal_equations_error(T) * total > BACKWARD_ERROR * unexplained).any()
    if _is_small(design) or has_cancelled:
        refine = refine_precisely if _is_small(design) else refine_once
        coef, intercept, squares = refine(design, targets, y_center, theta, T, k)
        in_factor = np.square(factor.rotated - factor.rows @ theta).sum(axis=0)
        unexplained = squares - in_factor

    # 3. Keep what a summary or a further chunk needs.
    rows = np.hstack([factor.rows, factor.rotated])
    return Solution(
        coef=coef,
        intercept=intercept,
        rank=factor.rank - scaling.intercept,
        statistics=SufficientStatistics.of(design, moments, rows, np.maximum(unexplained, 0)),
        rounded_columns=dependent_up_to_rounding(design, scaling, T),
    )


def solve_statistics(
    statistics: SufficientStatistics, k: Floats | float, chunk: Design
) -> Solution:
    """Fit from sufficient statistics. The last `chunk` of rows shows how columns were rounded."""
    scaling = statistics.scaling
    factor = statistics.factor
    theta, T = solve_factored(factor, k)
    coef, intercept = scaling.to_caller(theta)
    return Solution(
        coef=coef,
        intercept=intercept + statistics.y_center,
        rank=factor.rank - scaling.intercept,
        statistics=statistics,
        rounded_columns=dependent_up_to_rounding(chunk, scaling, T),
    )


def solve_factored(factor: Factor, k: Floats | float) -> tuple[Floats, Floats]:
    """θ = (ZᵀWZ + diag(penalty))⁻¹ZᵀWy under the ridge k, and T with TTᵀ for that inverse."""
    penalty = ridge_penalty(factor.scaling, k)
    T = whitening(factor, penalty)
    theta = T @ (T.T @ (factor.rows.T @ factor.rotated))
    for _ in range(n_refinements(T)):
        residual = factor.rotated - factor.rows @ theta
        theta += T @ (T.T @ (factor.rows.T @ residual - penalty[:, None] * theta))
    return theta, T


def can_factor(design: Design) -> bool:
    """Whether the factor is within the limits on memory."""
    if design.is_sparse:
        return design.width <= MAX_TERMS
    n_rows = design.width if design.is_lazy else min(design.n_rows, design.width)
    return n_rows * design.width <= MAX_FACTOR_SIZE


def _is_small(design: Design) -> bool:
    """Extended precision keeps four copies of X, so it is for rows that stay in cache."""
    in_memory = not (design.is_sparse or design.is_lazy)
    n_bytes = np.dtype(np.float64).itemsize * design.n_rows * design.width
    return in_memory and n_bytes <= TILE_BYTES
