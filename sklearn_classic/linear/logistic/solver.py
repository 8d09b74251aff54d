"""Logistic regression: minimise mean log-loss + k‖w‖², or show that there is no minimum.

There is none where unpenalised columns separate the classes. Every fit takes the same steps:

1. Screen for separation.
2. Minimise, by the method that the settings choose.
3. Diagnose: Newton's method may have stopped at a separation that the screen could not see.
4. Retry, with a weak ridge on the unpenalised columns, if there was no minimum.

`solve` takes all four. `maximum_likelihood` gives the separation in place of the last.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ...core.arrays import Floats, Indices, Mask
from ...core.design import Design
from ..factorization.ridge import on_slopes
from .methods import minimise
from .objective import Objective, rescaled_theta
from .records import Job, Settings, Solution
from .separation import Separation, shown_by_newton
from .single_columns import by_single_columns
from .starts import PATH_NODES, extrapolated

# The k, on standardised columns, that stands in for 0 when the classes are separated.
SEPARATION_RIDGE = 1e-8


@dataclass(frozen=True)
class _NoMinimum:
    """A separation, and any fit that was made to find it, which the retry can use."""

    separation: Separation
    newton_fit: Solution | None = None
    weak_ridge_fit: Solution | None = None


def solve(job: Job) -> Solution:
    """The optimum; or, where there is none, that under a weak ridge, with the separation.

    If a few rows are very far from the rest, the solution's design has a scaling of its own.
    """
    outcome = _attempt(job, will_retry=True)
    if isinstance(outcome, _NoMinimum):
        return replace(_retry(job, outcome), has_weak_ridge=True)
    return outcome


def maximum_likelihood(job: Job) -> Solution | Separation:
    """The optimum with no penalty, or else the separation that leaves none."""
    outcome = _attempt(job, will_retry=False)
    return outcome.separation if isinstance(outcome, _NoMinimum) else outcome


def solve_path(
    design: Design,
    codes: Indices,
    n_classes: int,
    path: Iterable[Settings],
    quick_gram: Callable[[Floats], Floats] | None = None,
) -> Iterator[Solution]:
    """The solution for each of `path`, in order of falling k > 0, started from those before it.

    For two classes, `quick_gram` is a `design.gram` fast enough to give each start its Hessian.
    """
    optima: dict[float, Floats] = {}
    information = None
    for settings in path:
        log_k = math.log(settings.k)
        start = extrapolated(optima, log_k) if optima else None
        job = Job.of(design, codes, n_classes, settings)
        if quick_gram and start is not None and not settings.has_exact_zeros:
            information = quick_gram(job.objective.weights * job.objective.by_row(start, "state"))
        solution = solve(replace(job, start=start, information=information))
        yield solution

        theta = solution.result.theta
        if solution.objective.design is design:
            information = solution.information
        else:
            # Far rows have given this solution a scaling of its own.
            theta = rescaled_theta(theta, solution.objective.design.scaling, design.scaling)
        optima[log_k] = theta
        if len(optima) > PATH_NODES:
            oldest = next(iter(optima))
            del optima[oldest]


def _attempt(job: Job, *, will_retry: bool) -> Solution | _NoMinimum:
    # 1. Screen. Before a retry Newton's method runs even so: where it stops is a good start.
    no_minimum = _screen(job)
    needs_start = will_retry and job.settings.finds_separation
    if no_minimum and not needs_start:
        return no_minimum

    # 2. Minimise.
    solution = minimise(job)

    # 3. Diagnose.
    if no_minimum:
        return replace(no_minimum, newton_fit=solution)
    if separation := shown_by_newton(solution.objective, solution.result):
        return _NoMinimum(separation, newton_fit=solution)
    return solution


def _retry(job: Job, found: _NoMinimum) -> Solution:
    """Step 4: the optimum under a weak ridge, in place of the one that does not exist."""
    if found.newton_fit:
        # Its objective is on a scaling that far rows do not distort. The separation is read again
        # from the ridge's plane, which leans on fewer columns than the one that Newton's found.
        resumed = Job(found.newton_fit.objective, job.settings, found.newton_fit.result.theta)
        return minimise(_with_weak_ridge(resumed)).standing_in(found.separation)
    solution = found.weak_ridge_fit or minimise(_with_weak_ridge(job))
    return replace(solution, separation=found.separation)


def _screen(job: Job) -> _NoMinimum | None:
    """Any separation by a single column, or by several if the job's method would not notice it."""
    objective = job.objective
    is_free = objective.free_columns
    # Firth's objective always has a minimum, as has one with a penalty on every column.
    if job.settings.firth or not is_free.any():
        return None
    if separation := by_single_columns(objective):
        return _NoMinimum(separation)
    if job.settings.finds_separation:
        return None

    separation = _by_plain_fit(objective, is_free)
    weak_ridge_fit = None
    if separation and job.settings.options.positive:
        # A column that is held at its bound cannot separate, so test again without those.
        weak_ridge_fit = minimise(_with_weak_ridge(job))
        slopes = weak_ridge_fit.result.theta[int(objective.design.scaling.intercept) :]
        separation = _by_plain_fit(objective, is_free & slopes.any(axis=1))
    return _NoMinimum(separation, weak_ridge_fit=weak_ridge_fit) if separation else None


def _by_plain_fit(objective: Objective, chosen: Mask) -> Separation | None:
    """How the `chosen` columns separate the classes, by Newton's method on them alone."""
    if not chosen.any():
        return None
    design = objective.design
    if not chosen.all():
        design = design.on_columns(np.flatnonzero(chosen))
    job = Job.of(design, objective.codes, objective.n_classes, Settings(k=0.0), objective.offset)
    solution = minimise(job)
    separation = shown_by_newton(solution.objective, solution.result)
    return separation.among(chosen) if separation else None


def _with_weak_ridge(job: Job) -> Job:
    """The same job, with a weak ridge on its unpenalised columns."""
    penalty = job.objective.penalty
    ridge = on_slopes(job.objective.design.scaling, SEPARATION_RIDGE) * penalty.is_free
    penalty = replace(penalty, l2=penalty.l2 + ridge)
    objective = replace(job.objective, penalty=penalty, factor=None)
    # With a k above 0, Newton's method no longer stops at separation.
    settings = replace(job.settings, k=job.settings.k or SEPARATION_RIDGE)
    return Job(objective, settings, job.start)
