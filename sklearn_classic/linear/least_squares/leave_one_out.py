"""Exact leave-one-out residuals of ridge regression, for many values of k.

A row's held-out residual is its residual over 1 − its leverage, which a `Basis` gives for every k.
That loses its digits near a leverage of 1. A row that least squares interpolates, such as the only
one of a one-hot level, then has a formula without cancellation. Any other is refitted.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from ...core.arrays import Floats, Indices, Mask, row_slices
from ...core.design import Design, in_pieces
from ...core.design.blocks import Block
from ...core.threads import single_threaded_blas
from ...core.validation.targets import target_moments
from ..factorization.limits import NEGLIGIBLE, SUM_ROUNDING
from ..factorization.qr import Factor, factorize, pivoted_cholesky
from ..removal import Removal
from .ridge_path import Basis, bases
from .solver import MAX_FACTOR_SIZE, can_factor, solve

# A column this many times larger than the median would swamp the others in the rows' Gram matrix.
_LARGE_COLUMN = 1e2


def can_factor_rows_or_columns(design: Design) -> bool:
    """Whether `leave_one_out` is within its limits on memory."""
    return can_factor(design) or (not design.is_lazy and design.n_rows**2 <= MAX_FACTOR_SIZE // 2)


def leave_one_out(
    removal: Removal,
    targets: Floats,
    ks: Sequence[float] | Floats,
    factors: Floats | float = 1.0,
    factor: Factor | None = None,
) -> Floats:
    """Residuals, of shape (ks, rows, targets), each from the fit without that observation.

    `factors` multiply k, column by column. A `factor` of the design and the targets saves a pass.
    """
    strengths = np.asarray(ks, dtype=float)
    design = removal.design
    with single_threaded_blas():
        if not can_factor(design):
            design, factors = _on_row_space(design, factors)
            removal = replace(removal, design=design)
            factor = None
        centred = targets - target_moments(targets, design.weights).mean * design.scaling.intercept

        # 1. Use the formulas. They give NaN where they are inexact.
        residuals = np.empty((len(strengths), *targets.shape))
        for basis, indices in _bases_of_design(design, centred, strengths, factors, factor):
            residuals[indices] = _by_formula(removal, centred, basis, strengths[indices])

        # 2. Refit for the rest.
        for index, row in np.argwhere(np.isnan(residuals[:, :, 0])):
            k = removal.k_without(row, strengths[index]) * factors
            residuals[index, row] = _refitted_residual(removal, targets, k, row)
    return residuals


def _by_formula(removal: Removal, centred: Floats, basis: Basis, ks: Floats) -> Floats:
    """The residuals for the `ks` that one basis serves."""
    design = removal.design
    visit = in_pieces(partial(_block_residuals, basis, ks))
    blocks = design.reduce(visit, centred, removal.shares, removal.penalty_shares)
    residuals = np.concatenate(blocks, axis=1)

    # A row that keeps some of its weight is not left out whole, so it is still interpolated.
    is_inexact = np.isnan(residuals[:, :, 0]) & (removal.lost >= design.weights)
    indices = np.flatnonzero(is_inexact.any(axis=0))
    if len(indices) == 0:
        return residuals
    rows = design.take(indices).dot(basis.V)
    is_interpolated = _is_interpolated(design, basis, indices, rows)
    for at_k, k, is_wanted in zip(residuals, ks, is_inexact[:, indices], strict=True):
        chosen = indices[is_wanted & is_interpolated]
        at_k[chosen] = _residuals_of_interpolated(
            basis,
            ks=k * removal.penalty_shares[chosen],
            rows=rows[is_wanted & is_interpolated],
            shares=removal.shares[chosen],
        )
    return residuals


def _bases_of_design(
    design: Design, centred: Floats, ks: Floats, factors: Floats | float, factor: Factor | None
) -> Iterable[tuple[Basis, Indices]]:
    """`bases`. Wide rows need only one, from their Gram matrix, if that is well conditioned."""
    is_wide = np.count_nonzero(design.weights) < design.n_columns
    is_dense_in_memory = not (design.is_sparse or design.is_lazy)
    if is_wide and is_dense_in_memory and np.all(factors == 1):
        basis = _basis_of_wide_rows(design, centred)
        if basis is not None:
            return [(basis, np.arange(len(ks)))]
    return bases(factor or factorize(design, centred), ks, factors)


def _basis_of_wide_rows(design: Design, centred: Floats) -> Basis | None:
    """The raw rows' right singular vectors, unless their Gram matrix is ill conditioned."""
    scaling = design.scaling
    used = np.flatnonzero(design.weights)
    roots = np.sqrt(design.weights[used] / design.total_weight)[:, None]
    rows = roots * (design.rows.take(used) - scaling.center)
    eigenvalues, U = np.linalg.eigh(rows @ rows.T)
    # Centring leaves one eigenvalue of 0, the first, whose column of V is used for the intercept.
    first_slope = int(scaling.intercept)
    if not eigenvalues[first_slope] > NEGLIGIBLE * eigenvalues[-1]:
        return None
    is_slope = np.arange(len(used)) >= first_slope
    data = np.where(is_slope, eigenvalues, 1)
    V = scaling.scale[:, None] * (rows.T @ (U * is_slope / np.sqrt(data)))
    if scaling.intercept:
        V = np.vstack([~is_slope, V])
    moments = (U * is_slope * np.sqrt(data)).T @ (roots * centred[used])
    return Basis(V=V, data=data, penalty=is_slope.astype(float), moments=moments)


