"""Newton's method with a line search, and secant corrections wherever its Hessian is inexact."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Floats
from .curvature import Solve, newton_solver
from .objective import Objective, Point
from .separation import Separation, find_separation

# Relative changes of the objective below this may be rounding.
_NOISE = 1e-13
# Under this relative decrement a step gains nothing, so large moves in it show separation.
_FLAT = 1e-6
# So many steps in a row that improve neither the objective nor the decrement are a stall.
_PATIENCE = 5
_MAX_BACKTRACKS = 60
_MAX_SECANTS = 10

# Called with the new coefficients and objective after each step.
Report = Callable[[Floats, float], None]


@dataclass(frozen=True)
class Descent:
    """Where a solver ended, and why: "tol", "max_iter", "stalled", "diverged" or "separated".

    `point` is the last that was evaluated: on convergence, a negligible step short of `theta`.
    `overshot` says that a fixed step raised the objective.
    """

    theta: Floats
    point: Point
    reason: str
    separation: Separation | None = None
    overshot: bool = False


def newton(
    objective: Objective,
    point: Point,
    tol: float,
    max_iter: int,
    report: Report,
    *,
    rough: Solve | None = None,
    may_separate: bool = False,
) -> Descent:
    """Step until the decrement √(gᵀH⁻¹g / objective) is at most `tol`, under the true Hessian.

    `rough` is a cheap inverse Hessian to use for as long as it gains quickly. Without it, `point`
    must have been evaluated with its curvature.
    """
    secants: deque[tuple[Floats, Floats]] = deque(maxlen=_MAX_SECANTS)
    least, n_idle = np.inf, 0
    for _ in range(max_iter):
        if may_separate and point.n_doubtful == 0:
            return Descent(point.theta, point, "separated", Separation(point.theta, is_full=True))
        step = -_corrected(rough or newton_solver(objective, point), secants, point.gradient)
        decrement = math.sqrt(abs(np.vdot(point.gradient, step)) / max(point.value, 1e-300))

        if rough is None:
            is_close = may_separate and decrement <= max(tol, _FLAT)
            separation = find_separation(objective, point, step) if is_close else None
            if separation and decrement <= _FLAT:
                return Descent(point.theta, point, "separated", separation)
            if decrement <= tol and not separation:
                report(point.theta + step, point.value)
                return Descent(point.theta + step, point, "tol")
        elif decrement <= 10 * tol or decrement > least / 2:
            rough, least = None, np.inf

        reached = _line_search(objective, point, step, curved=rough is None)
        report(reached.theta, reached.value)
        gained = decrement < least or reached.value < point.value * (1 - _NOISE)
        least, n_idle = min(least, decrement), 0 if gained else n_idle + 1
        if n_idle == _PATIENCE:
            return Descent(reached.theta, reached, "stalled")

        secant = reached.theta - point.theta, reached.gradient - point.gradient
        if rough is None and reached.curvature is reached.information:
            secants.clear()
        elif np.vdot(*secant) > 0:
            secants.append(secant)
        point = reached
    return Descent(point.theta, point, "max_iter")


def _corrected(solve: Solve, secants: Sequence[tuple[Floats, Floats]], gradient: Floats) -> Floats:
    """`solve(gradient)` after a BFGS update for each pair of a step and its change of gradient."""
    if not secants:
        return solve(gradient)
    *earlier, (step, change) = secants
    bend = np.vdot(step, change)
    share = np.vdot(step, gradient) / bend
    result = _corrected(solve, earlier, gradient - share * change)
    return result + (share - np.vdot(change, result) / bend) * step


def _line_search(objective: Objective, point: Point, step: Floats, curved: bool) -> Point:
    """The first point along `step` that falls enough, by Armijo's rule; `point` if none does."""
    slope, length = float(np.vdot(point.gradient, step)), 1.0
    for _ in range(_MAX_BACKTRACKS):
        trial = objective.at(point.theta + length * step, curved and length == 1)
        rise = trial.value - point.value
        if rise <= 1e-4 * length * slope + _NOISE * point.value:
            return objective.at(trial.theta, curved) if curved and length < 1 else trial
        # The lowest point of the parabola through what is known, within safe bounds.
        length *= min(0.5, max(0.1, -slope * length / (2 * (rise - slope * length))))
    return objective.at(point.theta, curved)
