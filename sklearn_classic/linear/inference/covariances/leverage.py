"""Leverage, studentized residuals and Cook's distances of weighted least squares.

Logistic regression has those of its last reweighted least-squares step.

They are defined as in statsmodels' `OLSInfluence` and `GLMInfluence`.
"""

from dataclasses import dataclass

import numpy as np

from ....core.arrays import Floats, Indices
from ....core.design import Design
from ...factorization.limits import NEGLIGIBLE
from ...factorization.qr import factorize, triangle_of, triangular_inverse
from ...least_squares.solver import solve_factored
from .root import Covariance, is_undetermined


@dataclass(frozen=True)
class Leverage:
    """The diagonal h of the hat matrix, with 1 − h and the residuals to full relative precision."""

    values: Floats
    complement: Floats
    residuals: Floats

    def per_observation(self, weights: Floats) -> "Leverage":
        """Under frequency weights: the leverage of one copy of each row, or of all under 1."""
        share = 1 / np.maximum(weights, 1)
        return Leverage(share * self.values, (1 - share) + share * self.complement, self.residuals)

    def influence(self, standardized: Floats, weights: Floats, rank: int) -> dict[str, Floats]:
        """The result of `influence`, given the residuals in units of the noise's deviation."""
        with np.errstate(divide="ignore", invalid="ignore"):
            studentized = standardized / np.sqrt(self.complement)
            studentized[(weights == 0) | (self.complement == 0)] = np.nan
            distances = studentized**2 * self.values / (self.complement * rank)
        return {
            "leverage": self.values,
            "studentized_residual": studentized,
            "cooks_distance": np.where(weights > 0, distances, 0),
        }


def leverage_of(design: Design, weights: Floats, bread: Covariance, residuals: Floats) -> Leverage:
    """The leverage of rows under `weights`, where `bread` is the inverse of XᵀWX."""
    values = bread.leverages(design, weights)
    complement = 1 - values
    residuals = residuals.copy()
    # Near h = 1 the subtraction loses the digits of 1 − h, and the residual loses as many.
    high = np.flatnonzero(complement < NEGLIGIBLE)
    if len(high) > 0:
        complement[high], residuals[high] = _by_deletion(design, weights, residuals, high)
        values[high] = 1 - complement[high]
    return Leverage(values, complement, residuals)


def _by_deletion(
    design: Design, weights: Floats, residuals: Floats, high: Indices
) -> tuple[Floats, Floats]:
    """1 − h and the residuals of the rows `high`, from the fit without them, where nothing cancels.

    Their block of I − H is (I + BBᵀ)⁻¹, for rows B in coordinates that whiten the others. It also
    takes their deleted residuals to their residuals. Both are 0 for a row that the others do not
    determine.
    """
    complement = np.zeros(len(high))
    exact = np.zeros(len(high))
    others = weights.copy()
    others[high] = 0
    if not others.any():
        return complement, exact
    rest = design.reweighted(others)
    factor = factorize(rest, residuals[:, None])
    Z = rest.take(high).dense()
    theta, T = solve_factored(factor, 0.0)
    known = ~is_undetermined(Z, factor.null_space())
    rooted = np.sqrt(weights[high[known]])
    deleted = residuals[high[known]] - Z[known] @ theta[:, 0]
    B = rooted[:, None] * Z[known] @ T / np.sqrt(rest.total_weight)
    root = triangular_inverse(triangle_of(B.T, np.eye(len(B))))
    complement[known] = np.square(root).sum(axis=1)
    exact[known] = root @ (root.T @ (rooted * deleted)) / rooted
    return complement, exact
