"""Logistic regression under an L1 penalty or a bound at 0, by proximal Newton steps.

A far row sets its column's mean and spread, and the steps then creep, or stop short of the optimum.
So the steps come in rounds, and after each the columns are standardised anew if such rows show.
"""

from dataclasses import replace

import numpy as np

from ...core.arrays import Floats
from ..elastic_net.problems import MeanLoss
from ..elastic_net.solver import ProximalNewton
from ..newton.loop import History, Result
from .far_rows import distances_among, far_distances, weighted_by_curvature
from .inexact import is_hessian_cheap
from .objective import Objective
from .records import Settings, Solution

# The steps of a round. Most fits need only one round.
_ROUND = 25
# A far row that is classified correctly has less than this share of the mean loss.
_SMALL_LOSS = 0.1


def by_proximal_newton(objective: Objective, settings: Settings, start: Floats | None) -> Solution:
    """With more than two classes, the loss must have an output for each."""
    given = MeanLoss(
        objective.design,
        objective.codes,
        objective.loss,
        objective.penalty,
        offset=objective.offset,
    )
    problem, theta = given, _feasible_start(given, start)
    method = _method(problem, has_far_rows=False)
    history = History(settings.on_step)
    while True:
        # 1. Take a round of steps.
        limit = min(len(history.values) + _ROUND, settings.max_iter)
        result = method.minimise(theta, settings.tol, limit, history)
        theta = result.theta
        has_ended = result.reason != "max_iter"
        if len(history.values) >= settings.max_iter or (has_ended and method.has_far_rows):
            break

        # 2. Look for far rows, even at an end: they can hide the way down.
        distances = _far_distances(problem, result)
        if distances is None:
            if has_ended:
                break
            continue

        # 3. Standardise anew, with each row weighted by its curvature.
        scaling = weighted_by_curvature(problem, theta, distances).scaling
        theta = scaling.from_caller(*problem.design.scaling.to_caller(theta))
        problem = problem.rescaled(scaling)
        method = _method(problem, has_far_rows=True)

    if result.reason == "max_iter" and _has_free_columns(problem):
        # Until unpenalised columns are at their optimum, the only sure bound on the dual is 0.
        result = replace(result, duality_gap=1.0)
    if problem.n_outputs > 1:
        result = _centred(problem, result, settings.options.positive)
    return Solution(problem, result)


def _far_distances(problem: MeanLoss, result: Result) -> Floats | None:
    """A far row in which two classes tie never saturates, so a slow fit suspects more rows."""
    if result.reason == "tol":
        return far_distances(problem, result.point)
    losses = problem.by_row(result.theta, "losses")
    return distances_among(problem.design, losses < _SMALL_LOSS * result.point.mean_loss)


def _feasible_start(problem: MeanLoss, start: Floats | None) -> Floats:
    """`start` within the bounds, unless the model with no columns is better."""
    null, null_value = problem.null_model()
    if start is None:
        return null
    start = np.where(problem.penalty.positive[:, None], np.maximum(start, 0), start)
    return start if problem.at(start).value < null_value else null


def _has_free_columns(problem: MeanLoss) -> bool:
    return bool(problem.penalty.is_free[int(problem.design.scaling.intercept) :].any())


def _method(problem: MeanLoss, has_far_rows: bool) -> ProximalNewton:
    # The gap of unpenalised columns, or with far rows, rests on the decrement of the true Hessian.
    needs_hessian = has_far_rows or _has_free_columns(problem)
    reuses_hessian = not (needs_hessian or is_hessian_cheap(problem, is_warm=False))
    return ProximalNewton(problem, reuses_hessian=reuses_hessian, has_far_rows=has_far_rows)


def _centred(problem: MeanLoss, result: Result, positive: bool) -> Result:
    """Give each unpenalised term a sum of 0 over the classes, or under a bound a least value of 0.

    One number added to such a term of every class changes nothing.
    """
    theta, is_free, scaling = result.theta.copy(), problem.penalty.is_free, problem.design.scaling
    centre = np.min if positive else np.mean
    theta[is_free] -= centre(theta[is_free], axis=1)[:, None]
    if scaling.intercept:
        theta[0] -= np.mean(scaling.to_caller(theta)[1])
    return replace(result, theta=theta)
