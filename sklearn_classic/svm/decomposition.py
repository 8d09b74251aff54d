"""The kernel solver: the dual, optimised on one working set of variables at a time.

Each step solves a small QP through cvxopt, and then updates the values Kβ from the kernel columns
of the variables that moved. Those columns are float32 where that is enough to steer by. The gap
of a model that is kept is always confirmed in float64.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.arrays import Floats, Indices, Mask
from ..core.threads import ThreadMap, block_threads
from .gram import Gram, Panel
from .problem import DualProblem, DualSolution, best_intercept, certify
from .selection import CLOSE, USUAL_SIZE, Pace, Selector, Standing
from .working_set import WorkingSet, best_step, require_definite

# A problem on this many rows is a single working set, and is solved to about this gap.
_SMALL, _EXACT = 500, 1e-14
# A fit of more variables than this starts on this share of them. Where kernel columns are cached,
# none is computed twice anyway, and the sample would only add to them.
_MANY, _SAMPLED = 8192, 0.2
# The gap that float32 columns leave, for each unit that the typical variable has moved.
_FLOAT32_GAP = 3e-6
# A row goes unconfirmed only if its float32 value is this many times the worst error from the
# margin, and at least this far.
_SAFETY, _LEAST_BAND = 20, 1e-2


def solve_by_decomposition(
    gram: Gram,
    problem: DualProblem,
    *,
    tol: float,
    max_iter: int | None = None,
    cache_bytes: int = 0,
    start: Floats | None = None,
    progress: Callable[[float], None] | None = None,
) -> DualSolution:
    """Solve `problem` to a relative gap of `tol`, from a feasible `start` or from 0.

    `max_iter` counts working sets. `progress` is given an estimate of the gap after each one.
    """
    # A shift of q only moves the intercept, and would cost the digits of far targets.
    shift = best_intercept(problem, np.zeros(len(problem)))
    problem = replace(problem, linear=problem.linear + shift)
    with block_threads() as threads, np.errstate(all="ignore"):
        run = _Run(gram, problem, threads, cache_bytes, max_iter, progress)
        if start is not None:
            run.start_from(start)
        elif len(problem) > _MANY and not gram.is_costly:
            run.scout()
        run.solve(tol)
        proof = certify(problem, run.beta, run.values)
    reason = "tol" if proof.gap <= tol else "max_iter" if run.is_spent else "stalled"
    square = max(float(run.beta @ run.values), 0.0)
    n_iter = max(run.n_iter, 1)
    return DualSolution(run.beta, proof.intercept + shift, square, proof.gap, n_iter, reason)


class _Run:
    """A feasible `beta`, its `values` Kβ and its `dual` objective, and the steps that raise it."""

    def __init__(
        self,
        gram: Gram,
        problem: DualProblem,
        threads: ThreadMap,
        cache_bytes: int,
        max_iter: int | None,
        progress: Callable[[float], None] | None,
    ) -> None:
        self._gram, self._problem, self._threads = gram, problem, threads
        self._cache_bytes, self._max_iter, self._progress = cache_bytes, max_iter, progress
        n = len(problem)
        self._all = np.arange(n)
        self._is_small = len(np.unique(problem.rows)) <= _SMALL
        self._selector = Selector(n, n if self._is_small else USUAL_SIZE)
        self._dtype: Any = np.float32 if gram.allows_float32 and not self._is_small else np.float64
        self._confirmed_beta: Floats = np.zeros(n)
        self._band = _LEAST_BAND
        self.beta: Floats = np.zeros(n)
        self.values: Floats = np.zeros(n)
        self.dual, self.n_iter = 0.0, 0

    @property
    def is_spent(self) -> bool:
        return self._max_iter is not None and self.n_iter >= self._max_iter

    def start_from(self, beta: Floats) -> None:
        self.beta = beta.copy()
        self.values = self._product(self._all, beta, self._dtype)

    def scout(self) -> None:
        """Make the long first climb on short columns: a sample, then the rows that it points to."""
        sample = np.random.default_rng(0).random(len(self.beta)) < _SAMPLED
        if not self._shrink(self._all, sample, 0.3):
            return
        violations, used = self._standing(self._all).violations, self.beta != 0
        share = 1.3 * np.mean((violations > 0) | used)
        if 0 < share < 0.8:
            self._shrink(self._all, used | (violations >= np.quantile(violations, 1 - share)), 0.02)

    def solve(self, tol: float) -> None:
        """Descend and confirm in turn, for as long as that helps."""
        goal, last_gap = min(tol, _EXACT) if self._is_small else tol, np.inf
        while True:
            self.dual = -float(self.beta @ (self.values / 2 + self._problem.linear))
            self._descend(self._all, 0.9 * goal)
            # A table marks one of a search's fits, which are scored and then thrown away.
            is_fine = self._gram.table is not None and 0 < self._resolution() < goal / 3
            if is_fine and self._standing(self._all).gap <= 0.9 * goal:
                return
            too_coarse = self._resolution() > CLOSE
            self._confirm()
            gap = certify(self._problem, self.beta, self.values).gap
            if gap <= goal or self.is_spent:
                return
            if too_coarse or not gap < last_gap / 2:
                if self._dtype == np.float64:
                    return
                self._dtype, gap = np.float64, np.inf
                self._confirm()
            last_gap = gap

    def _descend(self, active: Indices, goal: float) -> bool:
        """Optimise the `active` variables, keeping their values up to date. False on a stall."""
        panel: Panel | None = None
        pace, may_shrink = Pace(self._selector, len(active)), False
        while True:
            now = self._standing(active)
            if now.gap <= max(goal, self._resolution()):
                return True
            if self.is_spent or pace.has_stalled(now.gap, self.dual):
                return False
            violations = now.violations
            unsettled = violations >= -violations.max() / 2
            if may_shrink and unsettled.mean() < 0.5 and len(active) > 8 * self._selector.size:
                # Only one panel, and so one cache, is alive at a time.
                panel, before = None, self.n_iter
                if not self._shrink(active, unsettled, max(0.8 * goal, now.gap / 10)):
                    return False
                may_shrink = self.n_iter > before
                continue
            if panel is None:
                rows = self._problem.rows[active]
                panel = self._gram.panel(rows, self._dtype, self._threads, self._cache_bytes)
            self._step(active, now, panel)
            may_shrink = panel.worth_narrowing

    def _shrink(self, active: Indices, unsettled: Mask, goal: float) -> bool:
        """Descend on the unsettled variables alone, then bring the others' values up to date."""
        before = self.beta.copy()
        reached = self._descend(active[unsettled], goal)
        settled = active[~unsettled]
        self.values[settled] += self._product(settled, self.beta - before, self._dtype)
        return reached

    def _step(self, active: Indices, now: Standing, panel: Panel) -> None:
        places = self._selector.choose(active, now)
        chosen, problem = active[places], self._problem
        rows, before = problem.rows[chosen], self.beta[chosen]
        K = self._gram.block(rows)
        ridge = 4 * np.finfo(np.float64).eps * float(np.trace(K))
        if not self._gram.kernel.is_surely_definite:
            ridge += require_definite(K, self._gram.kernel)
        qp = WorkingSet(
            K, now.residuals[places], -now.room_down[places], now.room_up[places], ridge
        )
        step = best_step(qp, close=now.gap < CLOSE, exact=len(chosen) == len(self.beta))

        lower, upper = problem.lower[chosen], problem.upper[chosen]
        inside = (before + step).clip(lower, upper)
        self.beta[chosen] = np.select([step == qp.lower, step == qp.upper], [lower, upper], inside)
        step = self.beta[chosen] - before
        if step.any():
            self.values[active] += panel.times(rows[step != 0], step[step != 0])
        self.dual -= qp.objective(step)
        self.n_iter += 1
        if self._progress is not None:
            self._progress(now.gap)

    def _standing(self, active: Indices) -> Standing:
        return Standing.of(self._problem, self.beta, self.values, active, self.dual)

    def _product(self, targets: Indices, weights: Floats, dtype: Any) -> Floats:
        """(K @ weights)[targets]."""
        used, rows = np.flatnonzero(weights), self._problem.rows
        if not len(used) or not len(targets):
            return np.zeros(len(targets))
        panel = self._gram.panel(rows[targets], dtype, self._threads)
        return panel.times(rows[used], weights[used])

    def _resolution(self) -> float:
        """The least gap that the values can show before they are confirmed again."""
        moves = np.abs(self.beta - self._confirmed_beta)
        if self._dtype == np.float64 or not moves.any():
            return 0.0
        return _FLOAT32_GAP * float(moves @ moves / moves.sum())

    def _confirm(self) -> None:
        """Compute afresh, in float64, each value that the gap can depend on.

        A variable at 0 whose row is well outside the margin adds exactly nothing to either side.
        """
        self._confirmed_beta = self.beta.copy()
        if self._dtype == np.float64:
            self.values = self._product(self._all, self.beta, np.float64)
            return
        pending = np.ones(len(self.beta), dtype=bool)
        while True:
            near = self._standing(self._all).violations >= -self._band
            unsure = np.flatnonzero(pending & (near | (self.beta != 0)))
            if not len(unsure):
                return
            values = self._product(unsure, self.beta, np.float64)
            self._band = max(self._band, _SAFETY * np.abs(values - self.values[unsure]).max())
            self.values[unsure], pending[unsure] = values, False
