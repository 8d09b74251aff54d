"""Finishing a fit in which a few rows lie very far from the rest, as codes for "missing" do.

Such a row sets its column's mean and spread, so the other rows lose their digits in the design.
Once it is classified correctly it adds nothing to the loss, but still dominates the Hessian, and
Newton's method takes that for convergence or for separation. So the other rows are fitted alone,
which is the optimum if the far rows agree with it. If they do not, the fit goes on as iteratively
reweighted least squares does: before each step the columns are standardised and factored again,
with the far rows weighted by their curvature.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...core.arrays import Floats, Mask
from ...core.design import Design
from ..factorization.limits import MAX_TERMS
from ..factorization.qr import factorize
from ..newton.loop import History, Point, Result, line_search
from .curvature import ExactHessian
from .inexact import LazyHessian
from .objective import SATURATED_LOSS, Objective
from .stopping import moves_far

# A row is far at this many spreads of the other rows. Nearer ones cost at most six digits.
_FAR_SPREADS = 1e3


def far_distances(objective: Objective, point: Point) -> Floats | None:
    """For each far, saturated row its distance in the others' spreads, and 1 for every other."""
    if point.n_saturated == 0:
        return None
    saturated = objective.weights * objective.by_row(point.theta, "losses") < SATURATED_LOSS
    return distances_among(objective.design, saturated)


def distances_among(design: Design, suspects: Mask) -> Floats | None:
    """The same for any suspected rows. None says that none of them is far."""
    if suspects.all():
        return None
    rest = design.reweighted(design.weights * ~suspects).scaling
    distorted = ~rest.constant & (design.scaling.scale > _FAR_SPREADS * rest.scale)
    if not distorted.any():
        return None
    # Unequal multiples, so that two far values of one row do not cancel.
    probe = distorted * np.random.default_rng(0).uniform(1, 2, len(distorted)) / rest.scale
    scores = design.dot(design.scaling.from_caller(probe, 0.0)) - probe @ rest.center
    far = suspects & (design.weights > 0) & (np.abs(scores) > _FAR_SPREADS)
    return np.where(far, np.abs(scores), 1) if far.any() else None


def without_far_rows(
    objective: Objective, point: Point, distances: Floats, minimise: Callable[[Objective], Result]
) -> tuple[Objective, Floats]:
    """The optimum of the other rows, on their scaling, if it is better than `point` for all."""
    design, weights = objective.design, objective.design.weights * (distances == 1)
    if np.bincount(objective.codes, weights).all():
        rest = design.reweighted(weights)
        whole, share = objective.rescaled(rest.scaling), rest.total_weight / design.total_weight
        penalty = replace(whole.penalty, l2=whole.penalty.l2 / share)
        found = minimise(replace(whole, design=rest, penalty=penalty))
        if found.direction is None and whole.at(found.theta).value < point.value:
            return whole, found.theta
    return objective, point.theta


def settle_far_rows(
    objective: Objective, theta: Floats, distances: Floats, max_iter: int, history: History
) -> tuple[Objective, Floats]:
    """Step until the far rows' margins stop moving, or underflow. The result has a new scaling."""
    while len(history.values) < max_iter:
        objective, theta = _factored_by_curvature(objective, theta, distances)
        is_exact = objective.factor is not None
        method = ExactHessian(objective) if is_exact else LazyHessian(objective, 0.0, None)
        point = method.at(theta)
        step, slope = method.step(point)
        if not moves_far(objective.on_rows(np.flatnonzero(distances > 1)), point, step):
            break
        point = line_search(method, point, step, slope)
        theta = point.theta
        history.add(point.value)
    return objective, theta


def weighted_by_curvature(objective: Objective, theta: Floats, distances: Floats) -> Design:
    """The design, standardised with each row's curvature at `theta` for its weight."""
    # At the least, a far row counts as much as an ordinary one does.
    curvature = objective.loss.mean_curvature(objective.by_row(theta, "state"))
    weights = objective.design.weights * np.maximum(curvature, distances**-2.0)
    return objective.design.reweighted(weights)


def _factored_by_curvature(
    objective: Objective, theta: Floats, distances: Floats
) -> tuple[Objective, Floats]:
    """The objective and `theta`, on columns standardised and factored with curvature for weight."""
    reweighted = weighted_by_curvature(objective, theta, distances)
    factor = factorize(reweighted) if objective.n_terms <= MAX_TERMS else None
    theta = reweighted.scaling.from_caller(*objective.design.scaling.to_caller(theta))
    objective = replace(objective.rescaled(reweighted.scaling), factor=factor)
    return objective, objective.within_span(theta)
