"""The kernel back end.

Each round takes the variables that are undecided or, if those are too many, some that most violate
the KKT conditions. The scores are then updated from the kernel columns of those that moved.
"""

from collections import defaultdict
from functools import partial

import numpy as np

from ....core.arrays import Floats, Indices, Mask
from ...kernels.stack import KernelStack
from ..backend import LoopState
from ..certificate import Certificate, Point, dot, kernel_point
from ..plan import SMALL, Plan
from ..qp.working_sets import CompleteSets, PartialSets, PolishMethod, Step, WorkingSets
from ..stack import Stack, made_feasible
from .conditions import Conditions
from .precision import Precision
from .selection import GROWN_SIZE, USUAL_SIZE, Selector
from .smo import smo
from .subproblem import subproblem

# If three steps on all the undecided variables make no progress, rounding is the cause.
_COMPLETE_STEP_COST = 1 / 3
# Partial sets are factored in float32 until a problem has used this share of its patience.
_ROUGH_PATIENCE = 1 / 3
# After a screen, a working set has at least this many variables.
_LEAST_SCREENED = 32
# Scores that are updated keep the rounding of the largest terms that they have had. They are
# computed afresh once the squares of their terms fall by this factor in one step.
_MOST_FALL = 4


class KernelBackend:
    """A `Backend`. Unless it `confirms`, a gap that float32 can resolve is taken as it is."""

    def __init__(self, stack: Stack, kernels: KernelStack, plan: Plan, confirms: bool) -> None:
        self.stack = stack
        self._kernels = kernels
        self._plan = plan
        self._sizes = stack.is_real.sum(axis=1)
        # After a screen there are few products, and confirming them costs what float32 would save.
        in_float32 = kernels.allows_float32 and not (plan.is_exact or plan.is_screened)
        self._precision = Precision(stack, kernels, in_float32, confirms)
        # By problem. Most small problems never need one.
        new_selector = partial(
            Selector, stack.rows.shape[1], kernels.cache_bytes, keeps_free=plan.is_screened
        )
        self._selectors: dict[int, Selector] = defaultdict(new_selector)

    def first_point(self, guess: Floats) -> Point:
        return self._evaluated(guess)

    def _evaluated(self, beta: Floats) -> Point:
        return kernel_point(beta, self._kernels.times(beta, self._precision.dtype))

    def screen(self, start: Certificate, is_running: Mask) -> Point | None:
        if not self._plan.is_screened:
            return None
        gradient = self.stack.gradient(start.point.beta, start.residuals)
        beta = smo(self.stack, self._kernels, start.point.beta, gradient, is_running)
        return self._evaluated(made_feasible(self.stack, beta))

    def select(self, state: LoopState) -> WorkingSets:
        """Complete sets for the problems whose undecided variables fit in one, if any do."""
        kkt = Conditions.at(self.stack, state.current)
        undecided = kkt.undecided(self._least_size()) & self.stack.is_real
        is_whole = self._plan.is_exact | (self._sizes <= SMALL)
        fits = state.is_running & (is_whole | (undecided.sum(axis=1) <= self._most_sizes(kkt)))
        if fits.any():
            return self._complete_sets(state, kkt, undecided, fits)
        return self._partial_sets(state, kkt)

    def _least_size(self) -> int:
        """A set of this size costs hardly more than a smaller one, and is less often short."""
        if self._plan.is_screened:
            return _LEAST_SCREENED
        return SMALL if self._sizes.max() <= SMALL else 1

    def _most_sizes(self, kkt: Conditions) -> Indices:
        """The largest complete set for each problem. A screen leaves few that must join."""
        if self._plan.is_screened:
            return np.minimum(kkt.is_free.sum(axis=1) + USUAL_SIZE, GROWN_SIZE)
        return np.array([self._selectors[index].size for index in range(len(self._sizes))])

    def _complete_sets(
        self, state: LoopState, kkt: Conditions, undecided: Mask, fits: Mask
    ) -> CompleteSets:
        needs_digits = state.has_converged | (state.patience_used > 0)
        allows_float32 = not (self._plan.is_exact or needs_digits[fits].any())
        chosen = undecided & fits[:, None]
        part = subproblem(self.stack, self._kernels, state.current, kkt, chosen, allows_float32)
        return CompleteSets(
            part.problems,
            part.variables,
            state.current.point,
            part.qp,
            part.start,
            patience_cost=_COMPLETE_STEP_COST,
            polish=PolishMethod.ACTIVE_SET,
            counts_iterations=False,
        )

    def _partial_sets(self, state: LoopState, kkt: Conditions) -> PartialSets:
        chosen = np.zeros_like(self.stack.is_real)
        patience_costs = []
        for index in np.flatnonzero(state.is_running).tolist():
            selector = self._selectors[index]
            selector.grow(state.patience_used[index])
            patience_costs.append(selector.patience_cost(self._sizes[index]))
            chosen[index] = selector.select(kkt.of_problem(index), state.current.gap[index])

        allows_float32 = bool(state.patience_used[state.is_running].max() < _ROUGH_PATIENCE)
        part = subproblem(self.stack, self._kernels, state.current, kkt, chosen, allows_float32)
        return PartialSets(
            part.problems,
            part.variables,
            state.current.point,
            part.qp,
            part.start,
            patience_cost=min(patience_costs),
            curvatures=part.curvatures,
        )

    def update(self, sets: WorkingSets, step: Step) -> Point:
        base = sets.base
        beta = sets.moved(self.stack, step.moves)
        dtype = self._precision.dtype
        has_fallen = _MOST_FALL * self._squared_terms(beta) < self._squared_terms(base.beta)
        if dtype == np.float64 and has_fallen.any():
            return self._evaluated(beta)
        return kernel_point(beta, base.values + self._kernels.times(beta - base.beta, dtype))

    def _squared_terms(self, beta: Floats) -> Floats:
        return dot(beta * beta, self._kernels.diagonal)

    def confirm(self, found: Certificate, tol: float) -> Certificate:
        return self._precision.confirm(found, tol)

    def errors(self, point: Point) -> Floats:
        return self._kernels.errors(point.beta)

    def coefficients(self, point: Point) -> tuple[Floats, Floats]:
        return self._kernels.coefficients(point.beta)
