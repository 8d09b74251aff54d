"""The linear SVM by interior-point steps that cost O(n·d²), however large C is.

The dual keeps the model as a variable (Woodsend and Gondzio's separable form). With Z the design
matrix, θ the intercept and slopes on its columns, and Λ = diag(0, 1 / scale²):

    minimise ½θᵀΛθ + qᵀβ   subject to   Zᵀβ = Λθ,  lower ≤ β ≤ upper

The multipliers of the equalities are θ again, and the units of X are left in Λ alone.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ..core.arrays import Floats, Mask
from ..core.blocks import Block
from ..core.design import Design
from ..core.threads import single_threaded_blas
from .problem import DualProblem, DualSolution, best_intercept, certify_pair, total_loss
from .qp import Iterate, Solve, solve_qp

# Relative gaps: where polishing is first tried, where it has succeeded, and where steps are noise.
_CLOSE, _EXACT, _EXHAUSTED = 1e-7, 1e-13, 1e-17
# Added to the unit diagonal of each Newton system, so that dependent columns leave it definite.
_JITTER = 1e-15


def solve_low_rank(
    design: Design,
    problem: DualProblem,
    *,
    tol: float,
    max_iter: int = 200,
    progress: Callable[[float], None] | None = None,
) -> DualSolution:
    """Solve `problem` under the linear kernel, to the limit of the arithmetic.

    `design` must have an intercept and centred columns. `tol` only decides the `stop_reason`.
    `progress` is given an estimate of the relative gap before each step.
    """
    with single_threaded_blas(), np.errstate(all="ignore"):
        # A shift of q only moves the intercept, and would cost the digits of far targets.
        shift = best_intercept(problem, np.zeros(len(problem)))
        system = _System(design, replace(problem, linear=problem.linear + shift))
        search = _Search(system, tol, progress)
        if search.best.gap > 0:
            search.run(max_iter)
    best, n_iter = search.best, max(search.n_iter, 1)
    reason = "tol" if best.gap <= tol else "max_iter" if n_iter >= max_iter else "stalled"
    return replace(best, intercept=best.intercept + shift, n_iter=n_iter, stop_reason=reason)


class _System:
    """The operators of the separable form in x = (β / width of its box, θ)."""

    def __init__(self, design: Design, problem: DualProblem) -> None:
        self.design, self.problem = design, problem
        self.widths = problem.upper - problem.lower
        self.penalty = np.concatenate([[0], design.scaling.scale**-2.0])
        self.m = len(problem)

    def by_row(self, values: Floats) -> Floats:
        return self.problem.by_row(values, self.design.n_rows)

    def products(self, theta: Floats, beta: Floats) -> tuple[Floats, Floats]:
        """Zθ at the row of each variable, and Zᵀβ, in one pass."""
        values, sums = self.design.reduce(partial(_products, theta=theta), self.by_row(beta))
        return np.concatenate(values)[self.problem.rows], sums

    def newton(self, mobility: Floats) -> Callable[[Floats, Floats], tuple[Floats, Floats]]:
        """Solve Λ·dθ − Zᵀdβ = excess, with dβ = push − mobility·Z·dθ, for (dβ, dθ)."""
        solver = None

        def solve(push: Floats, excess: Floats) -> tuple[Floats, Floats]:
            nonlocal solver
            if solver is None:
                gram, sums = self.design.reduce(_normal, self.by_row(mobility), self.by_row(push))
                solver = _definite_solver(gram + np.diag(self.penalty))
            else:
                sums = self.design.tdot(self.by_row(push))
            step = solver(sums + excess)
            return push - mobility * self.design.dot(step)[self.problem.rows], step

        return solve

    def hessian(self, x: Floats) -> Floats:
        self._beta = self.widths * x[: self.m]
        return np.concatenate([np.zeros(self.m), self.penalty * x[self.m :]])

    def constraints_transposed(self, y: Floats) -> Floats:
        # cvxopt asks for Px, Aᵀy and Ax in this order, so one pass serves the last two.
        self.values, self.sums = self.products(y, self._beta)
        return np.concatenate([self.widths * self.values, -self.penalty * y])

    def constraints(self, x: Floats) -> Floats:
        return self.sums - self.penalty * x[self.m :]

    def factor(self, barrier: Floats) -> Solve:
        reach = self.widths / barrier
        newton = self.newton(self.widths * reach)

        def solve(x: Floats, y: Floats) -> tuple[Floats, Floats]:
            # θ and the multipliers start equal, and so take equal steps.
            beta_step, step = newton(reach * x[: self.m], -y)
            return np.concatenate([beta_step / self.widths, step]), step

        return solve

    def certified(self, theta: Floats, beta: Floats) -> DualSolution:
        """Make `beta` feasible, and find the true gap of the pair."""
        problem, scaling = self.problem, self.design.scaling
        beta = _balanced(np.clip(beta, problem.lower, problem.upper))
        theta = np.concatenate([[0], theta[1:]])
        values, sums = self.products(theta, beta)
        coef, offset = scaling.to_caller(theta)
        square, dual_coef = float(coef @ coef), sums[1:] * scaling.scale
        proof = certify_pair(problem, beta, values, square, float(dual_coef @ dual_coef))
        gap = proof.gap if np.isfinite(proof.primal - proof.dual) else np.inf
        return DualSolution(beta, proof.intercept + float(offset), square, gap, 0, "", coef)


def _products(block: Block, beta: Floats, theta: Floats) -> tuple[list[Floats], Floats]:
    return [block.dot(theta)], block.tdot(beta)


def _normal(block: Block, mobility: Floats, push: Floats) -> tuple[Floats, Floats]:
    return block.gram(mobility), block.tdot(push)


def _definite_solver(matrix: Floats) -> Callable[[Floats], Floats]:
    roots = np.sqrt(np.where(np.diag(matrix) > 0, np.diag(matrix), 1))
    unit = matrix / np.outer(roots, roots)
    for jitter in _JITTER * 100.0 ** np.arange(8):
        try:
            factor = cho_factor(unit + jitter * np.eye(len(unit)), check_finite=False)
        except np.linalg.LinAlgError:
            continue
        return lambda right: cho_solve(factor, right / roots, check_finite=False) / roots
    return np.zeros_like


def _balanced(beta: Floats) -> Floats:
    """Shrink the heavier sign until Σβ = 0, unless that already holds but for rounding."""
    up, down = beta[beta > 0].sum(), -beta[beta < 0].sum()
    if abs(up - down) <= 1e-14 * up:
        return beta
    return beta * np.where(beta > 0, min(1, down / up), min(1, up / down))


@dataclass
class _Search:
    """Follows cvxopt's iterates, polishes the close ones, and keeps the best answer."""

    system: _System
    tol: float
    progress: Callable[[float], None] | None
    n_iter: int = 0

    def __post_init__(self) -> None:
        system = self.system
        self.best = system.certified(np.zeros(system.design.width), np.zeros(system.m))
        self._rough = self.best

    def run(self, max_iter: int) -> None:
        system, problem = self.system, self.system.problem
        lower, theta = problem.lower / system.widths, np.zeros(system.design.width)
        slacks = np.full((2, system.m), 0.5)
        pull = system.widths @ np.abs(problem.linear) / system.m
        self._last = Iterate(np.concatenate([lower + 0.5, theta]), theta, slacks, slacks * 4 * pull)
        linear = np.concatenate([system.widths * problem.linear, theta])
        end = solve_qp(
            system,
            linear,
            lower,
            lower + 1,
            theta,
            start=self._last,
            max_iter=max_iter,
            reltol=1e-300,
            watch=self._watch,
        )
        self.n_iter = end.n_iter
        if self.best.gap > _EXACT:
            self._keep_rough(end)
        if self.best.gap > max(self._rough.gap, min(self.tol, _CLOSE)):
            self.best = self._rough

    def _watch(self, point: Iterate) -> bool:
        system, problem = self.system, self.system.problem
        primal = system.penalty @ point.y**2 / 2
        primal += total_loss(problem, system.values + problem.linear)
        gap = float(np.vdot(point.slacks, point.pulls) / primal)
        if self.progress is not None:
            self.progress(min(gap, 1))
        if gap < _CLOSE:
            polished = self._polished(point, self._free(point))
            self.best = min(self.best, polished, key=lambda solution: solution.gap)
            if self.best.gap > _EXACT:
                self._keep_rough(point)
        self._last = replace(point, pulls=point.pulls.copy())
        return self.best.gap <= _EXACT or not gap > _EXHAUSTED

    def _keep_rough(self, point: Iterate) -> None:
        rough = self.system.certified(point.y, self.system.widths * point.x[: self.system.m])
        self._rough = min(self._rough, rough, key=lambda solution: solution.gap)

    def _free(self, point: Iterate) -> Mask:
        """Tapia's indicator, which has no units: a free variable's pulls fall, not its slacks."""
        slacks, pulls = point.slacks / self._last.slacks, point.pulls / self._last.pulls
        return slacks**3 > pulls

    def _polished(self, point: Iterate, loose: Mask) -> DualSolution:
        """Put the other variables on their bounds, and the free ones' rows on the margin."""
        system, problem = self.system, self.system.problem
        free = loose.all(axis=0)
        at_upper = np.where(loose.any(axis=0), loose[0], point.slacks[1] < point.slacks[0])
        bounds = np.where(at_upper, problem.upper, problem.lower)
        beta, theta = np.where(free, system.widths * point.x[: system.m], bounds), point.y
        mobility = free * system.widths**2 / (point.pulls / point.slacks).sum(axis=0)
        newton = system.newton(mobility)
        for _ in range(3):
            values, sums = system.products(theta, beta)
            push = -mobility * (values + problem.linear)
            beta_step, step = newton(push, sums - system.penalty * theta)
            beta, theta = beta + beta_step, theta + step
        return system.certified(theta, beta)
