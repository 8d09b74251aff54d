"""The dense back end, for any kernel: the decomposition method, on blocks of the kernel matrix.

Each round takes the variables that are undecided or, if those are too many, some that most violate
the KKT conditions. The scores are then updated from the kernel columns of those that moved.
Shrinking runs the loop on the undecided variables alone, whose columns are shorter. Columns are
float32 where that is accurate enough to select by, and the gap is then confirmed in float64.
"""

import copy
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ....core.arrays import Floats, Indices, Mask
from ...kernels.stack import KernelStack
from ..certificate import CLEARANCE, Certificate, Point, certify, dot
from ..loop import Goal, State, run
from ..plan import ROUGH_GAP, SMALL, Plan
from ..problem import Stack, made_feasible
from ..qp.interior_point import QP, Iterate, first_iterate
from ..qp.working_sets import LEAST_CUT, PATIENCE, PartialSets, Selection, Step, WorkingSets
from ..start.smo import smo
from .blocks import MOST_STACKED, BlockSystem
from .selection import FAR, GROWN_SIZE, USUAL_SIZE, Conditions, Selector

# cvxopt's first multipliers, in KKT violations, and its first slacks, in Newton steps. These took
# the fewest iterations, on small fits and large. A start that is any nearer, beside the size of
# the scores, makes short steps if the optimum is degenerate.
_FIRST_MULTIPLIER, _FIRST_SLACK, _LEAST_VIOLATION = 0.4, 10.0, 1e-4
# A large cold fit starts on this share of its variables, to the gap `FAR`.
_SAMPLED = 0.2
# Shrinking costs a product with all rows when it ends, so it must drop half the variables, of at
# least this many working sets.
_SHRINKING_SETS = 8
# The gap that float32 columns leave, for each unit that the typical variable has moved.
_FLOAT32_GAP = 3e-6


