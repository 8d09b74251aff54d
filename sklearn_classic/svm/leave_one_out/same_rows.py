"""Checks that some data are those of a fit. A model keeps no copy, but is optimal only there."""

from typing import Any

import numpy as np
from scipy import sparse

from ...core.arrays import Floats, Matrix, dense
from ...core.leave_one_out import require_same
from ..dual.losses import losses
from ..dual.problem import Problems

# The share by which sums, or the output of a Pipeline's earlier steps, may differ in rounding.
_ROUNDING = 1e-6
# A gap is computed again with other rounding, and may come out this many times as large.
_GAP_FACTOR = 2


def require_same_support(model: Any, X: Matrix, weights: Floats) -> None:
    """The total weight must be that of the fit, and the support vectors in their places."""
    fitted_weight = 0.5 / model.k_ / model.C_
    require_same(abs(weights.sum() - fitted_weight) <= _ROUNDING * fitted_weight)
    require_same(model.support_ < X.shape[0])
    require_same(weights[model.support_] > 0)
    vectors = model.support_vectors_
    if vectors.shape[0]:
        given = X[model.support_]
        if sparse.issparse(given) != sparse.issparse(vectors):
            given = sparse.csr_array(given)
            vectors = sparse.csr_array(vectors)
        largest = dense(abs(vectors).max(axis=0))
        require_same(dense(abs(given - vectors).max(axis=0)) <= _ROUNDING * largest.max())


def require_optimum(model: Any, problems: Problems, beta: Floats, values: Floats) -> None:
    """The multipliers must be feasible, and with the `values` of f they must give the fit's gap."""
    margin = _ROUNDING * problems.costs
    require_same((problems.lower - margin <= beta) & (beta <= problems.upper + margin))

    own_values = values[problems.rows, problems.owners]
    residuals = own_values + problems.linear
    loss = losses(problems, residuals)
    squared_norm = 4 / model.margin_**2
    primal = squared_norm / 2 + problems.each(np.add, loss)
    least = _ROUNDING**2 * problems.score_unit * problems.each(np.add, problems.costs)
    allowed = (
        _GAP_FACTOR * np.maximum(model.duality_gap_, max(model.tol, _ROUNDING)) * primal + least
    )

    # The gap is the sum of two parts, and neither is below 0. One is complementary slackness.
    slackness = loss + beta * residuals
    if problems.diagonal is not None:
        slackness += problems.diagonal * beta**2 / 2
    require_same(problems.each(np.add, slackness) <= allowed)

    # The other is ½‖w − Σβ·φ(x)‖², which bounds the product of that difference with w.
    centred = own_values - (problems.each(np.add, own_values) / problems.sizes)[problems.owners]
    difference = problems.each(np.add, beta * centred) - squared_norm
    require_same(np.abs(difference) <= np.sqrt(2 * allowed * squared_norm) + allowed)
