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
from .far_rows import FarRows, far_rows_among, saturated_far_rows, weighted_by_curvature
from .inexact import is_hessian_cheap
from .objective import rescaled_theta
from .records import Job, Solution

# The steps of a round. Most fits need only one round.
_ROUND = 25
# A far row that is classified correctly has less than this share of the mean loss.
_SMALL_LOSS = 0.1


def by_proximal_newton(job: Job) -> Solution:
    """With more than two classes, the loss must have an output for each."""
    settings = job.settings
    problem = MeanLoss(
        design=job.objective.design,
        codes=job.objective.codes,
        loss=job.objective.loss,
        penalty=job.objective.penalty,
        offset=job.objective.offset,
    )
    theta = _feasible_start(problem, job.start)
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
        far = _far_rows(problem, result)
        if far is None:
            if has_ended:
                break
            continue

        # 3. Standardise anew, with each row weighted by its curvature.
        scaling = weighted_by_curvature(problem, theta, far).scaling
        theta = rescaled_theta(theta, problem.design.scaling, scaling)
        problem = problem.rescaled(scaling)
        method = _method(problem, has_far_rows=True)

    if result.reason == "max_iter" and problem.free_columns.any():
        # Until unpenalised columns are at their optimum, the only sure bound on the dual is 0.
        result = replace(result, duality_gap=1.0)
    if problem.n_outputs > 1:
        result = _centred(problem, result, settings.options.positive)
    return Solution(problem, result)


def _far_rows(problem: MeanLoss, result: Result) -> FarRows | None:
    """A far row in which two classes tie never saturates, so a slow fit suspects more rows."""
    if result.reason == "tol":
        return saturated_far_rows(problem, result.point)
    losses = problem.by_row(result.theta, "losses")
    return far_rows_among(problem.design, losses < _SMALL_LOSS * result.point.mean_loss)


def _feasible_start(problem: MeanLoss, start: Floats | None) -> Floats:
    """`start` within the bounds, unless the model with no columns is better."""
    null = problem.null_model()
    if start is None:
        return null.theta
    start = np.where(problem.penalty.positive[:, None], np.maximum(start, 0), start)
    return start if problem.at(start).value < null.value else null.theta


def _method(problem: MeanLoss, has_far_rows: bool) -> ProximalNewton:
    # The gap of unpenalised columns, or with far rows, rests on the decrement of the true Hessian.
    needs_hessian = has_far_rows or problem.free_columns.any()
    reuses_hessian = not (needs_hessian or is_hessian_cheap(problem, is_warm=False))
    return ProximalNewton(problem, reuses_hessian=reuses_hessian, has_far_rows=has_far_rows)


def _centred(problem: MeanLoss, result: Result, positive: bool) -> Result:
    """Give each unpenalised term a sum of 0 over the classes, or under a bound a least value of 0.

    One number added to such a term of every class changes nothing.
    """
    theta = result.theta.copy()
    is_free = problem.penalty.is_free
    scaling = problem.design.scaling
    centre = np.min if positive else np.mean
    theta[is_free] -= centre(theta[is_free], axis=1)[:, None]
    if scaling.intercept:
        _, intercepts = scaling.to_caller(theta)
        theta[0] -= np.mean(intercepts)
    return replace(result, theta=theta)
