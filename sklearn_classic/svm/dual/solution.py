"""From the loop's last state to the models that are returned, with gaps that hold as they predict.

A score has a rounding error, and the loss multiplies that by C. Where that could take a gap past
the tolerance, the gap counts it, and the fit has not converged.
"""

import numpy as np

from ...core.arrays import Floats
from .certificate import (
    CLEARANCE,
    NEGLIGIBLE,
    ROUNDING,
    Certificate,
    Point,
    best_intercept,
    certify,
    relative_gap,
    rounding_loss,
    total_loss,
)
from .loop import Backend, Goal, State, residual_errors
from .problem import Solutions, Stack


def solutions(backend: Backend, state: State, goal: Goal, is_model: bool) -> Solutions:
    """Each problem's best model or, unless it `is_model`, the last point of one that failed."""
    stack, found = backend.stack, state.best
    if not state.has_converged.all():
        found = backend.confirm(
            found.where(~state.has_converged & (not is_model), state.current), np.inf
        )
    gap = found.gap
    if is_model:
        errors = residual_errors(backend, found.point)
        worst: Floats = found.primal + rounding_loss(stack, found.residuals, errors)
        # No row on a one-class SVM's boundary is to be an outlier.
        if stack.total or (worst > (1 + NEGLIGIBLE) * found.primal).any():
            found = certify(stack, found.point, CLEARANCE * stack.signs * errors)
            worst = found.primal + rounding_loss(stack, found.residuals, errors)
        if not stack.total and (is_short := relative_gap(worst, found.dual) > goal.tol).any():
            found, worst = _best_multiple(stack, found, worst, errors, is_short)
        worst = relative_gap(worst, found.dual, stack.least_objective)
        gap = np.where(
            (worst <= goal.tol) | (found.primal == 0), found.gap, np.maximum(worst, found.gap)
        )
    cause = np.where(state.n_iter >= goal.max_iter, "max_iter", "stalled")
    cause = np.where(state.has_broken_down, "breakdown", cause)
    reason = np.where((gap <= goal.tol) & state.has_converged, "tol", cause)
    coef, offsets = backend.coefficients(found.point)
    return Solutions(
        found.point.beta[stack.is_real],
        found.intercept + offsets + np.ravel(stack.shift),
        found.point.squares[:, 0],
        found.point.squares[:, 1],
        gap,
        np.maximum(state.n_iter, 1),
        reason,
        state.failures,
        _is_constant(stack, found),
        coef,
    )


def _best_multiple(
    stack: Stack, found: Certificate, worst: Floats, errors: Floats, is_short: np.ndarray
) -> tuple[Certificate, Floats]:
    """The w of a fit that fell short is often too long: try it at ever smaller lengths, and 0."""
    point = found.point
    for share in (*0.5 ** np.arange(1, 12), *0.001 ** np.arange(2, 7), 0.0):
        smaller = Point(*(share * values for values in point))
        trial = certify(stack, smaller._replace(squares=share * smaller.squares))
        primal = trial.primal + rounding_loss(stack, trial.residuals, share * errors)
        is_better = is_short & ~(primal >= worst)
        found, worst = found.where(is_better, trial), np.where(is_better, primal, worst)
    return found, worst


def _is_constant(stack: Stack, found: Certificate) -> np.ndarray:
    """Whether w = 0 is as near the optimum as the solution has been shown to be."""
    if stack.total:
        return -found.dual <= stack.least_objective
    tolerance = np.maximum(found.gap, ROUNDING) * np.abs(found.dual)
    # The objective at w = 0 exceeds the optimum by ½‖w‖² or more, which is quicker to check.
    if not (is_short := found.point.squares[:, 0] <= 8 * tolerance).any():
        return is_short
    constant = total_loss(stack, stack.linear + best_intercept(stack, stack.linear)[:, None])
    return is_short & (constant - found.dual <= 2 * tolerance)
