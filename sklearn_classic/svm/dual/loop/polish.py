"""The polish: from cvxopt's interior point to one that lies exactly on its bounds.

It touches only an answer of cvxopt's that is within the tolerance already, and is kept only if the
gap stays small. So it makes the support vectors exact, and no fit needs it to converge.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ....core.arrays import EPSILON, Floats, Mask
from ..backend import Backend, residual_errors
from ..certificate import Certificate, certify
from ..qp.active_set import ActiveSet, active_set_steps
from ..qp.working_sets import CompleteSets, PolishMethod, Step, WorkingSets
from ..stack import Stack
from ..tolerances import CLEARANCE, NEGLIGIBLE_GAP
from .goal import Goal, reachable_gap

# Where no Newton step follows, a slack must be this much smaller still before it is rounded to 0.
_ROUNDING_CAUTION = 100


class Polished(NamedTuple):
    """The `certificate` after the polish, and which problems `may_stop` within `reachable_gap`.

    Those are the ones whose polish was kept, and any that cvxopt answered on a partial set.
    """

    certificate: Certificate
    may_stop: Mask
    reachable_gap: Floats | float


def polish(
    backend: Backend,
    sets: WorkingSets,
    step: Step,
    found: Certificate,
    is_answered: Mask,
    goal: Goal,
) -> Polished:
    """Polish the point `found`, to which cvxopt's `step` led where it `is_answered`."""
    if not isinstance(sets, CompleteSets):
        # A partial set gets no polish. It rounds its own step to the bounds, if that costs little.
        return Polished(found, is_answered, goal.target_gap)
    is_within_tol = is_answered & (found.gap <= goal.tol)
    if not is_within_tol.any():
        return Polished(found, is_within_tol, goal.target_gap)

    stack = backend.stack
    errors = residual_errors(backend, found.point)
    step = step_to_bounds(stack, sets, step, found, errors)
    polished = certify(stack, backend.update(sets, step))

    reachable = reachable_gap(goal, stack, found, errors)
    is_kept = is_within_tol & (polished.gap <= np.maximum(found.gap, reachable))
    return Polished(found.updated(polished, where=is_kept), is_kept, reachable)


def step_to_bounds(
    stack: Stack, sets: CompleteSets, step: Step, found: Certificate, errors: Floats
) -> Step:
    """A step to take in place of cvxopt's, by the method of `sets`.

    `errors` is the rounding of the residuals.
    """
    qp = sets.qp
    curvature = _usual_curvature(stack, found).take(sets.chosen)
    active = _guess_active_set(stack, sets, step, found, curvature)
    if sets.polish is PolishMethod.ROUNDING:
        return sets.projected(replace(step, moves=active.placed(qp, step.moves)))

    damping = np.zeros_like(curvature)
    if sets.polish is PolishMethod.DAMPED_ACTIVE_SET:
        # cvxopt's last barrier is a proximal term that holds back the doubtful variables. Its floor
        # leaves the system enough digits.
        damping = np.maximum(step.barrier, np.sqrt(EPSILON) * curvature)
    clearance = _clearance(stack, sets, found, errors, active)
    return active_set_steps(replace(qp, gradient=qp.gradient - clearance), step, active, damping)


def _usual_curvature(stack: Stack, found: Certificate) -> Floats:
    """For each variable, the usual size of a score over the usual size of its β."""
    point = found.point
    usual_score = point.values.std(axis=1) + NEGLIGIBLE_GAP * np.abs(stack.linear).mean(axis=1)
    largest_beta = np.abs(point.beta).max(axis=1, keepdims=True)
    return usual_score[:, None] / np.minimum(stack.upper - stack.lower, largest_beta)


def _guess_active_set(
    stack: Stack, sets: CompleteSets, step: Step, found: Certificate, curvature: Floats
) -> ActiveSet:
    """Of a slack and its multiplier, the one that is smaller beside its usual size goes to 0."""
    beta = found.point.beta
    if sets.polish is PolishMethod.ROUNDING:
        curvature = _ROUNDING_CAUTION * curvature
    elif sets.polish is PolishMethod.DAMPED_ACTIVE_SET:
        # Among many rows of few columns, many lie next to the margin, with small multipliers.
        columns_per_row = len(step.phi) / beta.size
        curvature = columns_per_row * curvature
    gradient = stack.gradient(beta, found.residuals).take(sets.chosen)
    moved = step.moves - gradient / curvature
    return ActiveSet(at_lower=moved <= sets.qp.lower, at_upper=moved >= sets.qp.upper)


def _clearance(
    stack: Stack, sets: CompleteSets, found: Certificate, errors: Floats, active: ActiveSet
) -> Floats:
    """How much to widen each margin, so that rounding leaves no free row on its wrong side.

    A score on the wrong side costs C times its error, and a wider margin only β times as much.
    """
    qp = sets.qp
    costs = (errors * (stack.upper - stack.lower)).take(sets.chosen)
    at_stake = qp.each(np.add, costs * active.is_free)
    matters = at_stake > NEGLIGIBLE_GAP * np.abs(found.primal[sets.problems])
    return 2 * CLEARANCE * (stack.signs * errors).take(sets.chosen) * qp.spread(matters)
