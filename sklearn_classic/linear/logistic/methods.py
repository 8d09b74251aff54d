"""The ways to minimise a logistic objective: Newton's, proximal, Firth's and gradient descent.

A large fit is warm-started on a subsample, and forms as few Hessians as it can.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from ...core.arrays import Floats
from ..factorization.limits import MAX_TERMS, SUM_ROUNDING
from ..factorization.qr import factorize
from ..newton.loop import History, Point, Result, newton, stop_on_decrement
from .curvature import ExactHessian
from .far_rows import far_distances, settle_far_rows, without_far_rows
from .firth import FirthObjective, lowest_minimum
from .gradient_descent import gradient_descent
from .inexact import LazyHessian, is_hessian_cheap
from .objective import Objective
from .proximal import by_proximal_newton
from .records import Settings, Solution
from .starts import fit_subsample, subsample
from .stopping import stop_on_separation

# Where whitened steps are to finish, inexact ones stop this many times `tol` from the end, or after
# more steps than any but a badly conditioned problem takes.
_HANDOVER, _MAX_ROUGH_STEPS = 10, 50


def minimise(
    objective: Objective,
    settings: Settings,
    start: Floats | None = None,
    information: Floats | None = None,
) -> Solution:
    """Minimise by the method that the settings call for."""
    if settings.has_exact_zeros:
        return by_proximal_newton(objective, settings, start)
    if settings.eta is not None:
        return _by_gradient_descent(objective, settings, settings.eta, start)
    if settings.firth:
        return _by_firth(objective, settings, start)
    return _by_newton(objective, settings, start, information)


def _by_newton(
    objective: Objective,
    settings: Settings,
    start: Floats | None = None,
    information: Floats | None = None,
) -> Solution:
    """Newton's method to the optimum, or to the proof that there is none."""
    history = History(settings.on_step)
    # Far rows can make the steps creep, so look for them before `max_iter` is used up.
    first_run = replace(settings, max_iter=min(settings.max_iter, 2 * _MAX_ROUGH_STEPS))
    solution = _newton_steps(objective, first_run, history, start, information)
    objective, result = solution.objective, solution.result
    is_complete = settings.may_separate and result.point.n_misclassified == 0
    has_steps_left = len(history.values) < settings.max_iter
    # A penalty on every column bounds the harm that a far row can do to its scaling.
    may_be_far = has_steps_left and not is_complete and _n_weak(objective) > 0
    if not may_be_far or (distances := far_distances(objective, result.point)) is None:
        if has_steps_left and result.reason == "max_iter":
            return _newton_steps(objective, settings, history, result.theta, solution.information)
        return solution

    def fit_rest(rest: Objective) -> Result:
        return _newton_steps(rest, settings, History(settings.on_step), None).result

    objective, theta = without_far_rows(objective, result.point, distances, fit_rest)
    objective, theta = settle_far_rows(objective, theta, distances, settings.max_iter, history)
    return _newton_steps(objective, settings, history, theta)


def _newton_steps(
    objective: Objective,
    settings: Settings,
    history: History,
    start: Floats | None,
    information: Floats | None = None,
) -> Solution:
    """Inexact steps if a Hessian is dear; exact ones if it is cheap, or to finish."""
    null, null_value = objective.null_model()

    def run(
        method: ExactHessian | LazyHessian, start: Floats | None, tol: float, max_iter: int
    ) -> Result:
        point = method.at(null if start is None else method.objective.within_span(start))
        if start is not None and not point.value < null_value:
            point = method.at(null)
        separates = partial(stop_on_separation, method.objective, history)
        stop = separates if settings.may_separate else stop_on_decrement
        return newton(method, point, tol, max_iter, history, stop)

    # 1. Warm-start on a subsample.
    sample = subsample(objective) if start is None else None
    if sample is not None:
        start, information = fit_subsample(sample, null, _MAX_ROUGH_STEPS)

    # 2. Take inexact steps, unless the Hessian is cheap.
    needs_factor = objective.factor is None and _needs_factor(objective)
    if objective.factor is None and not is_hessian_cheap(objective, is_warm=start is not None):
        tol = _HANDOVER * settings.tol if needs_factor else settings.tol
        lazy = LazyHessian(objective, tol, information)
        limit = min(settings.max_iter, _MAX_ROUGH_STEPS) if needs_factor else settings.max_iter
        result = run(lazy, start, tol, limit)
        if result.reason == "separated" or not needs_factor:
            return Solution(objective, result, information=lazy.information)
        start = result.theta

    # 3. Take exact steps, on whitened columns if the penalty leaves them free to depend.
    if needs_factor:
        objective = replace(objective, factor=factorize(objective.design))
    result = run(ExactHessian(objective), start, settings.tol, settings.max_iter)
    return Solution(objective, result)


def _n_weak(objective: Objective) -> int:
    """The number of columns whose penalty is too weak to keep a Gram matrix definite."""
    slopes = objective.penalty.l2[int(objective.design.scaling.intercept) :]
    return int(np.count_nonzero(slopes < SUM_ROUNDING))


def _needs_factor(objective: Objective) -> bool:
    """Whether two columns are free enough to depend on each other, or a summary may follow."""
    is_free = not objective.penalty.l2.any() or _n_weak(objective) > 1
    return is_free and objective.n_terms <= MAX_TERMS


def _with_firth(objective: Objective) -> FirthObjective:
    factor = objective.factor or factorize(objective.design)
    parts = objective.design, objective.codes, objective.loss, objective.penalty
    return FirthObjective(*parts, factor, objective.offset)


def _by_firth(objective: Objective, settings: Settings, start: Floats | None) -> Solution:
    # The plain fit is a start, and gives a scaling that far rows do not distort.
    plain = _by_newton(objective, Settings(settings.k, tol=settings.tol))
    firth = _with_firth(plain.objective)
    starts = [firth.null_model()[0], plain.result.theta]
    if start is not None:
        starts.append(firth.design.scaling.from_caller(*objective.design.scaling.to_caller(start)))

    def descend(point: Point) -> Result:
        history = History(settings.on_step)
        return newton(ExactHessian(firth), point, settings.tol, settings.max_iter, history)

    return Solution(
        firth, lowest_minimum(firth, map(firth.within_span, starts), descend, settings.tol)
    )


def _by_gradient_descent(
    objective: Objective, settings: Settings, eta: float, start: Floats | None
) -> Solution:
    if settings.firth:
        objective = _with_firth(objective)
    elif settings.may_separate and _needs_factor(objective):
        objective = replace(objective, factor=factorize(objective.design))
    if start is None:
        start = np.zeros((objective.design.width, objective.n_outputs))
    return Solution(objective, gradient_descent(objective, start, eta, settings))
