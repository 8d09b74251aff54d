"""Working sets: the variables that move in one round of the loop, and how their QP is solved."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

import numpy as np

from ....core.arrays import Floats, Indices, Mask
from ..certificate import Point
from ..stack import Stack, made_feasible
from ..tolerances import MOST_INNER_ITERATIONS
from .interior_point import solve_qp
from .program import FIXED, QP, Iterate

# cvxopt is resumed until the true gap is small enough, in at most this many runs.
_MOST_RUNS = 3
# Each run leaves at most this share of the gap that it starts from.
_MOST_LEFT = 0.1
# The damped polish needs this gap, which tells the rows on the margin from the many next to it.
_DAMPED_POLISH_GAP = 1e-10
# A rough solve ends at the first gap, as a share of its gain. It goes on to the second if rounding
# its point to the bounds loses more than `_MOST_ROUNDING_LOSS` of that gain.
_ROUGH_GAPS = (3e-2, 1e-5)
_MOST_ROUNDING_LOSS = 0.2


@dataclass(frozen=True)
class Limits:
    """How far cvxopt is to go. Each array has an entry for each working set.

    It aims at the relative gap `accuracy`, and must reach `tol`. Both are shares of `objectives`.
    `max_iter` is how many steps the fit has left.
    """

    accuracy: Floats
    tol: float
    objectives: Floats
    max_iter: int


@dataclass(frozen=True)
class Step:
    """The `moves` of the chosen β, and how many of the fit's `n_iter` they took.

    `phi` is the move of the equalities' multipliers: each intercept, and any coefficients that the
    linear back end holds. `barrier` is each variable's multiplier / slack, summed over its bounds.
    cvxopt `has_broken_down` if it could take no iteration. `failure` is the text of its last error,
    or "".
    """

    moves: Floats
    phi: Floats
    barrier: Floats
    n_iter: int
    has_broken_down: bool
    failure: str


class PolishMethod(Enum):
    """How cvxopt's interior point is put on its bounds."""

    # Round it to them.
    ROUNDING = auto()
    # Solve the equations of the free variables.
    ACTIVE_SET = auto()
    # The same, where more variables may be free than there are columns, so that it is singular.
    DAMPED_ACTIVE_SET = auto()


@dataclass(frozen=True)
class WorkingSets(ABC):
    """Variables of some `problems` of a stack, which are to move away from the point `base`.

    `chosen` indexes the flattened stack. `qp` has a block for each problem, and cvxopt begins at
    `start`. `patience_cost` is the share of a problem's patience that a step uses up.
    """

    problems: Indices
    chosen: Indices
    base: Point
    qp: QP
    start: Iterate
    patience_cost: float

    @cached_property
    def is_member(self) -> Mask:
        """For each problem of the stack, whether it has a set here."""
        is_member = np.zeros(len(self.base.beta), dtype=bool)
        is_member[self.problems] = True
        return is_member

    @abstractmethod
    def solve(self, limits: Limits) -> Step:
        """cvxopt's step."""

    def moved(self, stack: Stack, moves: Floats) -> Floats:
        """The feasible β after `moves`. A move onto a bound lands on it exactly."""
        old = self.base.beta.take(self.chosen)
        lower = stack.lower.take(self.chosen)
        upper = stack.upper.take(self.chosen)
        new = np.where(moves <= lower - old, lower, old + moves)
        new = np.where(moves >= upper - old, upper, new)
        beta = self.base.beta.copy()
        beta.put(self.chosen, new)
        return made_feasible(stack, beta, among=beta != self.base.beta)