def _block_residuals(
    basis: Basis, ks: Floats, block: Block, targets: Floats, shares: Floats, penalty_shares: Floats
) -> list[Floats]:
    """By Sherman-Morrison, where each row takes its share of the weight, and leaves one of k."""
    rows = block.dot(basis.V)
    if (penalty_shares == penalty_shares[0]).all():
        inverses = 1 / (basis.data + np.outer(ks * penalty_shares[0], basis.penalty))
        coef = (inverses[:, None, :] * basis.moments.T).reshape(-1, len(basis.data))
        fitted = (coef @ rows.T).reshape(len(ks), -1, len(rows)).swapaxes(1, 2)
        leverages = inverses @ np.square(rows).T * shares
    else:
        fitted = np.empty((len(ks), *targets.shape))
        leverages = np.empty((len(ks), len(rows)))
        for index, k in enumerate(ks):
            solved = rows / (basis.data + np.outer(k * penalty_shares, basis.penalty))
            fitted[index] = solved @ basis.moments
            leverages[index] = shares * np.einsum("ij,ij->i", solved, rows)
    # Near a leverage of 1 the formula has lost its digits. NaN marks those rows for the caller.
    leverages[leverages > 1 - NEGLIGIBLE] = np.nan
    return [(targets - fitted) / (1 - leverages)[:, :, None]]


def _is_interpolated(design: Design, basis: Basis, indices: Indices, rows: Floats) -> Mask:
    """Which of these rows have a leverage of exactly 1 at k = 0. `rows` has them in the basis.

    The rest of such a row's column of the hat matrix is 0. That shows more sharply than in
    1 − leverage, which is its squared length.
    """
    if len(basis.data) == np.count_nonzero(design.weights):
        return np.ones(len(indices), dtype=bool)
    roots = np.sqrt(design.weights / design.total_weight)
    directions = basis.V @ (roots[indices, None] * rows / basis.data).T
    lengths = np.empty(len(indices))
    for piece in row_slices(len(indices), design.n_rows):
        hat_columns = roots[:, None] * design.dot(directions[:, piece])
        hat_columns[indices[piece], np.arange(hat_columns.shape[1])] = 0
        lengths[piece] = np.linalg.norm(hat_columns, axis=0)
    return lengths <= SUM_ROUNDING


def _residuals_of_interpolated(basis: Basis, ks: Floats, rows: Floats, shares: Floats) -> Floats:
    """The same formula without cancellation, for rows that least squares interpolates.

    A residual and 1 − leverage then both come from the shrinkage alone, and can be summed from it.
    Both are divided by the row's k, so that k = 0 gives the limit, which is the fit of least norm.
    NaN marks the rows for which this is inexact too.
    """
    shrinkage = basis.penalty / (basis.data + np.outer(ks, basis.penalty))
    solved = rows * shrinkage / basis.data
    complements = shares * np.einsum("ij,ij->i", solved, rows)
    complements[complements <= NEGLIGIBLE * shrinkage.max(axis=1)] = np.nan
    return solved @ basis.moments / complements[:, None]


def _refitted_residual(removal: Removal, targets: Floats, k: Floats | float, row: int) -> Floats:
    rest = removal.without(row)
    fit = solve(rest, targets, k)
    return targets[row] - (rest.rows.take(np.array([row])) @ fit.coef + fit.intercept)[0]


def _on_row_space(design: Design, factors: Floats | float) -> tuple[Design, Floats]:
    """A dense design with the same ridge fits and no more columns than it needs; its factors."""
    if not can_factor_rows_or_columns(design):
        raise ValueError(
            f"Leave-one-out needs a square matrix of the rows or of the columns, and X is too "
            f"large for either: {design.n_rows:,} × {design.n_columns:,}. Pass cv=5."
        )

    # 1. Put the columns in units in which the penalty is uniform.
    X = sparse.csr_array(design.rows.X, dtype=float)
    scaling = design.scaling
    is_free = np.broadcast_to(factors == 0, design.n_columns)
    units = 1 / np.sqrt(np.where(is_free, 1, factors))
    X = X @ sparse.diags_array(units)

    # 2. Keep the unpenalised and the very large columns as they are.
    sizes = units * np.hypot(design.moments.mean, np.sqrt(design.moments.variance))
    is_large = is_free | (sizes > _LARGE_COLUMN * np.median(sizes[sizes > 0]))

    # 3. A ridge sees the others only through their rows' Gram matrix, so its root replaces them.
    small = X[:, ~is_large]
    upper, order = pivoted_cholesky((small @ small.T).toarray())
    columns = np.hstack([X[:, is_large].toarray(), upper.T[np.argsort(order)]])
    factors = np.append(~is_free[is_large], np.ones(len(upper)))
    return Design(columns, design.weights, intercept=scaling.intercept), factors
