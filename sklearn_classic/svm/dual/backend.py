"""What the loop asks of a back end, and what it tells one."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ...core.arrays import EPSILON, Floats, Indices, Mask
from .certificate import Certificate, Point
from .qp.working_sets import Step, WorkingSets
from .stack import Stack


@dataclass(frozen=True)
class LoopState:
    """How each problem of a stack stands: its `current` point and its `best`, after `n_iter` steps.

    A problem that `has_converged` has been within the tolerance, and may run on to a smaller gap.
    `patience_used` rises from 0 while a problem makes no progress, and at 1 it has stalled.
    """

    current: Certificate
    best: Certificate
    n_iter: Indices
    is_running: Mask
    has_converged: Mask
    patience_used: Floats


class Backend(Protocol):
    """A stack of problems with its kernel matrix, held in one way or another."""

    stack: Stack

    def first_point(self, guess: Floats) -> Point:
        """A feasible point to start from: that of the feasible β `guess`, or one of its own."""

    def screen(self, start: Certificate, is_running: Mask) -> Point | None:
        """A rough model, from which to tell the variables at a bound, if the plan has a screen."""

    def select(self, state: LoopState) -> WorkingSets:
        """The variables to move next, in some or all of the running problems."""

    def update(self, sets: WorkingSets, step: Step) -> Point:
        """The point after `step`."""

    def confirm(self, found: Certificate, tol: float) -> Certificate:
        """`found`, from exact values if their error could hide whether its gap is within `tol`."""

    def errors(self, point: Point) -> Floats:
        """About the rounding error of each score, as the model predicts it."""

    def coefficients(self, point: Point) -> tuple[Floats, Floats]:
        """w under the linear kernel, and what each intercept gains in the caller's units."""


def residual_errors(backend: Backend, point: Point) -> Floats:
    """About the rounding error of each f + q, as the caller would compute it."""
    targets = np.abs(backend.stack.linear - backend.stack.shift)
    return backend.errors(point) + EPSILON * (np.abs(point.values) + 2 * targets)
