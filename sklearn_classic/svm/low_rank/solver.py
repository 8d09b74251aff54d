"""The linear SVM, to the limit of the arithmetic, in a few passes over the rows."""

import sys
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...core.arrays import Floats
from ...core.design import Design
from ...core.threads import single_threaded_blas
from ..problem import DualProblem, DualSolution, best_intercept, certify_pair, total_loss
from .interior import solve_interior
from .sampling import PartSampler
from .separable import EXACT, SOUND, Estimate, SeparableDual

# The gaps at which the first rounds stop: they only have to find the rows near the margin.
_ROUGH_GAPS = (1e-1, 1e-2, 1e-3)


def solve_low_rank(
    design: Design,
    problem: DualProblem,
    *,
    tol: float,
    max_iter: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> DualSolution:
    """Solve `problem` under the linear kernel. `tol` only decides the `stop_reason`.

    `design` must have an intercept and centred columns. `max_iter` counts interior-point steps.
    Before each of them, `progress` is given the gap of the rows that are being worked on.
    """
    max_iter = max_iter or sys.maxsize
    with single_threaded_blas(), np.errstate(all="ignore"):
        # A shift of q only moves the intercept, and spares the digits of targets far from 0.
        shift = best_intercept(problem, np.zeros(len(problem)))
        problem = replace(problem, linear=problem.linear + shift)
        if total_loss(problem, problem.linear) == 0:
            beta, coef = np.zeros(len(problem)), np.zeros(design.n_columns)
            return DualSolution(beta, shift, 0.0, 0.0, 1, "tol", coef)
        penalty = np.concatenate([[0], design.scaling.scale**-2.0])
        whole = SeparableDual(
            problem, design.reduce, design.n_rows, penalty, np.zeros(design.width)
        )
        answer, n_iter = _solve_in_rounds(design, whole, max_iter, progress or (lambda gap: None))
        found = _certified(design, whole, answer)
    reason = "tol" if found.gap <= tol else "max_iter" if n_iter >= max_iter else "stalled"
    return replace(found, intercept=found.intercept + shift, n_iter=n_iter, stop_reason=reason)


def _solve_in_rounds(
    design: Design, whole: SeparableDual, max_iter: int, progress: Callable[[float], None]
) -> tuple[Estimate, int]:
    """Solve parts until one settles the whole problem or, if they grow too large, the whole."""
    sampler, rough_gaps = PartSampler(design, whole), iter(_ROUGH_GAPS)
    origin, n_iter, answer = sampler.theta, 0, None
    while sampler.pays:
        part, rough = sampler.draw(), next(rough_gaps, None)
        found, steps = solve_interior(part.dual, sampler.theta, rough, max_iter - n_iter, progress)
        n_iter += steps
        answer, last = whole.estimate(found.theta, part.whole_beta(found.beta)), answer
        if answer.error <= np.clip(10 * found.error, EXACT, SOUND):
            return answer, n_iter
        if n_iter >= max_iter:
            return _better_model(whole, answer, last), n_iter
        if not np.isfinite(answer.error):
            break
        sampler.focus(answer, missed=rough is None)
    found, steps = solve_interior(whole, origin, None, max_iter - n_iter, progress)
    return found if found.error <= SOUND else _better_model(whole, found, answer), n_iter + steps


def _better_model(whole: SeparableDual, answer: Estimate, last: Estimate | None) -> Estimate:
    """A run that is cut short may not yet be as good as the round before it."""
    if last is None:
        return answer
    return min(answer, last, key=lambda found: whole.primal(found.theta, found.residuals))


def _certified(design: Design, whole: SeparableDual, answer: Estimate) -> DualSolution:
    """The model in the caller's units, with feasible multipliers and the true gap between them."""
    problem, scaling = whole.problem, design.scaling
    beta = _balanced(problem, answer.beta)
    if beta is not answer.beta:
        answer = whole.estimate(answer.theta, beta)
    values = answer.residuals - problem.linear
    dual_coef = (answer.excess + whole.penalty * answer.theta)[1:] * scaling.scale
    candidates = []
    # Under a huge C, a row that rounding leaves inside the margin costs more than a longer w does.
    for stretch in (1, 1 + 1e-13, 1 + 1e-11):
        coef, offset = scaling.to_caller(stretch * answer.theta)
        square = float(coef @ coef)
        proof = certify_pair(problem, beta, stretch * values, square, float(dual_coef @ dual_coef))
        gap = proof.gap if np.isfinite(proof.primal - proof.dual) else np.inf
        candidates.append(
            DualSolution(beta, proof.intercept + float(offset), square, gap, 0, "", coef)
        )
        if gap < 1e-12:
            break
    return min(candidates, key=lambda solution: solution.gap)


def _balanced(problem: DualProblem, beta: Floats) -> Floats:
    """Make Σβ = 0 by the free entries if they suffice, or else by those of the heavier sign."""
    surplus = beta.sum()
    if abs(surplus) <= EXACT * np.abs(beta).sum():
        return beta
    room = np.minimum(beta - problem.lower, problem.upper - beta)
    givers = room if room.sum() > abs(surplus) else np.maximum(beta * np.sign(surplus), 0)
    return beta - givers * np.clip(surplus / givers.sum(), -1, 1)
