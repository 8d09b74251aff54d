"""Local logistic regression, by Newton's method on a block of queries at once.

At a query q, minimise the weighted mean of ln(1 + exp(∓p(xᵢ))) plus the ridge, over polynomials p,
and return the log-odds p(q). Each target is a 0/1 indicator, and has a fit of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from ...core.arrays import Floats, Indices, Mask
from .block import TILE_SIZE, Block, close_groups
from .direct import Smoother
from .fits import Fields, Fits, empty_fits
from .moments import Tile, local_moments
from .normal_equations import invert
from .polynomial import terms
from .sample import Sample
from .tolerances import FIT_TOLERANCE, LONG_SUM_ERROR
from .weights import MAX_EXPONENT, LocalModel

# No probability lies nearer than this to 0 or 1.
_LEAST_PROBABILITY = 1e-12
_MOST_LOG_ODDS = -logit(_LEAST_PROBABILITY)
# Halved steps count too. A fit with a ridge takes about ten.
_MAX_STEPS = 100
# A step is halved if the loss rises at its end by over this share of how fast it fell at first.
_OVERSHOOT = 0.1


class LogisticSmoother(Smoother):
    """Fits whose `value` is the log-odds of each target. Ask for the field `converged`.

    `tolerance` is the error that Newton's method may leave in the log-odds.
    """

    # The value here serves an old pickle of a subclass whose `__setstate__` skips the migrations.
    tolerance = FIT_TOLERANCE

    def __init__(self, sample: Sample, model: LocalModel, tolerance: float = FIT_TOLERANCE) -> None:
        super().__init__(sample, model)
        self.tolerance = tolerance

    def solve_block(self, block: Block, ridges: Sequence[float], fields: Fields) -> list[Fits]:
        """The block's logistic fits, for each of these values of the ridge k."""
        fits = empty_fits((len(ridges), len(block.queries)), block.rows, fields)
        # Every step reads the weights again, so they must stay in cache.
        size = max(1, TILE_SIZE // len(block.rows))
        for group in close_groups(block.queries, np.arange(len(block.queries)), size):
            fits[:, group], accurate = self._solve(block[group], ridges, fields)
            if len(group) == 1:
                continue
            # Terms about a centre that is far from a query's own rows are nearly dependent. So
            # such a query is solved again alone.
            for query in group[~accurate]:
                fits[:, [query]], _ = self._solve(block[[query]], ridges, fields)
        return list(fits)

    def _solve(self, block: Block, ridges: Sequence[float], fields: Fields) -> tuple[Fits, Mask]:
        """The fits (ridges, q) about one centre, and the queries that were well conditioned."""
        degree = block.model.degree
        kept = self._basis.kept

        # 1. Weigh the rows in reach, so that each query's weights sum to 1.
        weights = block.weights()
        in_reach = weights.any(axis=0)
        rows = block.rows[in_reach]
        weights = weights.compress(in_reach, axis=1)
        weights /= (weights @ rows.weights)[:, None]

        # 2. Expand the polynomials about the heaviest row. The Hessian needs no targets.
        center = rows.points[weights.sum(axis=0).argmax()]
        row_terms = np.ascontiguousarray(terms(rows.points - center, degree).T[kept])
        tile = Tile(replace(rows, targets=rows.targets[:, :0]), row_terms, weights)
        queries = block.queries - center
        at_query = terms(queries, degree)[:, kept]

        # 3. Run Newton's method for each ridge and each target.
        fits = empty_fits((len(ridges), len(queries)), rows, fields)
        fits["converged"] = True
        accurate = np.ones(len(queries), dtype=bool)
        for fit, k in zip(fits, ridges, strict=True):
            ridge = np.zeros((len(queries), len(kept), len(kept)))
            if block.model.has_ridge:
                root = block.with_ridge(k).ridge_root(queries)
                ridge[:, 1:, 1:] = 2 * root.mT @ root
            for target, y in enumerate(rows.targets.T):
                result = newton(tile, y, ridge, at_query, self.tolerance)
                fit["value"][:, target] = result.log_odds.clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS)
                fit["converged"] *= result.converged
                accurate &= result.well_conditioned
        return fits, accurate


