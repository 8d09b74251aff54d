"""Weighted least squares for a block of queries at once, by the normal equations.

Each query solves (ΦᵀWΦ)·c = ΦᵀWy from its weighted moments. That squares the condition number, so
the solver says which of its answers are accurate.
"""

import numpy as np

from ...core.arrays import Floats, Mask
from .block import Block
from .fits import Fields, Fits, add_variances, empty_fits
from .moments import Moments, Tile, weight_tiles
from .polynomial import Basis, gradients, terms
from .tolerances import FIT_TOLERANCE, LONG_SUM_ERROR, UNIT_ROUNDOFF


def solve_by_moments(
    block: Block, moments: Moments, basis: Basis, fields: Fields
) -> tuple[Fits, Mask]:
    """The fits, and which of them are accurate."""
    queries = block.queries - block.center
    at_query = terms(queries, basis.degree)[:, basis.kept]
    total_weight = moments.gram[:, 0, :1]
    wants_slopes = "slopes" in fields

    # 1. Add the ridge.
    system = moments.gram.copy()
    if block.model.has_ridge:
        ridge = block.ridge_root(queries)
        system[:, 1:, 1:] += total_weight[:, None] * (ridge.mT @ ridge)

    # 2. Solve. A term that is zero in the whole neighbourhood, such as the flag of a distant
    # group, gets a 1 on the diagonal, and so a coefficient of 0.
    is_absent = np.diagonal(system, axis1=1, axis2=2) == 0
    inverse, is_regular = invert(system + is_absent[:, None] * np.eye(len(basis.kept)))
    coefficients = inverse @ moments.right_side
    solved_query = np.einsum("qij,qj->qi", inverse, at_query)

    # 3. Judge the answers. A term that is absent or dependent plays no part in the value, if it is
    # so at the query too. It always does in the slopes.
    is_needed = (at_query != 0) | wants_slopes
    accurate = is_regular & _is_near_center(block, queries) & ~(is_absent & is_needed).any(axis=1)
    if basis.has_dependencies:
        accurate &= basis.satisfied_by(block.queries) & (not wants_slopes)

    # 4. Read off the fields.
    fits = empty_fits(len(queries), block.rows, fields)
    fits["value"] = np.einsum("qp,qpt->qt", at_query, coefficients)
    if wants_slopes and not basis.has_dependencies:
        fits["slopes"] = gradients(coefficients, queries, basis.degree)
    if "leverage" in fields:
        fits["leverage"] = np.einsum("qp,qp->q", solved_query, at_query)
    if not {"variance", "squared_norm", "tau_gradient"}.isdisjoint(fields):
        _add_kernel_sums(fits, fields, block, basis, solved_query, coefficients)
    if "tau_gradient" in fields and block.model.has_ridge:
        mean_squares = _squared_distances(moments.gram, queries) / total_weight
        fits["tau_gradient"] += block.ridge_gradient(
            ridge, total_weight * solved_query[:, 1:], coefficients[:, 1:], mean_squares
        )
    return fits, accurate


def _is_near_center(block: Block, queries: Floats) -> Mask:
    """Whether the weights of these queries, measured from the block's centre, keep their digits.

    Expanding ‖x − q‖² about a centre r bandwidths away multiplies its rounding error by r².
    """
    distances = np.linalg.norm(queries, axis=1) + block.radii
    most_bandwidths = np.sqrt(LONG_SUM_ERROR / UNIT_ROUNDOFF)
    return distances < most_bandwidths * block.model.kernel.bandwidths(block.radii)


def _add_kernel_sums(
    fits: Fits,
    fields: Fields,
    block: Block,
    basis: Basis,
    solved_query: Floats,
    coefficients: Floats,
) -> None:
    """Add the fields that are sums over the equivalent kernel, in a second pass over the rows.

    That kernel is l = WΦ·(ΦᵀWΦ)⁻¹φ(q), of which `solved_query` is the part after the dot.
    """
    for tile in weight_tiles(block, basis):
        equivalent_kernel = solved_query @ (tile.terms * tile.rows.weights)
        equivalent_kernel *= tile.weights
        add_variances(fits, fields, equivalent_kernel, tile.rows)
        if "tau_gradient" in fields:
            fits["tau_gradient"] += _tau_gradient(block, tile, equivalent_kernel, coefficients)


def _squared_distances(gram: Floats, queries: Floats) -> Floats:
    """Σ wᵢ·(xᵢ − q)² in each column, but for the q² term, which `_tau_gradient` leaves out too."""
    linear = np.arange(1, queries.shape[1] + 1)
    return gram[:, linear, linear] - 2 * queries * gram[:, 0, linear]


def invert(gram: Floats) -> tuple[Floats, Mask]:
    """The inverses, and which of the matrices are well conditioned."""
    roots = np.sqrt(np.diagonal(gram, axis1=1, axis2=2))
    scales = roots[:, :, None] * roots[:, None]
    scaled = gram / scales
    # One singular matrix would make the inversion of all fail.
    is_regular = np.isfinite(np.linalg.slogdet(scaled).logabsdet)
    scaled[~is_regular] = np.eye(gram.shape[1])
    inverse = np.linalg.inv(scaled)
    # With the diagonal scaled to 1, the norm of the inverse is about the condition number.
    error = UNIT_ROUNDOFF * np.linalg.norm(inverse, axis=(1, 2))
    return inverse / scales, is_regular & (error < FIT_TOLERANCE)


def _tau_gradient(
    block: Block, tile: Tile, equivalent_kernel: Floats, coefficients: Floats
) -> Floats:
    """Σ lᵢ·(yᵢ − p(xᵢ))·(xᵢ − q)² over a tile, in each column, for the equivalent kernel l."""
    points = tile.rows.points - block.center
    queries = block.queries - block.center
    powers = np.hstack([points, points**2])
    sums = []
    for target, y in enumerate(tile.rows.targets.T):
        residuals = coefficients[:, :, target] @ tile.terms
        np.subtract(y, residuals, out=residuals)
        residuals *= equivalent_kernel
        sums.append(residuals @ powers)
    # The q² term drops out: weighted residuals are orthogonal to the equivalent kernel.
    linear, square = np.split(np.stack(sums, axis=1), 2, axis=2)
    return square - 2 * queries[:, None] * linear
