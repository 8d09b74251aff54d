"""Solving the separable dual: cvxopt's interior-point steps, and a polish that makes them exact."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...core.arrays import Floats
from ..qp import Iterate, Solve, solve_qp
from .separable import EXACT, SOUND, Estimate, SeparableDual

# Relative gaps: where polishing is first tried, and where further steps are only noise.
_CLOSE, _EXHAUSTED = 1e-6, 1e-16
# How much stiffer than the model the polish holds rows to the margin. Each of its steps divides
# their residuals by about this much, and the rest of float64's digits are left to the penalty.
_STIFFNESS = 1e8
_POLISH_STEPS = 8
# A run that needs more interior-point steps than this has stalled.
_MOST_STEPS = 200


def solve_interior(
    dual: SeparableDual,
    theta: Floats,
    rough: float | None,
    max_iter: int,
    progress: Callable[[float], None],
) -> tuple[Estimate, int]:
    """Start from `theta`, and return the answer with the number of steps taken.

    Stop at the relative gap `rough` or, if that is None, at the limit of the arithmetic.
    """
    problem, zeros = dual.problem, np.zeros_like(theta)
    lower = problem.lower / dual.widths
    slopes = dual.widths * (dual.values(theta) + problem.linear)
    # The middle of each box, with pulls that meet the residuals; weaker ones around a known model.
    pull = (np.abs(slopes).mean() or dual.widths.mean()) * (0.2 if theta.any() else 2)
    pulls = pull + np.maximum([slopes, -slopes], 0)
    start = Iterate(np.concatenate([lower + 0.5, theta]), theta, np.full_like(pulls, 0.5), pulls)
    run = _Run(dual, start, rough, progress)
    end = solve_qp(
        run,
        np.concatenate([dual.widths * problem.linear, zeros]),
        lower,
        lower + 1,
        -dual.held,
        start=start,
        max_iter=min(max_iter, _MOST_STEPS),
        reltol=_EXHAUSTED**2,
        watch=run.watch,
    )
    if run.polished and run.polished.error <= SOUND:
        return run.polished, end.n_iter
    return _best(run.polished, dual.estimate(end.y, run.beta(end.x))), end.n_iter


class _Run:
    """P and A for x = (β / the width of its box, θ), and the watch over cvxopt's iterates."""

    def __init__(
        self,
        dual: SeparableDual,
        start: Iterate,
        rough: float | None,
        progress: Callable[[float], None],
    ) -> None:
        self._dual, self._previous, self._rough, self._progress = dual, start, rough, progress
        self._m = len(dual.problem)
        self.polished: Estimate | None = None

    def beta(self, x: Floats) -> Floats:
        return self._dual.widths * x[: self._m]

    def hessian(self, x: Floats) -> Floats:
        self._beta = self.beta(x)
        return np.concatenate([np.zeros(self._m), self._dual.penalty * x[self._m :]])

    def constraints_transposed(self, y: Floats) -> Floats:
        # cvxopt asks for Px, Aᵀy and Ax in this order, so one pass serves the last two.
        self._values, self._sums = self._dual.products(y, self._beta)
        return np.concatenate([self._dual.widths * self._values, -self._dual.penalty * y])

    def constraints(self, x: Floats) -> Floats:
        return self._sums - self._dual.penalty * x[self._m :]

    def factor(self, barrier: Floats) -> Solve:
        widths = self._dual.widths
        reach = widths / barrier
        newton = self._dual.newton(widths * reach)

        def solve(x: Floats, y: Floats) -> tuple[Floats, Floats]:
            # θ and the multipliers start equal, and so take equal steps.
            beta_step, step = newton(reach * x[: self._m], -y)
            return np.concatenate([beta_step / widths, step]), step

        return solve

    def watch(self, point: Iterate) -> bool:
        dual = self._dual
        primal = dual.primal(point.y, self._values + dual.problem.linear)
        gap = float(np.vdot(point.slacks, point.pulls) / np.abs(primal))
        self._progress(min(1.0, gap))
        if self._rough is not None:
            return not gap > self._rough
        if gap < _CLOSE:
            beta = _snapped(dual, self._beta, point, self._previous)
            self.polished = _best(self.polished, _polish(dual, dual.estimate(point.y, beta)))
            if self.polished.error <= EXACT:
                return True
        self._previous = replace(point, pulls=point.pulls.copy())
        return not gap > _EXHAUSTED


def _best(old: Estimate | None, new: Estimate) -> Estimate:
    return old if old is not None and old.error <= new.error else new


def _snapped(dual: SeparableDual, beta: Floats, point: Iterate, previous: Iterate) -> Floats:
    """Put the variables that are heading for a bound on it."""
    # Tapia's indicator, which has no units: a bound that is not active loses pull, not slack.
    loose = (point.slacks / previous.slacks) ** 3 > point.pulls / previous.pulls
    at_upper = np.where(loose.any(axis=0), loose[0], point.slacks[1] < point.slacks[0])
    bounds = np.where(at_upper, dual.problem.upper, dual.problem.lower)
    return np.where(loose.all(axis=0), beta, bounds)


def _polish(dual: SeparableDual, current: Estimate) -> Estimate:
    """Newton steps that put the rows of the free variables exactly on the margin."""
    problem = dual.problem
    size = np.abs(problem.linear).mean()
    spread = np.std(current.residuals - problem.linear) + 1e-6 * size
    reach = np.minimum(dual.widths, np.abs(current.beta).max())
    free = (current.beta > problem.lower) & (current.beta < problem.upper)
    best = current
    for count in range(_POLISH_STEPS):
        mobility = free * reach * (_STIFFNESS / spread)
        beta_step, step = dual.newton(mobility)(-mobility * current.residuals, current.excess)
        beta = current.beta + beta_step
        beta[np.abs(beta) < 1e-12 * reach] = 0
        current, before = dual.estimate(current.theta + step, beta), best
        best = _best(best, current)
        if before.error <= EXACT or (count > 1 and best is before):
            break
        # A variable leaves its bound if its row has crossed the margin by more than rounding.
        rising = (current.beta < problem.upper) & (current.residuals < -EXACT * size)
        falling = (current.beta > problem.lower) & (current.residuals > EXACT * size)
        free = rising | falling | ((current.beta > problem.lower) & (current.beta < problem.upper))
    return best
