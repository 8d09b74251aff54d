"""The one solver loop, on a stack of dual problems.

    start      a rough model: none, a neighbour's solution, or a screen's (`start/`)
    repeat
        select     the undecided variables; the rest stay where they are
        solve      cvxopt, on those; the problems of a stack go as one block-diagonal QP
        update     every row's score
        certify    feasibility, then the gap; keep the best model; stop at the goal or on a stall
    polish     put cvxopt's answer on its bounds, and keep that only if the gap stays small

A screen's model never ends the loop, and the polish only touches a point of cvxopt's that is within
the tolerance already. How the kernel matrix is held is left to a `Backend`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ...core.arrays import EPSILON, Floats, Indices, Mask
from .certificate import Certificate, Point, certify, dot, total_loss
from .problem import Stack
from .qp.polish import polish
from .qp.working_sets import Selection, Step, WorkingSets

# The gap is noisy, so progress means that it fell to this share of its best, or that the dual
# objective rose by this share. Under a large C the gap stays near 1 until the dual has risen.
_GAP_PROGRESS, _LEAST_GAIN = 0.7, 0.02
# If a point within the tolerance cannot be polished, the next is this much more accurate.
_TIGHTENING = 1e-3


@dataclass(frozen=True)
class Goal:
    """The loop ends at the relative `gap`, or after `max_iter` steps. It has converged at `tol`.

    `progress` is shown the gaps after each round.
    """

    tol: float
    gap: float
    max_iter: int
    progress: Callable[[Floats], None] = lambda gaps: None


@dataclass
class State:
    """The loop's `current` and `best` points, and for each problem how its run stands.

    `idle` is the share of its patience that a problem has used up since it last made progress.
    `failures` holds the text of cvxopt's last error in each problem, or "".
    """

    current: Certificate
    best: Certificate
    is_live: Mask
    has_converged: Mask
    has_broken_down: Mask
    n_iter: Indices
    idle: Floats
    failures: np.ndarray


class Backend(Protocol):
    """A stack of problems with its kernel matrix, held in one way or another."""

    stack: Stack

    def evaluate(self, beta: Floats) -> Point:
        """The point of a feasible β."""

    def screen(self, start: Certificate, is_live: Mask) -> Point | None:
        """A rough model, from which to tell the variables at a bound, if the plan has one."""

    def select(self, state: State, goal: Goal) -> Selection:
        """The variables to move next, in some or all of the live problems."""

    def update(self, selection: Selection, step: Step) -> Point:
        """The point after `step`."""

    def confirm(self, found: Certificate, gap: float) -> Certificate:
        """`found`, from exact values if their error could hide whether it has reached `gap`."""

    def errors(self, point: Point) -> Floats:
        """About the rounding error of each score, as the model predicts it."""

    def coefficients(self, point: Point) -> tuple[Floats, Floats]:
        """w under the linear kernel, and what each intercept gains in the caller's units."""