@dataclass(frozen=True)
class Result:
    """Where Newton's method ended, for each query."""

    log_odds: Floats
    converged: Mask
    well_conditioned: Mask


def newton(tile: Tile, y: Floats, ridge: Floats, at_query: Floats, tolerance: float) -> Result:
    """Fit one target at each query, starting from the best constant.

    Each query's weights sum to 1; `ridge` is a Hessian (q, p, p). The line search reads only the
    slope along the step, which spares a logarithm for each row.
    """
    shares = tile.weights @ (y * tile.rows.weights)
    shares = shares.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    coefficients = np.zeros(at_query.shape)
    coefficients[:, 0] = logit(shares)
    steps = np.zeros(at_query.shape)
    # How fast the loss falls at the start of each step: −gradient·step.
    descents = np.zeros(len(shares))
    # A neighbourhood of one class has no finite optimum, and stays at the floor.
    converged = (shares == _LEAST_PROBABILITY) | (shares == 1 - _LEAST_PROBABILITY)
    well_conditioned = np.ones_like(converged)
    # New arrays in each step would spend more time on page faults than on arithmetic.
    workspace = np.empty((2, *tile.weights.shape))
    for _ in range(_MAX_STEPS):
        active = np.flatnonzero(~converged)
        if len(active) == 0:
            break

        # 1. Find the derivatives at the end of each step.
        trial = coefficients[active] + steps[active]
        gradient, hessian = _derivatives(tile, active, y, trial, workspace)
        gradient += np.einsum("qij,qj->qi", ridge[active], trial)

        # 2. Halve the steps that overshot. The others are replaced in 3.
        final_slopes = (gradient * steps[active]).sum(axis=1)
        accepted = final_slopes <= _OVERSHOOT * descents[active]
        steps[active] /= 2
        descents[active] /= 2

        # 3. Take the other steps, and find the next ones.
        moved = active[accepted]
        gradient = gradient[accepted]
        hessian = hessian[accepted]
        coefficients[moved] = trial[accepted]
        inverse, well_conditioned[moved] = _damped_inverse(hessian + ridge[moved])
        steps[moved] = -np.einsum("qij,qj->qi", inverse, gradient)
        descents[moved] = -(gradient * steps[moved]).sum(axis=1)

        # 4. Test the next step's squared change of the log-odds: on average over the rows, and at
        # the query. Convergence is quadratic, so that is about the error which the step leaves.
        mean_square_at_rows = descents[moved] / hessian[:, 0, 0]
        query_terms = at_query[moved]
        value = (query_terms * coefficients[moved]).sum(axis=1)
        change = (query_terms * steps[moved]).sum(axis=1)
        converged[moved] = mean_square_at_rows + change**2 / (1 + value**2) < tolerance
    coefficients[converged] += steps[converged]
    return Result((at_query * coefficients).sum(axis=1), converged, well_conditioned)


def _derivatives(
    tile: Tile, queries: Indices, y: Floats, coefficients: Floats, workspace: Floats
) -> tuple[Floats, Floats]:
    """The gradient (q, p) and the Hessian (q, p, p) of these queries' mean loss."""
    weights, odds = workspace[:, : len(queries)]
    tile.weights.take(queries, axis=0, out=weights, mode="clip")  # The default mode copies twice.
    # The odds against each row's own label keep their digits where 1 − probability would not.
    signed_terms = tile.terms * (1 - 2 * y)
    np.matmul(coefficients, signed_terms, out=odds)
    np.exp(odds.clip(-MAX_EXPONENT, MAX_EXPONENT, out=odds), out=odds)
    # Each weight times the probability p of the wrong label, odds / (1 + odds).
    weights *= odds
    odds += 1
    weights /= odds
    gradient = weights @ (signed_terms * tile.rows.weights).T
    # And times 1 − p, which gives the working weights.
    weights /= odds
    return gradient, local_moments([tile], weights).gram


def _damped_inverse(hessian: Floats) -> tuple[Floats, Mask]:
    """As `invert`, with Marquardt's damping: without a ridge, ties make a Hessian singular."""
    diagonal = np.diagonal(hessian, axis1=1, axis2=2)
    damping = np.where(diagonal > 0, LONG_SUM_ERROR * diagonal, 1)
    return invert(hessian + damping[:, None] * np.eye(hessian.shape[1]))
