"""Least squares by SciPy's LSQR, for designs too wide to factor."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, lsqr

from ...core.arrays import Floats
from ...core.design import Design
from ..factorization.limits import ILL_CONDITIONED
from ..factorization.ridge import on_slopes

# LSQR runs to rounding, so that its answer is the direct solver's.
_TOLERANCE = 1e-14
# A start is optimal if its gradient is this share of its fitted values, which allows for their
# rounding. The targets are no measure of that, since a few may be wild.
_OPTIMAL_START = 1e-11


def solve_iteratively(
    design: Design, targets: Floats, penalty: Floats, max_iter: int
) -> tuple[Floats, str | None]:
    """Design coefficients for centred targets, and what to change if they fall short."""
    theta = np.zeros((design.width, targets.shape[1]))
    is_least_norm = True
    if not penalty.any() and not design.constant.all():
        # From 0, LSQR finds the solution of least norm in the units that it is given. A very wide
        # column would slow it down, and has a coefficient too small to count, so units are capped.
        scale = design.scaling.scale
        ratios = np.minimum(scale / np.median(scale[~design.constant]), ILL_CONDITIONED)
        units = on_slopes(design.scaling, ratios)
        is_least_norm = _improve(theta, design, targets, penalty, units, max_iter)
    # LSQR's stopping rule overlooks short columns, so the last run is on columns of equal length.
    is_optimal = _improve(theta, design, targets, penalty, 1 / np.sqrt(1 + penalty), max_iter)
    if is_optimal and is_least_norm:
        return theta, None
    fault = "may not be the one of least norm" if is_optimal else "is short of the optimum"
    return theta, f"after {max_iter:,} steps of LSQR the solution {fault}. Raise k."


def _improve(
    thetas: Floats, design: Design, targets: Floats, penalty: Floats, units: Floats, max_iter: int
) -> bool:
    """Improve each column of `thetas` in place, and say whether all converged.

    LSQR solves for the change in θ / units, with the penalty as extra rows under the design.
    """
    root = np.sqrt(design.weights / design.total_weight)
    damping = np.sqrt(penalty)
    n_rows = design.n_rows

    def matvec(theta: Floats) -> Floats:
        return np.concatenate([root * design.dot(theta), damping * theta])

    def rmatvec(residual: Floats) -> Floats:
        return units * (design.tdot(root * residual[:n_rows]) + damping * residual[n_rows:])

    shape = (n_rows + design.width, design.width)
    operator = LinearOperator(
        shape, matvec=lambda v: matvec(units * v), rmatvec=rmatvec, dtype=float
    )
    converged = True
    for theta, target in zip(thetas.T, targets.T, strict=True):
        right_side = np.concatenate([root * target, np.zeros(design.width)])
        fitted = matvec(theta)
        residual = right_side - fitted
        # LSQR would chase the rounding in a start that is already optimal, so that is tested here.
        if np.abs(rmatvec(residual)).max() > _OPTIMAL_START * np.linalg.norm(fitted):
            length = np.linalg.norm(residual)
            step, _, n_iter, *_ = lsqr(
                operator,
                residual / length,
                atol=_TOLERANCE,
                # Relative to the whole right side, not to what the start has left of it.
                btol=_TOLERANCE * np.linalg.norm(right_side) / length,
                conlim=0,  # No limit on the condition number.
                iter_lim=max_iter,
            )
            theta += length * units * step
            converged &= n_iter < max_iter
    return converged
