"""The leave-one-out scores of logistic regression, by a Newton step."""

import math
from dataclasses import replace

import numpy as np

from ...core.arrays import EPSILON, Floats, Indices, Mask
from ...core.design import Design
from ..logistic.losses import loss_for
from ..logistic.records import Job, Settings
from ..logistic.solver import solve
from ..removal import Removal
from .newton_step import newton_moves
from .optimum import Active, Optimum
from .pair_products import PairProducts
from .record import FitRecord

# A class whose score is this far below another's has a probability that rounds away.
_IMPOSSIBLE = -math.log(EPSILON)


def left_out_scores(
    design: Design,
    codes: Indices,
    record: FitRecord,
    coef: Floats,
    intercept: Floats,
    lost: Floats,
    pairs: PairProducts | None = None,
) -> Floats:
    """Each row's scores, one for each row of `coef`, from the fit where it has `lost` weight."""
    removal = Removal(design, lost, keeps_total_penalty=True)
    scores = design.rows.X @ coef.T + intercept

    # 1. Take the step.
    terms = loss_for(max(2, len(coef)), for_each_class=True).terms(scores, codes)
    state = terms.state.reshape(scores.shape)
    optimum = Optimum(design, Active.of(design, record, coef), terms.gradients, state)
    moves = newton_moves(optimum, removal.shares, pairs)
    if len(coef) > 1:
        # One number added to every class's score changes nothing, so the step leaves it open.
        moves -= moves.mean(axis=1, keepdims=True)

    # 2. A fit that has seen no row of a class cannot predict it.
    is_last = _is_last_of_class(codes, design.weights, lost)
    scores[~is_last] += moves[~is_last]
    scores[is_last] = _without_own_class(scores[is_last], codes[is_last])

    # 3. Refit where the step does not hold.
    for row in np.flatnonzero(np.isnan(scores[:, 0])).tolist():
        scores[row] = _refitted(removal, row, codes, record, coef, intercept)
    return scores


def _is_last_of_class(codes: Indices, weights: Floats, lost: Floats) -> Mask:
    n_rows = np.bincount(codes, weights > 0)
    return (n_rows[codes] == 1) & (weights > 0) & (lost >= weights)


def _without_own_class(scores: Floats, codes: Indices) -> Floats:
    if scores.shape[1] == 1:
        return np.where(codes[:, None] == 1, -_IMPOSSIBLE, _IMPOSSIBLE)
    is_own = codes[:, None] == np.arange(scores.shape[1])
    return np.where(is_own, scores.min(axis=1, keepdims=True) - _IMPOSSIBLE, scores)


def _refitted(
    removal: Removal, row: int, codes: Indices, record: FitRecord, coef: Floats, intercept: Floats
) -> Floats:
    rest = removal.without(row)
    k = removal.k_without(row, record.k)
    settings = Settings(k, l1_ratio=record.l1_ratio, options=record.options)
    job = Job.of(rest, codes, max(2, len(coef)), settings)
    outputs = job.objective.loss.outputs
    fit = solve(replace(job, start=rest.scaling.from_caller(coef.T, intercept) @ outputs))
    return fit.objective.design.take(np.array([row])).dot(fit.result.theta)[0] @ outputs.T
