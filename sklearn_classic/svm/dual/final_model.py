"""From the loop's result to the models that are returned, with gaps that hold as they predict.

A score has a rounding error, and the loss multiplies that by C. Where that could take a gap past
the tolerance, the gap counts it, and the fit has not converged.
"""

import numpy as np

from ...core.arrays import Floats, Mask
from .backend import Backend, residual_errors
from .certificate import Certificate, Point, certify, relative_gap
from .loop.monitor import Status
from .loop.run import Result
from .losses import best_intercept, rounding_loss, total_loss
from .problem import Machine
from .solutions import Solutions
from .stack import Stack
from .tolerances import CLEARANCE, LEAST_GAP, NEGLIGIBLE_GAP

# The multiples of a model's w that are tried if it falls short: halves, thousandths, and 0.
_MULTIPLES = (*0.5 ** np.arange(1, 12), *0.001 ** np.arange(2, 7), 0.0)
# Why a problem fell short. An estimator's `stop_reason_` reports a breakdown as "stalled" too.
_SHORT_REASONS = {
    Status.BREAKDOWN: "breakdown",
    Status.MAX_ITER: "max_iter",
    Status.STALLED: "stalled",
    Status.AT_TARGET: "stalled",  # The rounding of its predictions takes it past the tolerance.
}


def best_models(backend: Backend, result: Result, tol: float) -> Solutions:
    """Each problem's best point, as a model to predict with."""
    stack = backend.stack
    found = _confirmed(backend, result, result.best)
    errors = residual_errors(backend, found.point)
    found = _with_clearance(stack, found, errors)
    if stack.machine is not Machine.ONE_CLASS:  # Its Σβ allows no multiple.
        found, errors = _best_multiples(stack, found, errors, tol)

    worst_gap = relative_gap(_worst_primal(stack, found, errors), found.dual, stack.least_objective)
    rounding_is_harmless = (worst_gap <= tol) | (found.primal == 0)
    gap = np.where(rounding_is_harmless, found.gap, np.maximum(worst_gap, found.gap))
    return _solutions(backend, result, found, gap, tol)


def last_points(backend: Backend, result: Result, tol: float) -> Solutions:
    """Points to go on from. Of a problem that failed, the last has the most telling multipliers."""
    found = result.best.updated(result.last, where=~result.has_converged)
    found = _confirmed(backend, result, found)
    return _solutions(backend, result, found, found.gap, tol)


def _confirmed(backend: Backend, result: Result, found: Certificate) -> Certificate:
    """The loop confirms only the gaps that may be within its tolerance. This does all others.

    A search's candidates, which are only scored, skip that: see `TrainingSet.confirm`.
    """
    if result.has_converged.all():
        return found
    return backend.confirm(found, tol=np.inf)  # Every gap is within that.


def _worst_primal(stack: Stack, found: Certificate, errors: Floats) -> Floats:
    """The primal objective if every residual is off by its error, the worse way."""
    return found.primal + rounding_loss(stack, found.residuals, errors)


def _with_clearance(stack: Stack, found: Certificate, errors: Floats) -> Certificate:
    """Where rounding matters, choose the intercept that keeps the rows on the margin clear of it.

    It always does in a one-class SVM, where no row on the boundary is to be an outlier.
    """
    is_felt = _worst_primal(stack, found, errors) > (1 + NEGLIGIBLE_GAP) * found.primal
    if stack.machine is Machine.ONE_CLASS or is_felt.any():
        return certify(stack, found.point, CLEARANCE * stack.signs * errors)
    return found


def _best_multiples(
    stack: Stack, found: Certificate, errors: Floats, tol: float
) -> tuple[Certificate, Floats]:
    """For each fit that fell short, the best multiple of its w, and the errors of that.

    Rounding errors grow with w, so a shorter w can predict better. With 0 among the multiples, no
    model is worse than a constant.
    """
    worst = _worst_primal(stack, found, errors)
    is_short = relative_gap(worst, found.dual) > tol
    if not is_short.any():
        return found, errors
    best = found
    multiples = np.ones(len(worst))
    for multiple in _MULTIPLES:
        trial = certify(stack, _scaled(found.point, multiple))
        trial_worst = _worst_primal(stack, trial, multiple * errors)
        is_better = is_short & ~(trial_worst >= worst)  # Any number is better than NaN.
        best = best.updated(trial, where=is_better)
        worst = np.where(is_better, trial_worst, worst)
        multiples[is_better] = multiple
    return best, multiples[:, None] * errors


def _scaled(point: Point, multiple: float) -> Point:
    return Point(
        beta=multiple * point.beta,
        values=multiple * point.values,
        squared_norm=multiple * (multiple * point.squared_norm),
        dual_square=multiple * (multiple * point.dual_square),
        theta=multiple * point.theta,
        sums=multiple * point.sums,
    )


def _solutions(
    backend: Backend, result: Result, found: Certificate, gap: Floats, tol: float
) -> Solutions:
    stack = backend.stack
    coef, offsets = backend.coefficients(found.point)
    return Solutions(
        beta=found.point.beta[stack.is_real],
        intercept=found.intercept + offsets + np.ravel(stack.shift),
        squared_norm=found.point.squared_norm,
        dual_square=found.point.dual_square,
        gap=gap,
        n_iter=np.maximum(result.n_iter, 1),
        stop_reason=stop_reasons(result, gap, tol),
        failure=result.failures,
        is_constant=_is_constant(stack, found),
        coef=coef,
    )


def stop_reasons(result: Result, gap: Floats, tol: float) -> np.ndarray:
    """For each problem "tol", however the loop stopped, if it converged and `gap` is within `tol`.

    A screen's point alone has not converged, whatever its gap: cvxopt gives the answer.
    """
    short_reasons = [_SHORT_REASONS[status] for status in result.status.tolist()]
    return np.where(result.has_converged & (gap <= tol), "tol", short_reasons)


def _is_constant(stack: Stack, found: Certificate) -> Mask:
    """Whether w = 0 is as near the optimum as the solution has been shown to be."""
    if stack.machine is Machine.ONE_CLASS:
        return -found.dual <= stack.least_objective
    tolerance = np.maximum(found.gap, LEAST_GAP) * np.abs(found.dual)
    # A model v exceeds the optimum by ½‖v − w*‖² or more. So if 0 is within 2·tolerance, and w
    # within 1, then ‖w‖² ≤ (2 + √2)²·tolerance. That is quicker to check.
    is_small = found.point.squared_norm <= (2 + np.sqrt(2)) ** 2 * tolerance
    if not is_small.any():
        return is_small
    constant = total_loss(stack, stack.linear + best_intercept(stack, stack.linear)[:, None])
    return is_small & (constant - found.dual <= 2 * tolerance)
