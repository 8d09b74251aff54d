"""Detecting complete and quasi-complete separation, as Newton's method goes.

The likelihood has a maximum exactly when some positive weights on the rows balance the classes,
and a Newton step that moves every margin by less than 1 supplies such weights. So there are two
signs of separation: a step that gains almost nothing yet moves a margin far; or, once those rows'
probabilities have rounded to 1, a Hessian that is singular along the separating direction.
Two signs come sooner: every row is classified correctly, or one class is split from all the others.

The tests compare the verdict with that of a linear programme.
"""

import math
import sys
from functools import partial
from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats, Indices
from ...core.design.blocks import Block
from ..factorization.limits import MAX_TERMS, NEGLIGIBLE
from ..newton.equations import MAX_CG_STEPS, truncated_cg
from ..newton.loop import History, Point, Result, stop_on_decrement
from .curvature import inverse_root
from .inexact import times_hessian
from .losses import Loss
from .objective import Objective

# A move of a margin that counts as large. Inexact steps fall short of the 1 that theory gives.
LARGE_MOVE = 0.25
# The steps at which to look for a plane that splits off one class. Each look takes a pass.
_PLANE_TESTS = (0, 2, 6, 14)
# Whitened curvature under this is flat.
_FLAT_CURVATURE = 1e-10
# Each round of conjugate gradients gains two digits, so that five take any margin to NEGLIGIBLE.
_FORCING = 0.01
_MAX_ROUNDS = 5
# Past these margins another class's probability is negligible, and underflows.
_CERTAIN_MARGIN = -math.log(NEGLIGIBLE)
_UNDERFLOW_MARGIN = -math.log(sys.float_info.min)


class Moves(NamedTuple):
    """The largest change of a margin, among three ever wider sets of rows."""

    of_uncertain: float
    of_not_underflowed: float
    of_all: float


def stop_on_separation(
    objective: Objective, history: History, point: Point, step: Floats, is_small: bool
) -> Result | None:
    """The stopping rule for an unpenalised objective, which may have no minimum."""
    # 1. Every row is classified correctly.
    if point.n_misclassified == 0:
        return Result(point.theta, point, "separated", direction=point.theta)

    # 2. One class is split from all the others.
    if objective.n_outputs > 1 and len(history.values) in _PLANE_TESTS:
        plane = _plane_of_one_class(objective, point.theta + step)
        if plane is not None:
            return Result(point.theta, point, "separated", direction=plane)

    # 3. The objective has stopped falling, yet some margins could still grow.
    is_flat = point.decrement(float(np.vdot(point.gradient, step))) <= NEGLIGIBLE
    if is_small or is_flat:
        direction = _direction(objective, point, step, is_last=is_small)
        if direction is not None:
            # Under a loose `tol` the sign is not yet proof, so the steps go on.
            return Result(point.theta, point, "separated", direction=direction) if is_flat else None
    return stop_on_decrement(point, step, is_small)


def _plane_of_one_class(objective: Objective, theta: Floats) -> Floats | None:
    """A separating direction, if some class's own scores split it from all the other classes."""
    design = objective.design
    contrast = objective.loss.contrast
    planes = theta @ contrast.T
    visit = partial(_shortfalls, planes)
    own, others = design.reduce(visit, objective.codes, objective.weights, combine=np.maximum)
    # Without an intercept, a plane cannot be moved to the middle of the gap.
    gaps = -(own + others) if design.scaling.intercept else -np.maximum(own, others)
    splits = np.flatnonzero(gaps > NEGLIGIBLE * np.abs(planes).sum(axis=0))
    if len(splits) == 0:
        return None
    split_class = splits[0]
    return np.outer(planes[:, split_class], contrast[split_class])


def _shortfalls(planes: Floats, block: Block, codes: Indices, weights: Floats) -> Floats:
    """For each class's plane: how far its own rows score below 0, and the other rows above."""
    scores = block.dot(planes).T.compress(weights > 0, axis=1)
    is_own = codes[weights > 0] == np.arange(len(scores))[:, None]
    own = np.where(is_own, -scores, -np.inf).max(axis=1, initial=-np.inf)
    others = np.where(is_own, -np.inf, scores).max(axis=1, initial=-np.inf)
    return np.array([own, others])


