"""The gap that a run of the loop is to reach, and the accuracy that this asks of cvxopt."""

import sys
from dataclasses import dataclass

import numpy as np

from ....core.arrays import EPSILON, Floats
from ..backend import LoopState
from ..certificate import Certificate, dot
from ..losses import total_loss
from ..plan import Plan
from ..problem import Machine
from ..qp.working_sets import Limits, WorkingSets
from ..stack import Stack
from ..tolerances import LEAST_GAP
from .outliers import tightened_gap

# cvxopt is asked for this share of the tolerance.
_SHARE_OF_TOL = 0.4
# A problem that runs on within the tolerance asks for this share of its best gap.
_TIGHTENING = 1e-3


@dataclass(frozen=True)
class Goal:
    """A problem has converged within the relative gap `tol`, which is the user's.

    It runs on to `target_gap`, which may be smaller, but takes at most `max_iter` steps.
    """

    tol: float
    target_gap: float
    max_iter: int


def goal_for(stack: Stack, plan: Plan, tol: float, max_iter: int | None) -> Goal:
    """An exact plan aims at the last digits. Any other aims at `tol`, or less beside outliers."""
    target_gap = min(tol, LEAST_GAP) if plan.is_exact else tightened_gap(stack, tol)
    return Goal(tol, target_gap, sys.maxsize if max_iter is None else max_iter)


def reachable_gap(goal: Goal, stack: Stack, found: Certificate, errors: Floats) -> Floats:
    """The target, or more if the residuals' rounding `errors` forbid it, but never above `tol`."""
    # The loss if every row lay on the margin, and were rounded to its wrong side.
    rounding = total_loss(stack, -np.copysign(errors, stack.signs))
    rounding_gap = rounding / np.fmax(np.abs(found.primal), stack.least_objective)
    return np.clip(rounding_gap, goal.target_gap, goal.tol)


def qp_limits(stack: Stack, sets: WorkingSets, state: LoopState, goal: Goal) -> Limits:
    """How far cvxopt is to go on `sets`."""
    usual = _SHARE_OF_TOL * goal.tol
    tighter = np.minimum(_TIGHTENING * state.best.gap + EPSILON, usual)
    accuracy = np.where(state.has_converged, tighter, usual)
    return Limits(
        accuracy=accuracy[sets.problems],
        tol=goal.tol,
        objectives=_objective_sizes(stack, state)[sets.problems],
        max_iter=goal.max_iter - int(state.n_iter[sets.problems].max()),
    )


def _objective_sizes(stack: Stack, state: LoopState) -> Floats:
    """About |optimum|, from the Lagrangian: unlike the dual, raw units cannot spoil it."""
    current = state.current
    beta = current.point.beta
    lagrangian = current.point.squared_norm / 2 + current.intercept * stack.total
    lagrangian -= dot(beta, stack.midpoint_gradient(beta, current.residuals))
    if stack.machine is Machine.ONE_CLASS:
        return np.fmax(-np.maximum(lagrangian, state.best.primal), stack.least_objective)
    return np.fmax(np.minimum(lagrangian, state.best.primal), 0)