def run(backend: Backend, start: Point, goal: Goal) -> State:
    """Solve the back end's problems from a feasible `start`."""
    stack, n_problems = backend.stack, len(start.beta)
    state = _first_state(backend, start, goal)
    least_gap, last_dual = np.full(n_problems, np.inf), state.current.dual
    while state.is_live.any():
        selection = backend.select(state, goal)
        problems, is_moved = selection.problems, np.zeros(n_problems, dtype=bool)
        is_moved[problems] = True

        accuracy = np.where(state.has_converged, _TIGHTENING * state.best.gap + EPSILON, 1)
        steps_left = goal.max_iter - int(state.n_iter[problems].max())
        step = selection.solve(accuracy[problems], _sizes(stack, state)[problems], steps_left)
        state.n_iter[problems] += step.n_iter
        state.has_broken_down[problems] = step.n_iter == 0
        if step.failure:
            state.failures[problems] = step.failure

        found = state.current.where(is_moved, certify(stack, backend.update(selection, step)))
        is_solved = is_moved & ~state.has_broken_down
        if isinstance(selection, WorkingSets):  # Their answer is an interior point.
            found, is_final = _polished(backend, selection, step, found, is_solved, goal)
            found = backend.confirm(found, goal.tol)
        else:
            found = backend.confirm(found, goal.tol)
            is_final = found.gap <= goal.gap
        state.current = found
        is_within = is_solved & (found.gap <= goal.tol)
        is_final = is_final & is_within

        # The best model has the least primal objective or, within the tolerance, the least gap. A
        # gain that is tiny beside the gap may be the rounding of ever larger multipliers.
        gain = _LEAST_GAIN * np.fmin(found.gap, 1) * np.abs(found.primal)
        is_lower = is_within | (found.primal + gain < state.best.primal)
        is_better = np.where(
            state.has_converged, is_within & (found.gap < state.best.gap), is_lower
        )
        state.best = state.best.where(is_final | is_better, found)
        state.has_converged |= is_within

        state.idle[problems] += step.idle
        # More is asked of a step that has all the undecided variables, and counts as more idle.
        has_risen = found.dual - last_dual > max(_LEAST_GAIN, step.idle) * np.abs(found.dual)
        has_risen &= (state.idle >= 1) & (found.dual < state.best.primal)
        has_progressed = has_risen | (found.gap < _GAP_PROGRESS * least_gap)
        state.idle[has_progressed] = 0
        least_gap = np.where(has_progressed, np.minimum(found.gap, least_gap), least_gap)
        last_dual = np.where(has_progressed, found.dual, last_dual)

        is_stopped = state.has_broken_down | (state.idle >= 1) | (state.n_iter >= goal.max_iter)
        state.is_live &= ~(is_final | is_stopped)
        goal.progress(found.gap)
    return state


def residual_errors(backend: Backend, point: Point) -> Floats:
    """About the rounding error of each f + q, as the caller would compute it."""
    targets = np.abs(backend.stack.linear - backend.stack.shift)
    return backend.errors(point) + EPSILON * (np.abs(point.values) + 2 * targets)


def _first_state(backend: Backend, start: Point, goal: Goal) -> State:
    """A start that is at its goal needs no step. The others go through the screen."""
    best = current = backend.confirm(certify(backend.stack, start), goal.tol)
    is_live, has_converged = best.gap > goal.gap, best.gap <= goal.tol
    if is_live.any() and (screened := backend.screen(best, is_live)) is not None:
        current = best.where(is_live, certify(backend.stack, screened))
        best = best.where(~has_converged & (current.primal < best.primal), current)
    counts = np.zeros(len(is_live), dtype=np.intp)
    failures = np.full(len(is_live), "", dtype=object)
    return State(current, best, is_live, has_converged, counts > 0, counts, 0.0 * counts, failures)


def _sizes(stack: Stack, state: State) -> Floats:
    """The size of each optimum, from the Lagrangian: unlike the dual, raw units cannot spoil it."""
    point, intercept, residuals = state.current[:3]
    sizes = point.squares[:, 0] / 2 + intercept * stack.total + stack.constant
    sizes -= dot(point.beta, stack.gradient(point.beta / 2, residuals))
    if stack.least_objective:  # The objective of the one-class SVM is below 0.
        return np.fmax(-np.maximum(sizes, state.best.primal), stack.least_objective)
    return np.fmax(np.minimum(sizes, state.best.primal), 0)


def _polished(
    backend: Backend, sets: WorkingSets, step: Step, found: Certificate, is_solved: Mask, goal: Goal
) -> tuple[Certificate, Mask]:
    """`found`, on its bounds where it is within the tolerance; and where that ends the fit."""
    if not (is_within := is_solved & (found.gap <= goal.tol)).any():
        return found, is_within
    stack, errors = backend.stack, residual_errors(backend, found.point)
    rounding = total_loss(stack, -np.copysign(errors, stack.signs))
    step = polish(stack, sets, step, found, errors)
    polished = certify(stack, backend.update(sets, step))
    reachable = np.clip(
        rounding / np.fmax(np.abs(found.primal), stack.least_objective), goal.gap, goal.tol
    )
    is_kept = is_within & (polished.gap <= np.maximum(found.gap, reachable))
    return found.where(is_kept, polished), is_kept & (polished.gap <= reachable)
