"""Finishing a fit in which a few rows lie very far from the rest, as codes for "missing" do.

Such a row sets its column's mean and spread, so the other rows lose their digits in the design.
Once it is classified correctly it adds nothing to the loss, but still dominates the Hessian, and
Newton's method takes that for convergence or for separation. So the other rows are fitted alone,
which is the optimum if the far rows agree with it. If they do not, the fit goes on as iteratively
reweighted least squares does: before each step the columns are standardised and factored again,
with the far rows weighted by their curvature.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...core.arrays import Floats, Mask
from ...core.design import Design
from ..factorization.limits import MAX_TERMS
from ..factorization.qr import factorize
from ..newton.loop import History, Point, line_search
from .curvature import ExactHessian
from .inexact import LazyHessian
from .newton_steps import newton_steps
from .objective import SATURATED_LOSS, Objective, rescaled_theta
from .records import Job, Settings, Solution
from .stopping import moves_far

# A row is far at this many spreads of the other rows. Nearer ones cost at most six digits.
_FAR_SPREADS = 1e3


@dataclass(frozen=True)
class FarRows:
    """Which rows are far, and the distance of each of those, in spreads of the other rows."""

    is_far: Mask
    distances: Floats


def saturated_far_rows(objective: Objective, point: Point) -> FarRows | None:
    """The far rows among those that add next to nothing to the loss at `point`, if any."""
    if point.n_saturated == 0:
        return None
    losses = objective.weights * objective.by_row(point.theta, "losses")
    return far_rows_among(objective.design, losses < SATURATED_LOSS)


def far_rows_among(design: Design, suspects: Mask) -> FarRows | None:
    """The `suspects` that are far from the other rows, if any."""
    if suspects.all():
        return None

    # 1. Find the columns whose spread the suspects have blown up.
    rest = design.reweighted(design.weights * ~suspects).scaling
    distorted = ~rest.constant & (design.scaling.scale > _FAR_SPREADS * rest.scale)
    if not distorted.any():
        return None

    # 2. Project the rows on those columns: unequally, so that two far values do not cancel.
    multiples = np.random.default_rng(0).uniform(1, 2, len(distorted))
    probe = distorted * multiples / rest.scale
    distances = np.abs(design.dot(design.scaling.from_caller(probe, 0.0)) - probe @ rest.center)
    is_far = suspects & (design.weights > 0) & (distances > _FAR_SPREADS)
    return FarRows(is_far, distances[is_far]) if is_far.any() else None


def without_far_rows(fit: Solution, far: FarRows, settings: Settings) -> tuple[Objective, Floats]:
    """The optimum of the other rows, on their scaling, if it beats `fit` on all rows; else `fit`.

    Either way the objective is that of all rows.
    """
    objective = fit.objective
    point = fit.result.point
    weights = objective.design.weights * ~far.is_far
    has_every_class = np.bincount(objective.codes, weights).all()
    if not has_every_class:
        return objective, point.theta

    rest = objective.design.reweighted(weights)
    whole = objective.rescaled(rest.scaling)
    # The loss is a mean, so over less weight the same ridge needs a larger factor.
    share = rest.total_weight / objective.design.total_weight
    penalty = replace(whole.penalty, l2=whole.penalty.l2 / share)
    job = Job(replace(whole, design=rest, penalty=penalty), settings)
    result = newton_steps(job, History(settings.on_step)).result

    if result.reason != "separated" and whole.at(result.theta).value < point.value:
        return whole, result.theta
    return objective, point.theta


def settle_far_rows(
    objective: Objective, theta: Floats, far: FarRows, max_iter: int, history: History
) -> tuple[Objective, Floats]:
    """Step until the far rows' margins stop moving, or underflow. The result has a new scaling."""
    while len(history.values) < max_iter:
        objective, theta = _factored_by_curvature(objective, theta, far)
        is_exact = objective.factor is not None
        method = ExactHessian(objective) if is_exact else LazyHessian(objective, tol=0.0)
        point = method.at(theta)
        step, slope = method.step(point)
        if not moves_far(objective.on_rows(np.flatnonzero(far.is_far)), point, step):
            break
        point = line_search(method, point, step, slope)
        theta = point.theta
        history.add(point.value)
    return objective, theta


def weighted_by_curvature(objective: Objective, theta: Floats, far: FarRows) -> Design:
    """The design, standardised with each far row weighted by its curvature at `theta`."""
    curvature = objective.loss.mean_curvature(objective.by_row(theta, "state"))
    # Other rows keep their weights. A far row adds at least as much to a variance as they do.
    least = np.ones(len(curvature))
    least[far.is_far] = far.distances**-2.0
    return objective.design.reweighted(objective.design.weights * np.maximum(curvature, least))


def _factored_by_curvature(
    objective: Objective, theta: Floats, far: FarRows
) -> tuple[Objective, Floats]:
    """The objective and `theta`, on columns standardised and factored with curvature for weight."""
    reweighted = weighted_by_curvature(objective, theta, far)
    factor = factorize(reweighted) if objective.n_terms <= MAX_TERMS else None
    theta = rescaled_theta(theta, objective.design.scaling, reweighted.scaling)
    objective = replace(objective.rescaled(reweighted.scaling), factor=factor)
    return objective, objective.within_span(theta)