@dataclass(frozen=True)
class CompleteSets(WorkingSets):
    """Sets that hold all the undecided variables. The step is cvxopt's interior point.

    If the fit `counts_iterations`, each of cvxopt's is one of its `n_iter`. Otherwise a step is.
    """

    polish: PolishMethod
    counts_iterations: bool

    def solve(self, limits: Limits) -> Step:
        """cvxopt measures its gap as if its point were feasible, so the true gap is checked."""
        accuracy = limits.accuracy
        if self.polish is PolishMethod.DAMPED_ACTIVE_SET:
            accuracy = np.minimum(accuracy, _DAMPED_POLISH_GAP)
        max_iter = MOST_INNER_ITERATIONS
        if self.counts_iterations:
            max_iter = min(limits.max_iter, MOST_INNER_ITERATIONS)

        iterate = self.start
        gaps = self.qp.each(np.add, iterate.products)
        objectives = limits.objectives
        reltol = float(accuracy.min())
        n_iter = 0
        for _ in range(_MOST_RUNS):
            share_left = min(float((accuracy * objectives / gaps).min()), _MOST_LEFT)
            # `solve_qp` scales the gap, so that it starts at about 1 for each variable.
            abstol = len(self.chosen) * share_left
            answer = solve_qp(
                self.qp, iterate, abstol=abstol, reltol=reltol, max_iter=max_iter - n_iter
            )
            iterate = answer.iterate
            n_iter += answer.n_iter
            step = self.projected(_step_to(iterate, n_iter, answer.failure, self.counts_iterations))

            gaps, gains = self.qp.assess(step.moves, step.phi)
            objectives = np.maximum(objectives, gains)
            is_short = (gaps > limits.tol * objectives).any()
            if not is_short or answer.n_iter == 0 or n_iter >= max_iter:
                break
            reltol = 0.0  # That test has passed too soon.
        return step

    def projected(self, step: Step) -> Step:
        """`step` in its box, and on its equalities.

        In the linear back end the dual objective squares what is left of them, in the units of X.
        """
        qp = self.qp
        moves = step.moves.clip(qp.lower, qp.upper)
        is_free = (qp.lower < moves) & (moves < qp.upper)
        barrier = np.where(is_free, step.barrier, FIXED)
        change, phi_change = qp.system.projection(barrier, -qp.mismatch_at(moves, step.phi))
        return replace(step, moves=moves + change * is_free, phi=step.phi + phi_change)


@dataclass(frozen=True)
class PartialSets(WorkingSets):
    """Sets that hold only some undecided variables, so that a rough step on its bounds will do.

    `curvatures` has a typical value of each block's.
    """

    curvatures: Floats

    def solve(self, limits: Limits) -> Step:
        """The `limits` are on the whole problem, which one such step cannot solve."""
        iterate = self.start
        n_iter = 0
        for gap in _ROUGH_GAPS:
            answer = solve_qp(
                self.qp, iterate, abstol=0.0, reltol=gap, max_iter=MOST_INNER_ITERATIONS
            )
            iterate = answer.iterate
            n_iter += answer.n_iter
            step = _step_to(iterate, n_iter, answer.failure, counts_iterations=False)

            rounded = self._rounded(iterate)
            rounded_gains = self.qp.assess(rounded, iterate.phi).gains
            interior_gains = self.qp.assess(iterate.step, iterate.phi).gains
            if (rounded_gains >= (1 - _MOST_ROUNDING_LOSS) * interior_gains).all():
                return replace(step, moves=rounded)
        return step

    def _rounded(self, iterate: Iterate) -> Floats:
        """A bound is active where its barrier outweighs the curvature, and the other bound's."""
        qp = self.qp
        curvatures = qp.spread(self.curvatures)
        lower_barrier, upper_barrier = iterate.barriers
        at_lower = lower_barrier > np.maximum(curvatures, upper_barrier)
        at_upper = upper_barrier > np.maximum(curvatures, lower_barrier)
        return np.where(at_lower, qp.lower, np.where(at_upper, qp.upper, iterate.step))


def _step_to(iterate: Iterate, n_iter: int, failure: str, counts_iterations: bool) -> Step:
    """The step to `iterate`, which cvxopt reached in `n_iter` iterations."""
    return Step(
        moves=iterate.step,
        phi=iterate.phi,
        barrier=iterate.barriers.sum(axis=0),
        n_iter=n_iter if counts_iterations else min(n_iter, 1),
        has_broken_down=n_iter == 0,
        failure=failure,
    )
