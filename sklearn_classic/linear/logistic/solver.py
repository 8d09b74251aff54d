"""Logistic regression: minimise mean log-loss + k‖w‖², or show that there is no minimum.

There is none where unpenalised columns separate the classes. `maximum_likelihood` then stops at the
proof. `solve` goes on, and gives those columns a weak ridge.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from ...core.arrays import Floats, Indices, Mask
from ...core.design import Design
from ..factorization.ridge import on_slopes
from ..newton.penalty import Penalty
from .losses import Loss, loss_for
from .methods import minimise
from .objective import Objective
from .records import Settings, Solution
from .separation import Separation, shown_by_newton
from .single_columns import by_single_columns
from .starts import PATH_NODES, extrapolated

# The k, on standardised columns, that stands in for 0 when the classes are separated.
SEPARATION_RIDGE = 1e-8


def maximum_likelihood(
    design: Design,
    codes: Indices,
    loss: Loss,
    settings: Settings,
    start: Floats | None = None,
    offset: Floats | None = None,
) -> Solution | Separation:
    """The optimum with no penalty, or else the separation that leaves none."""
    objective = _objective(design, codes, loss, settings, offset)

    # 1. Look for separation before the slow work.
    if settings.finds_separation:
        separation = by_single_columns(objective)
    else:
        separation = _find_separation(objective, settings)
    if separation:
        return separation

    # 2. Minimise.
    solution = minimise(objective, settings, start)

    # 3. Diagnose.
    return shown_by_newton(solution.objective, solution.result) or solution


def solve(
    design: Design,
    codes: Indices,
    loss: Loss,
    settings: Settings,
    start: Floats | None = None,
    offset: Floats | None = None,
    information: Floats | None = None,
) -> Solution:
    """Minimise the objective, from the design coefficients `start` and their `information`.

    If a few rows are very far from the rest, the solution's design has a scaling of its own.
    """
    objective = _objective(design, codes, loss, settings, offset)

    # 1. Look for separation first, unless the method will meet it on its way.
    if not settings.finds_separation and (separation := _find_separation(objective, settings)):
        return replace(_with_weak_ridge(objective, settings, start), separation=separation)

    # 2. Minimise.
    solution = minimise(objective, settings, start, information)
    if not settings.finds_separation:
        return solution

    # 3. Diagnose.
    found, result = solution.objective, solution.result
    separation = by_single_columns(objective) or shown_by_newton(found, result)
    if separation is None:
        return solution

    # 4. Retry with a weak ridge, on the scaling that step 2 has freed of far rows.
    return _with_weak_ridge(found, settings, result.theta).standing_in(separation)


def solve_path(
    design: Design, codes: Indices, loss: Loss, path: Iterable[Settings]
) -> Iterator[Solution]:
    """The solution for each of `path`, in order of falling k > 0, started from those before it."""
    optima: dict[float, Floats] = {}
    information = None
    for settings in path:
        log_k = math.log(settings.k)
        start = extrapolated(optima, log_k) if optima else None
        solution = solve(design, codes, loss, settings, start, information=information)
        yield solution
        found, theta = solution.objective.design, solution.result.theta
        if found is design:
            information = solution.information
        else:
            # Far rows have given this solution a scaling of its own.
            theta = design.scaling.from_caller(*found.scaling.to_caller(theta))
        optima[log_k] = theta
        optima = dict(list(optima.items())[-PATH_NODES:])


def _objective(
    design: Design, codes: Indices, loss: Loss, settings: Settings, offset: Floats | None
) -> Objective:
    penalty = Penalty.of(design.scaling, settings.k, settings.l1_ratio, settings.options)
    return Objective(design, codes, loss, penalty, offset=offset)


def _find_separation(objective: Objective, settings: Settings) -> Separation | None:
    """How the unpenalised columns separate the classes, for a method that cannot tell."""
    first = int(objective.design.scaling.intercept)
    is_free = objective.penalty.is_free[first:]
    # Firth's objective always has a minimum.
    if settings.firth or not is_free.any():
        return None
    if separation := by_single_columns(objective):
        return separation
    separation = _by_plain_fit(objective, is_free)
    if separation and settings.options.positive:
        # A column that is held at its bound cannot separate.
        theta = _with_weak_ridge(objective, settings, None).result.theta
        return _by_plain_fit(objective, is_free & theta[first:].any(axis=1))
    return separation


def _by_plain_fit(objective: Objective, chosen: Mask) -> Separation | None:
    """How some columns separate the classes, by Newton's method on them alone."""
    if not chosen.any():
        return None
    columns = np.flatnonzero(chosen)
    design = objective.design if chosen.all() else objective.design.on_columns(columns)
    loss = loss_for(len(objective.loss.contrast))
    plain = Settings(0.0)
    solution = minimise(_objective(design, objective.codes, loss, plain, objective.offset), plain)
    separation = shown_by_newton(solution.objective, solution.result)
    return separation.among(chosen) if separation else None


def _with_weak_ridge(objective: Objective, settings: Settings, start: Floats | None) -> Solution:
    """The optimum with a weak ridge on the unpenalised columns."""
    penalty = objective.penalty
    l2 = penalty.l2 + on_slopes(objective.design.scaling, SEPARATION_RIDGE) * penalty.is_free
    ridged = replace(objective, penalty=replace(penalty, l2=l2), factor=None)
    return minimise(ridged, replace(settings, k=settings.k or SEPARATION_RIDGE), start)