class Dense:
    """A `Backend`. Unless it `confirms`, a gap that float32 can resolve is taken as it is."""

    def __init__(self, stack: Stack, kernels: KernelStack, plan: Plan, confirms: bool) -> None:
        self._plan, self._confirms, self._is_shrunk = plan, confirms, False
        # After a screen there are few products, and confirming them costs what float32 would save.
        is_rough = kernels.allows_float32 and not (plan.is_exact or plan.is_screened)
        self._dtype: Any = np.float32 if is_rough else np.float64
        n_variables = stack.rows.shape[1]
        self._selectors: dict[int, Selector]
        self._selectors = defaultdict(
            partial(Selector, n_variables, kernels.cache_bytes, plan.is_screened)
        )
        self._adopt(stack, kernels, np.arange(n_variables))

    def _adopt(self, stack: Stack, kernels: KernelStack, variables: Indices) -> None:
        self.stack, self._kernels, self._variables = stack, kernels, variables
        self._confirmed = 0 * stack.linear  # The β at which the values were last exact.

    def evaluate(self, beta: Floats) -> Point:
        return _point(beta, self._kernels.times(beta, self._dtype))

    def screen(self, start: Certificate, is_live: Mask) -> Point | None:
        if not self._plan.is_screened:
            return None
        gradient = self.stack.gradient(start.point.beta, start.residuals)
        beta = smo(self.stack, self._kernels, start.point.beta, gradient, is_live)
        return self.evaluate(made_feasible(self.stack, beta))

    def select(self, state: State, goal: Goal) -> Selection:
        """Working sets for the problems whose undecided variables fit in one, or else for all."""
        stack, found, is_live, plan = self.stack, state.current, state.is_live, self._plan
        kkt, sizes = Conditions.at(stack, found), stack.is_real.sum(axis=1)
        # A set of the least size costs hardly more than a smaller one, and is less often short.
        least = MOST_STACKED if plan.is_screened else SMALL if sizes.max() <= SMALL else 1
        undecided = kkt.undecided(least) & stack.is_real
        most = (
            np.minimum(kkt.is_free.sum(axis=1) + USUAL_SIZE, GROWN_SIZE)
            if plan.is_screened
            else self._selectors[0].size
        )
        fits = is_live & (plan.is_exact | (sizes <= SMALL) | (undecided.sum(axis=1) <= most))
        if fits.any():
            is_rough = not (plan.is_exact or (state.has_converged | (state.idle > 0))[fits].any())
            problems, flat, qp, start, _ = self._qp(found, kkt, undecided & fits[:, None], is_rough)
            return WorkingSets(problems, flat, found.point, qp, start, 1 / PATIENCE, goal.tol)
        if len(is_live) == 1 and (shrunk := self._shrunk(state, goal, kkt, undecided[0])):
            return shrunk
        chosen, idle = np.zeros_like(undecided), []
        for index in is_live.nonzero()[0].tolist():
            selector, own = self._selectors[index], (kkt.gradient[index], kkt.rooms[:, index])
            idle.append(selector.idle_share(sizes[index], state.idle[index]))
            chosen[index, selector.select(self._variables, *own, found.gap[index])] = True
        is_rough = bool(state.idle[is_live].max() < 1 / PATIENCE)
        problems, flat, qp, start, curvatures = self._qp(found, kkt, chosen, is_rough)
        return PartialSets(problems, flat, found.point, qp, start, min(idle), curvatures)

    def _qp(
        self, found: Certificate, kkt: Conditions, chosen: Mask, is_rough: bool
    ) -> tuple[Indices, Indices, QP, Iterate, Floats]:
        """The `chosen` sets, smallest first: their problems, variables, QP, start and curvature."""
        counts = chosen.sum(axis=1)
        problems = counts.argsort(kind="stable")[np.count_nonzero(counts == 0) :]
        owners, columns = chosen[problems].nonzero()
        flat, sizes = problems[owners] * chosen.shape[1] + columns, counts[problems]
        diagonal = 0.0 if self.stack.diagonal is None else self.stack.diagonal.take(flat)
        system = BlockSystem(self._kernels, diagonal, flat, sizes, is_rough)
        slopes, lower, upper = (
            kkt.gradient.take(flat),
            -kkt.rooms[0].take(flat),
            kkt.rooms[1].take(flat),
        )
        qp = QP(system, sizes, slopes, lower, upper, np.zeros((len(sizes), 1)), diagonal)
        low = qp.each(np.minimum, np.where(kkt.can_move[1].take(flat), slopes, np.inf))
        high = qp.each(np.maximum, np.where(kkt.can_move[0].take(flat), slopes, -np.inf))
        terms = np.abs(self.stack.linear.take(flat)) + np.abs(found.point.values.take(flat))
        violations = np.fmax((high - low) / 2, _LEAST_VIOLATION * qp.each(np.maximum, terms))
        violations[violations == 0] = 1  # All scores are 0, so any scale will do.
        slopes -= qp.spread(np.where(high > low, (high + low) / 2, 0))
        curvatures = np.maximum(system.curvatures, violations / qp.each(np.maximum, upper - lower))
        reach = qp.spread(_FIRST_SLACK * violations / curvatures)
        start = first_iterate(qp, reach, _FIRST_MULTIPLIER * violations, slopes)
        return problems, flat, qp, start, curvatures

    def _shrunk(
        self, state: State, goal: Goal, kkt: Conditions, undecided: Mask
    ) -> "_Shrunk | None":
        """The loop on a sample of a cold problem, or on its undecided variables, if that pays."""
        stack, found, n_variables = self.stack, state.current, len(undecided)
        # It aims a little below the goal, as the other variables add to the gap.
        gap = max(0.8 * goal.gap, LEAST_CUT * found.gap[0])
        if not (self._is_shrunk or found.point.beta.any() or state.idle[0]):
            # Where kernel columns are cached none is computed twice, and a sample adds to them.
            if n_variables <= _SHRINKING_SETS * GROWN_SIZE or self._kernels.is_cached:
                return None
            undecided, gap = np.random.default_rng(0).random(n_variables) < _SAMPLED, FAR
        elif (
            n_variables <= max(_SHRINKING_SETS * self._selectors[0].size, 2 * int(undecided.sum()))
            or not self._kernels.shrinking_pays
        ):
            return None
        tables = stack.rows, kkt.gradient, -kkt.rooms[0], kkt.rooms[1], stack.diagonal
        moves = Stack(*tables, 0.0, stack.least_objective, found.dual[0]).at(np.s_[:, undecided])
        inner = copy.copy(self)
        inner._adopt(moves, self._kernels.on_rows(moves.rows), self._variables[undecided])
        inner._is_shrunk = True
        chosen = np.array([0]), undecided.nonzero()[0], found.point
        return _Shrunk(*chosen, inner, replace(goal, tol=gap, gap=gap))

    def update(self, selection: Selection, step: Step) -> Point:
        base, beta = selection.base, selection.moved(self.stack, step.beta)
        # Values that are updated keep the rounding of the largest terms that they have had.
        before, after = (dot(b * b, self._kernels.diagonal) for b in (base.beta, beta))
        if self._dtype == np.float64 and (4 * after < before).any():
            return self.evaluate(beta)
        is_cached = not isinstance(selection, _Shrunk)
        return _point(
            beta, base.values + self._kernels.times(beta - base.beta, self._dtype, is_cached)
        )

    def confirm(self, found: Certificate, gap: float) -> Certificate:
        """Compute afresh, in float64, each value that the gap can depend on.

        A variable at 0 whose row is well outside the margin adds exactly nothing to either side.
        """
        stack, beta = self.stack, found.point.beta
        if self._dtype == np.float64:
            return found
        moves = np.abs(beta - self._confirmed)
        resolution = _FLOAT32_GAP * dot(moves, moves) / moves.sum(axis=1)
        is_due = found.gap <= np.maximum(gap, resolution)
        if self._is_shrunk:  # The loop around this one confirms the values.
            return found._replace(gap=np.where(is_due, np.minimum(found.gap, gap), found.gap))
        is_due &= self._confirms | (resolution >= gap / 3)
        if (resolution[is_due] > ROUGH_GAP).any():
            self._dtype = np.float64
            return certify(stack, self.evaluate(beta))
        self._confirmed = np.where(is_due[:, None], beta, self._confirmed)
        pending, band = is_due[:, None] & stack.is_real, ROUGH_GAP
        while pending.any() and (unsure := pending & _counts(stack, found, band)).any():
            values = self._kernels.exact_values(beta, unsure, found.point.values)
            band = max(band, 2 * CLEARANCE * np.abs(values - found.point.values).max())
            found, pending = certify(stack, _point(beta, values)), pending & ~unsure
        return found

    def errors(self, point: Point) -> Floats:
        return self._kernels.errors(point.beta)

    def coefficients(self, point: Point) -> tuple[Floats, Floats]:
        return self._kernels.coefficients(point.beta)


@dataclass(frozen=True)
class _Shrunk(Selection):
    """Variables that are solved for by a run of the loop, on a `backend` of their moves."""

    backend: Dense
    goal: Goal

    def solve(self, accuracy: Floats, objectives: Floats, max_iter: int) -> Step:
        zeros = 0 * self.backend.stack.linear
        end = run(self.backend, _point(zeros, zeros), replace(self.goal, max_iter=max_iter))
        n_iter = 0 if end.has_broken_down[0] else max(int(end.n_iter[0]), 1)
        idle = 0.05 if end.has_converged[0] else 1
        return Step(end.current.point.beta[0], zeros[0, :1], n_iter, idle, failure=end.failures[0])


def _point(beta: Floats, values: Floats) -> Point:
    squares = np.abs(dot(beta, values))[:, None].repeat(2, axis=1)
    return Point(beta, values, squares, squares[:, :0], squares[:, :0])


def _counts(stack: Stack, found: Certificate, band: float) -> Mask:
    """The variables that add to the gap, or would if their scores were off by `band`."""
    return (found.point.beta != 0) | (Conditions.at(stack, found).violations >= -band)
