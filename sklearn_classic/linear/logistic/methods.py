"""The ways to minimise a logistic objective: Newton's, proximal, Firth's and gradient descent."""

from dataclasses import replace

import numpy as np

from ..factorization.qr import factorize
from ..newton.loop import History, Point, Result, newton
from .curvature import ExactHessian
from .far_rows import FarRows, saturated_far_rows, settle_far_rows, without_far_rows
from .firth import FirthObjective, lowest_minimum
from .gradient_descent import gradient_descent
from .newton_steps import MAX_ROUGH_STEPS, n_weakly_penalised, needs_factor, newton_steps
from .objective import Objective, rescaled_theta
from .proximal import by_proximal_newton
from .records import Algorithm, Job, Settings, Solution

# Far rows can make the steps creep, so they are looked for after this many, not at `max_iter`.
_FIRST_RUN_STEPS = 2 * MAX_ROUGH_STEPS


def minimise(job: Job) -> Solution:
    """Minimise by the method that the settings call for."""
    match job.settings.algorithm:
        case Algorithm.NEWTON:
            return _by_newton(job)
        case Algorithm.PROXIMAL_NEWTON:
            return by_proximal_newton(job)
        case Algorithm.FIRTH:
            return _by_firth(job)
        case Algorithm.GRADIENT_DESCENT:
            return _by_gradient_descent(job)


def _by_newton(job: Job) -> Solution:
    """Newton's method to the optimum, or to the proof that there is none."""
    settings = job.settings
    history = History(settings.on_step)

    # 1. Take a first run of steps, which is all that most fits need.
    first_run = replace(settings, max_iter=min(settings.max_iter, _FIRST_RUN_STEPS))
    first = newton_steps(replace(job, settings=first_run), history)
    if len(history.values) >= settings.max_iter:
        return first

    # 2. Far rows can fake convergence or separation. If there are any, settle them and go on.
    if far := _far_rows(first, settings):
        objective, theta = without_far_rows(first, far, settings)
        objective, theta = settle_far_rows(objective, theta, far, settings.max_iter, history)
        return newton_steps(Job(objective, settings, theta), history)

    # 3. Otherwise go on only if the first run was cut short.
    if first.result.reason == "max_iter":
        resumed = Job(first.objective, settings, first.result.theta, first.information)
        return newton_steps(resumed, history)
    return first


def _far_rows(fit: Solution, settings: Settings) -> FarRows | None:
    """The far rows that may have misled `fit`."""
    point = fit.result.point
    is_completely_separated = settings.is_unpenalised and point.n_misclassified == 0
    # A penalty on every column bounds the harm that a far row can do to its scaling.
    if is_completely_separated or n_weakly_penalised(fit.objective) == 0:
        return None
    return saturated_far_rows(fit.objective, point)


def _by_firth(job: Job) -> Solution:
    settings = job.settings

    # 1. The plain fit is a start, and gives a scaling that far rows do not distort.
    plain = _by_newton(Job(job.objective, Settings(settings.k, tol=settings.tol)))
    firth = _with_firth(plain.objective)
    starts = [firth.null_model().theta, plain.result.theta]
    if job.start is not None:
        starts.append(rescaled_theta(job.start, job.objective.design.scaling, firth.design.scaling))

    # 2. The objective is not convex, so descend from each start.
    def descend(point: Point) -> Result:
        history = History(settings.on_step)
        return newton(ExactHessian(firth), point, settings.tol, settings.max_iter, history)

    result = lowest_minimum(firth, map(firth.within_span, starts), descend, settings.tol)
    return Solution(firth, result)


def _by_gradient_descent(job: Job) -> Solution:
    objective = job.objective
    if job.settings.firth:
        objective = _with_firth(objective)
    elif job.settings.is_unpenalised and needs_factor(objective):
        objective = replace(objective, factor=factorize(objective.design))
    start = job.start
    if start is None:
        start = np.zeros((objective.design.width, objective.n_outputs))
    return Solution(objective, gradient_descent(objective, start, job.settings))


def _with_firth(objective: Objective) -> FirthObjective:
    return FirthObjective(
        design=objective.design,
        codes=objective.codes,
        loss=objective.loss,
        penalty=objective.penalty,
        factor=objective.factor or factorize(objective.design),
        offset=objective.offset,
    )
