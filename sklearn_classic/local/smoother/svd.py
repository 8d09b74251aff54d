"""Weighted least squares for one query at a time, by the SVD of its root-weighted rows.

It serves the queries whose normal equations are ill-conditioned, and it defines the fit where they
are singular: the minimum-norm slopes, with a free intercept.
"""

import numpy as np

from ...core.arrays import Floats, row_slices
from .block import Block
from .fits import Fields, Fits, add_variances, empty_fits
from .polynomial import count_terms, gradients, terms
from .tolerances import FIT_TOLERANCE


def solve_by_svd(block: Block, fields: Fields) -> Fits:
    """Fit at each query."""
    n_columns = block.queries.shape[1]
    width = max(count_terms(n_columns, block.model.degree), n_columns, block.rows.targets.shape[1])
    parts = row_slices(len(block.queries), (len(block.rows) + width) * width)
    return np.concatenate([_solve(block[part], fields) for part in parts])


def _solve(block: Block, fields: Fields) -> Fits:
    degree = block.model.degree

    # 1. Give each query its own rows, the heaviest first, with weights that sum to 1.
    weights = block.weights() * block.rows.prior_weights
    n_rows = np.count_nonzero(weights, axis=1).max()
    order = np.argsort(-weights, axis=1)[:, :n_rows]
    rows = block.rows[order]
    weights = np.take_along_axis(weights, order, axis=1)
    total = weights.sum(axis=1)
    weights /= total[:, None]
    roots = np.sqrt(weights)[:, :, None]

    # 2. Centre the terms and the targets, which takes the intercept out of the problem.
    points, queries = _centered(rows.points, weights, block.queries)
    design, at_query = _centered(
        terms(points, degree)[..., 1:], weights, terms(queries, degree)[:, 1:]
    )
    targets, minus_mean = _centered(rows.targets, weights, np.zeros(1))
    intercept = -minus_mean

    # 3. Solve for the other coefficients. A ridge is more rows, whose targets are 0.
    system = roots * design
    if block.model.has_ridge:
        ridge = block.ridge_root(queries)
        system = np.concatenate([system, ridge], axis=1)
    left, right = _pseudoinverse(system)
    right = right[:, :, :n_rows]
    slopes = left @ (right @ (roots * targets))

    # 4. Find the equivalent kernel.
    solved_query = at_query[:, None] @ left
    equivalent_kernel = weights + (solved_query @ right)[:, 0] * roots[..., 0]
    # It sums to 1. Far from all rows, rounding breaks that, mostly at the heaviest ones.
    equivalent_kernel -= weights * (equivalent_kernel.sum(axis=1, keepdims=True) - 1)

    # 5. Read off the fields.
    fits = empty_fits(len(queries), block.rows, fields)
    fits["value"] = np.einsum("qp,qpt->qt", at_query, slopes) + intercept
    if "slopes" in fields:
        coefficients = np.concatenate([intercept[:, None], slopes], axis=1)
        fits["slopes"] = gradients(coefficients, queries, degree)
    add_variances(fits, fields, equivalent_kernel, rows)
    if "leverage" in fields:
        fits["leverage"] = (1 + np.square(solved_query).sum(axis=(1, 2))) / total
    if "tau_gradient" in fields:
        contributions = equivalent_kernel[:, :, None] * (targets - design @ slopes)
        squares = np.square(points - queries[:, None])
        fits["tau_gradient"] = contributions.mT @ squares
        if block.model.has_ridge:
            solved = (left @ solved_query.mT)[..., 0]
            mean_squares = (weights[:, None] @ squares)[:, 0]
            fits["tau_gradient"] += block.ridge_gradient(ridge, solved, slopes, mean_squares)
    return fits


def _centered(values: Floats, weights: Floats, others: Floats) -> tuple[Floats, Floats]:
    """Take each query's weighted mean of `values` (q, m, k) from them, and from `others` (q, k).

    Measuring from the heaviest row first makes a column of tied values exactly zero.
    """
    origin = values[:, 0]
    values = values - origin[:, None]
    mean = weights[:, None] @ values
    return values - mean, others - origin - mean[:, 0]


def _pseudoinverse(design: Floats) -> tuple[Floats, Floats]:
    """Each matrix's pseudoinverse, as a product whose right factor has orthonormal rows.

    Rank is judged on columns of equal length, so that it does not depend on their units, but the
    norm that is least is that of the unscaled coefficients.
    """
    lengths = np.linalg.norm(design, axis=1)
    scaled = design / np.where(lengths > 0, lengths, 1)[:, None]
    u, singular, vt = np.linalg.svd(scaled, full_matrices=False)
    kept = singular > FIT_TOLERANCE

    # The design is U·S·Bᵀ, for B = diag(lengths)·V. With B = QR, its pseudoinverse is Q·R⁻ᵀ·S⁺·Uᵀ.
    row_space = lengths[:, :, None] * vt.mT
    # Householder's QR is accurate on rows of very different sizes if the large ones come first.
    order = np.argsort(-lengths, axis=1)[:, :, None]
    q, r = np.linalg.qr(np.take_along_axis(row_space, order, axis=1))
    r = np.where(kept[:, None], r, np.eye(kept.shape[1]))
    left = np.empty_like(q)
    np.put_along_axis(left, order, q @ np.linalg.inv(r).mT, axis=1)
    inverse_singular = kept / np.where(kept, singular, 1)
    return left * inverse_singular[:, None], u.mT
