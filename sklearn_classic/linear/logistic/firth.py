"""Firth's penalised likelihood: the log-likelihood plus ½·ln det of the Fisher information."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import linalg
from scipy.special import expit

from ...core.arrays import Floats, Indices
from ...core.design import in_pieces
from ...core.design.blocks import Block
from ..factorization.limits import SUM_ROUNDING
from ..factorization.qr import triangular_inverse
from ..newton.loop import Point, Result
from .objective import Objective

# The objective is not convex. Near separation its local minima lie roughly along one ray, so each
# one that is found is tried again at these multiples.
_RESTARTS = (2.0, 4.0, 8.0, 0.5)
# A bound on the distinct minima that are followed up. It is rare to find more than two.
_MAX_OPTIMA = 8
# A start that is worse than the best fit by this much log-likelihood for each coefficient is not
# tried. There the concave likelihood outweighs the penalty, so no new minimum is likely.
_MAX_EXCESS = 20.0


class FirthObjective(Objective):
    """The objective of two classes, less ½·ln det(information) over the total weight.

    That adds h/2 of a row of each class to a row of leverage h. The curvature given is that of
    such rows: a bound on the Hessian, whose exact value would need all pairs of rows.
    """

    def at(self, theta: Floats, with_hessian: bool = False) -> Point:
        point = super().at(theta, with_hessian=True)
        assert point.information is not None
        upper, failed = linalg.lapack.dpotrf(point.information)
        if failed:
            return replace(point, value=np.inf)
        visit = partial(_leverage_sums, theta, self.T @ triangular_inverse(upper))
        gradient, curvature = self.design.reduce(in_pieces(visit), *self.row_data)
        total = self.design.total_weight
        return replace(
            point,
            value=point.value - np.log(np.diag(upper)).sum() / total,
            gradient=point.gradient + gradient[:, None] / total,
            curvature=point.information + upper.T @ curvature @ upper / total,
        )


def lowest_minimum(
    objective: FirthObjective,
    starts: Iterable[Floats],
    minimise: Callable[[Point], Result],
    tol: float,
) -> Result:
    """The best run of `minimise`, from `starts` and from multiples of each minimum found."""
    points = sorted(map(objective.at, starts), key=lambda point: point.value)
    runs: list[Result] = []
    max_excess = _MAX_EXCESS * objective.n_terms / objective.design.total_weight
    resolution = max(SUM_ROUNDING, 2 * tol**2)
    while points and len(runs) < _MAX_OPTIMA:
        # 1. Take the next start, unless it is far worse than the best minimum.
        point = points.pop(0)
        minima = np.array([run.point.value for run in runs])
        if runs and not point.value < minima.min() + max_excess:
            continue

        # 2. Descend. A minimum not seen before gives further starts.
        run = minimise(point)
        is_new = (np.abs(minima - run.point.value) > resolution * run.point.size).all()
        if is_new:
            runs.append(run)
            if run.reason == "tol":
                points += [objective.at(factor * run.theta) for factor in _RESTARTS]
    return min(runs, key=lambda run: run.point.value)


def _leverage_sums(
    theta: Floats,
    root: Floats,
    block: Block,
    codes: Indices,
    weights: Floats,
    offset: Floats | float = 0.0,
) -> tuple[Floats, Floats]:
    """The penalty's gradient and curvature in a block, where root·rootᵀ is the covariance."""
    scores = (block.dot(theta) + offset)[:, 0]
    rows = block.dot(root)
    probability = expit(scores)
    variance = probability * expit(-scores)
    leverage = np.square(np.sqrt(weights * variance)[:, None] * rows).sum(axis=1)
    rows *= np.sqrt(leverage * variance)[:, None]
    return block.tdot(leverage * (probability - 0.5)), rows.T @ rows