def _direction(objective: Objective, point: Point, step: Floats, is_last: bool) -> Floats | None:
    """A separating direction, if one shows at a point where `step` gains little."""
    if moves_far(objective, point, step):
        return step
    if objective.n_terms > MAX_TERMS:
        return _flat_direction_by_products(objective, point) if is_last else None
    if point.information is None or objective.factor is None:
        return None
    flat = _flat_part(objective, point.theta, point.information)
    if np.linalg.norm(objective.whitened(flat)) < NEGLIGIBLE:
        return None
    moves = largest_moves(objective, point, flat)
    # An outlier flattens the Hessian too, but the uncertain rows then depend on that direction.
    return flat if moves.of_all >= LARGE_MOVE and moves.of_uncertain < NEGLIGIBLE else None


def _flat_direction_by_products(objective: Objective, point: Point) -> Floats | None:
    """The same test of the flat part of θ, for a Hessian H that is too large to form.

    Conjugate gradients on Hx = Hθ find the part of θ that has curvature, which is then removed.
    """
    times = partial(times_hessian, objective, objective.state(point))
    flat = point.theta
    for _ in range(_MAX_ROUNDS + 1):
        moves = largest_moves(objective, point, flat)
        # A flat part would make some row that is certain move the furthest.
        if moves.of_all < LARGE_MOVE or moves.of_all == moves.of_uncertain:
            return None
        if moves.of_uncertain < NEGLIGIBLE:
            return flat
        curved, _ = truncated_cg(times, np.copy, times(flat), _FORCING, MAX_CG_STEPS)
        flat = flat - curved
    return None


def moves_far(objective: Objective, point: Point, step: Floats) -> bool:
    """Whether `step` moves a margin further than Newton's does near an optimum."""
    return bool(largest_moves(objective, point, step).of_not_underflowed >= LARGE_MOVE)


def _flat_part(objective: Objective, theta: Floats, information: Floats) -> Floats:
    """The part of `theta` along which the likelihood has no curvature."""
    root = inverse_root(information + _FLAT_CURVATURE * np.eye(len(information)))
    part = objective.whitened(theta).T.ravel()
    # Inverse iteration: f·(H + f·I)⁻¹ keeps what is flat, and shrinks the rest by f / curvature.
    for _ in range(2):
        part = _FLAT_CURVATURE * root @ (root.T @ part)
    return objective.T @ part.reshape(theta.shape[1], -1).T


def largest_moves(
    objective: Objective, point: Point, change: Floats, negligible: float = LARGE_MOVE
) -> Moves:
    """How far `change` moves the margins that the rows have at `point`.

    They are given as 0, which saves a pass, if a bound shows them all to be under `negligible`.
    """
    # No standardised row is longer than √(width / its weight).
    least_weight = objective.weights[objective.weights > 0].min()
    bound = 2 * np.linalg.norm(change) * np.sqrt(len(change) / least_weight)
    if bound < negligible and objective.design.is_standardized:
        return Moves(0.0, 0.0, 0.0)
    visit = partial(_block_moves, objective.loss, point.theta, change)
    return Moves(*objective.design.reduce(visit, *objective.row_data, combine=np.maximum))


def _block_moves(
    loss: Loss,
    theta: Floats,
    change: Floats,
    block: Block,
    codes: Indices,
    weights: Floats,
    offset: Floats | float = 0.0,
) -> Floats:
    def margins(outputs: Floats) -> Floats:
        scores = outputs @ loss.contrast.T
        return (np.take_along_axis(scores, codes[:, None], axis=1) - scores)[weights > 0]

    now = margins(block.dot(theta) + offset)
    moves = np.abs(margins(block.dot(change)))
    limits = Moves(_CERTAIN_MARGIN, _UNDERFLOW_MARGIN, np.inf)
    return np.array([moves.max(where=now < limit, initial=0) for limit in limits])
