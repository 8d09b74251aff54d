"""The gap that a run of the loop is to reach, and the accuracy that this asks of cvxopt."""

from dataclasses import dataclass

import numpy as np

from ....core.arrays import EPSILON, Floats
from ..backend import LoopState
from ..certificate import dot
from ..problem import Machine
from ..qp.working_sets import Limits, WorkingSets
from ..stack import Stack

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
    lagrangian -= dot(beta, stack.gradient(beta / 2, current.residuals))
    if stack.machine is Machine.ONE_CLASS:
        return np.fmax(-np.maximum(lagrangian, state.best.primal), stack.least_objective)
    return np.fmax(np.minimum(lagrangian, state.best.primal), 0)
