"""Working sets: the variables that move in one round of the loop, and how their QP is solved."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ....core.arrays import Floats, Indices
from ..certificate import Point
from ..problem import Stack, made_feasible
from .interior_point import FIXED, MOST_ITERATIONS, QP, Iterate, solve_qp

# cvxopt is asked for this share of the tolerance. An exact linear fit asks for the given gap, which
# tells the rows on the margin from the many next to it.
_ACCURACY, _EXACT_ACCURACY = 0.4, 1e-10
# If this many tries on all the undecided variables make no progress, rounding is the cause.
PATIENCE = 3
# A run, of cvxopt or of the loop on a shrunk problem, cuts its starting gap to this share at least.
LEAST_CUT = 0.1
# A rough solve ends at the first gap, as a share of its gain. It goes on to the second if rounding
# its point to the bounds loses more than the given share of that gain.
_ROUGH_GAPS, _ROUNDING_LOSS = (3e-2, 1e-5), 0.2


class Step(NamedTuple):
    """Moves in the chosen β and in θ. `barrier` is the interior-point method's last one.

    `n_iter` counts the work, and is 0 if cvxopt broke down. A fit has stalled once the `idle` of
    its steps sums to 1 with no progress. `failure` is that of cvxopt's last `Iterate`.
    """

    beta: Floats
    phi: Floats
    n_iter: int
    idle: float
    barrier: Floats | float = 0.0
    failure: str = ""


@dataclass(frozen=True)
class Selection:
    """Variables of some `problems` of a stack, which are to move away from the point `base`.

    `chosen` indexes the flattened stack.
    """

    problems: Indices
    chosen: Indices
    base: Point

    def solve(self, accuracy: Floats, objectives: Floats, max_iter: int) -> Step:
        """A step towards a gap of `accuracy` times the size of the `objectives`."""
        raise NotImplementedError

    def moved(self, stack: Stack, moves: Floats) -> Floats:
        """The feasible β after `moves`. A move onto a bound lands on it exactly."""
        beta = self.base.beta.copy()
        old, lower, upper = (table.take(self.chosen) for table in (beta, stack.lower, stack.upper))
        new = np.where(moves <= lower - old, lower, old + moves)
        beta.put(self.chosen, np.where(moves >= upper - old, upper, new))
        return made_feasible(stack, beta, beta != self.base.beta)


@dataclass(frozen=True)
class WorkingSets(Selection):
    """Sets that hold all the undecided variables. The answer is cvxopt's interior point.

    cvxopt measures its gap as if its point were feasible, so it goes on until the true one is
    within `tol`. `n_iter` counts its iterations if the back end `is_linear`, and otherwise the
    sets. The polish `is_exact` if it takes Newton steps, and otherwise only rounds to the bounds.
    """

    qp: QP
    start: Iterate
    idle: float
    tol: float
    is_linear: bool = False
    is_exact: bool = True

    def solve(self, accuracy: Floats, objectives: Floats, max_iter: int) -> Step:
        qp, end, n_iter = self.qp, self.start, 0
        least = _EXACT_ACCURACY if self.is_linear and self.is_exact else 1
        accuracy = np.minimum(accuracy, min(_ACCURACY * self.tol, least))
        most = min(max_iter, MOST_ITERATIONS) if self.is_linear else MOST_ITERATIONS
        gaps, reltol = qp.each(np.add, end.slacks[0] * end.multipliers[0]), float(accuracy.min())
        for _ in range(PATIENCE):
            cut = min(float((accuracy * objectives / gaps).min()), LEAST_CUT)
            end = solve_qp(qp, end, len(self.chosen) * cut, reltol, most - n_iter)
            barrier, n_iter = (end.multipliers / end.slacks).sum(axis=0), n_iter + end.n_iter
            count = n_iter if self.is_linear else min(n_iter, 1)
            step = self.projected(Step(end.step, end.phi, count, self.idle, barrier, end.failure))
            gaps, gains = qp.gaps_and_gains(step.beta, step.phi)
            objectives, reltol = np.maximum(objectives, gains), 0.0
            if not end.n_iter or n_iter >= most or not (gaps > self.tol * objectives).any():
                break
        return step

    def projected(self, step: Step) -> Step:
        """`step` in its box, and on its equalities.

        In a linear back end the dual objective squares what is left of them, in the units of X.
        """
        qp, system, moves = self.qp, self.qp.system, step.beta.clip(self.qp.lower, self.qp.upper)
        is_free = (qp.lower < moves) & (moves < qp.upper)
        solve = system.factor(np.where(is_free, step.barrier, FIXED), is_rough=True)
        change, phi = solve(0 * moves, -qp.mismatch_at(moves, step.phi))
        return step._replace(beta=moves + change * is_free, phi=step.phi + phi)


@dataclass(frozen=True)
class PartialSets(Selection):
    """Sets that hold only some undecided variables, so that a rough step on its bounds will do.

    `curvatures` has a typical value of each block's.
    """

    qp: QP
    start: Iterate
    idle: float
    curvatures: Floats

    def solve(self, accuracy: Floats, objectives: Floats, max_iter: int) -> Step:
        qp, point, n_iter = self.qp, self.start, 0
        for gap in _ROUGH_GAPS:
            point = solve_qp(qp, point, 0.0, gap, MOST_ITERATIONS)
            n_iter = min(n_iter + point.n_iter, 1)
            # A bound is active where its barrier outweighs the curvature, and the other bound's.
            barriers = point.multipliers / point.slacks
            is_active = barriers > np.maximum(qp.spread(self.curvatures), barriers[::-1])
            step = np.where(is_active[0], qp.lower, np.where(is_active[1], qp.upper, point.step))
            rounded, interior = (
                qp.gaps_and_gains(each, point.phi)[1] for each in (step, point.step)
            )
            if (rounded >= (1 - _ROUNDING_LOSS) * interior).all():
                return Step(step, point.phi, n_iter, self.idle, failure=point.failure)
        return Step(point.step, point.phi, n_iter, self.idle, failure=point.failure)
