"""Approximate leave-one-out, as Rad and Maleki call it: one Newton step without each row.

Let a row's loss have the gradient g and the Hessian D by its scores, and let Q = xᵀH⁻¹x, for the
Hessian H of the objective. If the row loses a share s of the total weight, the step changes its
scores by (I − sQD)⁻¹·sQg. Its leverage is the trace of sQD. For a ridge the step is exact.
"""

from collections.abc import Iterable

import numpy as np

from ...core.arrays import Floats, Indices
from ...core.leave_one_out import check_active
from ..factorization.limits import NEGLIGIBLE
from . import dual, primal
from .optimum import Optimum
from .pair_products import PairProducts
from .sign_changes import move_with_zeros

# Leaving out a row of higher leverage changes which columns are active, and the step ignores that.
_MOST_LASSO_LEVERAGE = 0.9


def newton_moves(optimum: Optimum, shares: Floats, pairs: PairProducts | None = None) -> Floats:
    """The change of each row's scores as it loses its share. NaN marks rows that need a refit."""
    active = optimum.active
    n_scores = dual.size(optimum)
    if n_scores < len(active):
        check_active(n_scores, "rows' scores")
        return _moves(optimum, shares, dual.variances(optimum))
    check_active(len(active), "active coefficients")

    # 1. Take the step.
    blocks: Iterable[tuple[slice | Indices, Floats]]
    if pairs is not None and optimum.n_outputs == 1:
        hessian = pairs.gram(optimum.weights * optimum.state[:, 0], active.terms)
        inverse = primal.penalised_inverse(hessian, active.ridge)
        blocks = [(slice(None), pairs.quadratic_forms(inverse, active.terms)[:, None, None])]
    else:
        inverse = primal.penalised_inverse(primal.hessian(optimum), active.ridge)
        blocks = primal.variances(optimum, inverse)
    moves = _moves(optimum, shares, blocks)

    # 2. Correct it for the rows that alone keep a coefficient from 0.
    if active.has_kink.any():
        for row in np.flatnonzero(np.isnan(moves[:, 0])).tolist():
            move = move_with_zeros(optimum, inverse, row, shares[row])
            if move is not None:
                moves[row] = move
    return moves


def _moves(
    optimum: Optimum, shares: Floats, blocks: Iterable[tuple[slice | Indices, Floats]]
) -> Floats:
    """The step, from `blocks` of rows with their variances Q."""
    most_leverage = _MOST_LASSO_LEVERAGE if optimum.active.has_kink.any() else 1 - NEGLIGIBLE
    moves = np.zeros_like(optimum.gradients)
    for rows, variances in blocks:
        scaled = shares[rows, None, None] * variances
        hessians = optimum.row_hessians(rows)
        gradients = optimum.gradients[rows]
        if optimum.n_outputs == 1:
            leverages = scaled[:, 0] * hessians[:, 0]
            complements = np.where(leverages <= most_leverage, 1 - leverages, np.nan)
            moves[rows] = scaled[:, 0] * gradients / complements
        else:
            moves[rows] = _moves_of_classes(scaled, hessians, gradients, most_leverage)
    return moves


def _moves_of_classes(
    scaled: Floats, hessians: Floats, gradients: Floats, most_leverage: float
) -> Floats:
    """With several outputs a row has several leverages: the eigenvalues of sQD."""
    hats = scaled @ hessians
    # Their sum bounds the largest, which spares most rows the eigenvalues.
    is_high = np.trace(hats, axis1=1, axis2=2) > most_leverage
    is_high[is_high] = np.linalg.eigvals(hats[is_high]).real.max(axis=1) > most_leverage
    hats[is_high] = 0
    moves = np.linalg.solve(np.eye(hats.shape[1]) - hats, scaled @ gradients[:, :, None])[:, :, 0]
    moves[is_high] = np.nan
    return moves
