"""Local logistic regression, by Newton's method on a block of queries at once.

At a query q, minimise the weighted mean of ln(1 + exp(∓p(xᵢ))) plus the ridge, over polynomials p,
and return the log-odds p(q). Each target is a 0/1 indicator, and has a fit of its own.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import logit

from ...core.arrays import Floats, Indices, Mask
from . import ACCURACY, ROUNDING
from .block import TILE_SIZE, Block, Fields, Fits, close_groups, empty_fits
from .direct import Smoother
from .moments import Tile, local_moments
from .normal_equations import invert
from .polynomial import terms
from .sample import Sample
from .weights import DEPTH, LocalModel

# No probability lies nearer than ROUNDING to 0 or 1.
_MOST_LOG_ODDS = -logit(ROUNDING)
# Halved steps count too. A fit with a ridge takes about ten.
_MAX_STEPS = 100
# A step is halved if the loss rises at its end by over this share of how fast it fell at first.
_OVERSHOOT = 0.1


class LogisticSmoother(Smoother):
    """Fits whose `value` is the log-odds of each target. Ask for the field `converged`.

    `tolerance` is the error that Newton's method may leave in the log-odds.
    """

    def __init__(self, sample: Sample, model: LocalModel, tolerance: float = ACCURACY) -> None:
        super().__init__(sample, model)
        self.tolerance = tolerance

    def solve_block(self, block: Block, ridges: Sequence[float], fields: Fields) -> list[Fits]:
        """The block's logistic fits, for each of these values of the ridge k."""
        fits = empty_fits((len(ridges), len(block.queries)), block.rows, fields)
        # Every step reads the weights again, so they must stay in cache.
        size = max(1, TILE_SIZE // len(block.rows))
        for group in close_groups(block.queries, np.arange(len(block.queries)), size):
            fits[:, group], accurate = self._solve(block[group], ridges, fields)
            # Terms about a centre that is far from a query's own rows are nearly dependent.
            for query in group[~accurate] if len(group) > 1 else ():
                fits[:, [query]] = self._solve(block[[query]], ridges, fields)[0]
        return list(fits)

    def _solve(self, block: Block, ridges: Sequence[float], fields: Fields) -> tuple[Fits, Mask]:
        """The fits (ridges, q) about one centre, and the queries that were well conditioned."""
        weights, degree, kept = block.weights(), block.model.degree, self._basis.kept
        in_reach = weights.any(axis=0)
        rows, weights = block.rows[in_reach], weights.compress(in_reach, axis=1)
        weights /= (weights @ rows.weights)[:, None]
        center = rows.points[weights.sum(axis=0).argmax()]
        row_terms = np.ascontiguousarray(terms(rows.points - center, degree).T[kept])
        tile = Tile(replace(rows, targets=rows.targets[:, :0]), row_terms, weights)
        queries = block.queries - center
        at_query = terms(queries, degree)[:, kept]
        fits = empty_fits((len(ridges), len(queries)), rows, fields)
        fits["converged"], accurate = True, np.ones(len(queries), dtype=bool)
        for fit, k in zip(fits, ridges, strict=True):
            ridge = np.zeros((len(queries), len(kept), len(kept)))
            if block.model.has_ridge:
                root = replace(block, model=replace(block.model, k=k)).ridge_root(queries)
                ridge[:, 1:, 1:] = 2 * root.transpose(0, 2, 1) @ root
            for target, y in enumerate(rows.targets.T):
                log_odds, converged, well_conditioned = newton(
                    tile, y, ridge, at_query, self.tolerance
                )
                fit["value"][:, target] = log_odds.clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS)
                fit["converged"] *= converged
                accurate &= well_conditioned
        return fits, accurate


def newton(
    tile: Tile, y: Floats, ridge: Floats, at_query: Floats, tolerance: float
) -> tuple[Floats, Mask, Mask]:
    """For each query: its log-odds, whether it converged, and whether it was well conditioned.

    It starts from the best constant. Each query's weights sum to 1; `ridge` is a Hessian (q, p, p).
    The line search reads only the slope along the step, which spares a logarithm for each row.
    """
    shares = (tile.weights @ (y * tile.rows.weights)).clip(ROUNDING, 1 - ROUNDING)
    coefficients, steps = np.zeros((2, *at_query.shape))
    coefficients[:, 0] = logit(shares)
    # A neighbourhood of one class has no finite optimum, and stays at the floor.
    converged = (shares == ROUNDING) | (shares == 1 - ROUNDING)
    well_conditioned, descents = np.ones_like(converged), np.zeros(len(shares))
    # New arrays in each step would spend more time on page faults than on arithmetic.
    workspace = np.empty((2, *tile.weights.shape))
    for _ in range(_MAX_STEPS):
        if not len(active := np.flatnonzero(~converged)):
            break
        trial = coefficients[active] + steps[active]
        gradient, hessian = _derivatives(tile, active, y, trial, workspace)
        gradient += np.einsum("qij,qj->qi", ridge[active], trial)
        accepted = (gradient * steps[active]).sum(axis=1) <= _OVERSHOOT * descents[active]
        steps[active] /= 2
        descents[active] /= 2

        moved, gradient, hessian = active[accepted], gradient[accepted], hessian[accepted]
        inverse, well_conditioned[moved] = _damped_inverse(hessian + ridge[moved])
        coefficients[moved] = trial[accepted]
        steps[moved] = -np.einsum("qij,qj->qi", inverse, gradient)
        descents[moved] = -(gradient * steps[moved]).sum(axis=1)
        # The step's squared change of the log-odds: on average over the rows, and at the query.
        # Convergence is quadratic, so that is about the error which the step leaves.
        at_rows = descents[moved] / hessian[:, 0, 0]
        value, change = (at_query[moved] * [coefficients[moved], steps[moved]]).sum(axis=2)
        converged[moved] = at_rows + change**2 / (1 + value**2) < tolerance
    coefficients[converged] += steps[converged]
    return (at_query * coefficients).sum(axis=1), converged, well_conditioned


def _derivatives(
    tile: Tile, queries: Indices, y: Floats, coefficients: Floats, workspace: Floats
) -> tuple[Floats, Floats]:
    """The gradient (q, p) and the Hessian (q, p, p) of these queries' mean loss."""
    weights, odds = workspace[:, : len(queries)]
    tile.weights.take(queries, axis=0, out=weights, mode="clip")  # The default mode copies twice.
    # The odds against each row's own label keep their digits where 1 − probability would not.
    signed_terms = tile.terms * (1 - 2 * y)
    np.matmul(coefficients, signed_terms, out=odds)
    np.exp(odds.clip(-DEPTH, DEPTH, out=odds), out=odds)
    weights *= odds
    odds += 1
    weights /= odds
    gradient = weights @ (signed_terms * tile.rows.weights).T
    weights /= odds
    return gradient, local_moments([tile], weights)[0]


def _damped_inverse(hessian: Floats) -> tuple[Floats, Mask]:
    """As `invert`, with Marquardt's damping: without a ridge, ties make a Hessian singular."""
    diagonal = np.diagonal(hessian, axis1=1, axis2=2)
    damping = np.where(diagonal > 0, ROUNDING * diagonal, 1)
    return invert(hessian + damping[:, None] * np.eye(hessian.shape[1]))
