"""Newton's method on a smooth logistic objective, with as few Hessians as will do.

A large fit is warm-started on a subsample, and takes inexact steps until it needs exact ones.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from ...core.arrays import Floats
from ..factorization.limits import MAX_TERMS, SUM_ROUNDING
from ..factorization.qr import factorize
from ..newton.loop import History, Result, Stop, newton, stop_on_decrement
from .curvature import ExactHessian
from .inexact import LazyHessian, is_hessian_cheap
from .objective import NullModel, Objective
from .records import Job, Settings, Solution
from .starts import fit_subsample, subsample
from .stopping import stop_on_separation

# Where exact steps are to finish, inexact ones stop this many times `tol` from the end.
_HANDOVER = 10
# Only a badly conditioned problem takes more inexact steps than this to get there.
MAX_ROUGH_STEPS = 50


def newton_steps(job: Job, history: History) -> Solution:
    """Step to the optimum or to a separation. The steps in `history` count against `max_iter`."""
    objective = job.objective
    settings = job.settings
    start = job.start
    information = job.information
    null = objective.null_model()

    # 1. Warm-start on a subsample.
    sample = subsample(objective) if start is None else None
    if sample is not None:
        start, information = fit_subsample(sample, null.theta, MAX_ROUGH_STEPS)

    # 2. Take inexact steps, unless the Hessian is cheap.
    will_factor = objective.factor is None and needs_factor(objective)
    if objective.factor is None and not is_hessian_cheap(objective, is_warm=start is not None):
        inexact = _until_handover(settings) if will_factor else settings
        lazy = LazyHessian(objective, inexact.tol, information)
        result = _run(lazy, start, null, inexact, history)
        if result.reason == "separated" or not will_factor:
            return Solution(objective, result, information=lazy.information)
        start = result.theta

    # 3. Take exact steps, on whitened columns if the penalty leaves them free to depend.
    if will_factor:
        objective = replace(objective, factor=factorize(objective.design))
    result = _run(ExactHessian(objective), start, null, settings, history)
    return Solution(objective, result)


def n_weakly_penalised(objective: Objective) -> int:
    """The number of columns whose penalty is too weak to keep a Gram matrix definite."""
    slopes = objective.penalty.l2[int(objective.design.scaling.intercept) :]
    return int(np.count_nonzero(slopes < SUM_ROUNDING))


def needs_factor(objective: Objective) -> bool:
    """Whether the design needs a QR factorisation, and is narrow enough for one."""
    may_get_summary = not objective.penalty.l2.any()
    may_be_collinear = n_weakly_penalised(objective) > 1
    return (may_get_summary or may_be_collinear) and objective.n_terms <= MAX_TERMS


def _until_handover(settings: Settings) -> Settings:
    """The limits on inexact steps, where exact ones will follow."""
    max_iter = min(settings.max_iter, MAX_ROUGH_STEPS)
    return replace(settings, tol=_HANDOVER * settings.tol, max_iter=max_iter)


def _run(
    method: ExactHessian | LazyHessian,
    start: Floats | None,
    null: NullModel,
    settings: Settings,
    history: History,
) -> Result:
    """Newton's loop from `start`, or from the null model if that is at least as good."""
    point = None if start is None else method.at(method.objective.within_span(start))
    # A start whose value is NaN fails this test too.
    if point is None or not point.value < null.value:
        point = method.at(null.theta)
    stop: Stop = stop_on_decrement
    if settings.is_unpenalised:
        stop = partial(stop_on_separation, method.objective, history)
    return newton(method, point, settings.tol, settings.max_iter, history, stop)
