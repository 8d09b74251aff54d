"""Exact leave-one-out residuals of ridge regression, for many values of k.

A row's held-out residual is its residual over 1 − its leverage, which a `Basis` gives for every k.
Where that loses its digits, a formula without cancellation is tried, and then a refit.
"""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
from scipy import sparse

from ...core.arrays import Floats, Indices
from ...core.design import Design, in_pieces
from ...core.design.blocks import Block
from ...core.threads import single_threaded_blas
from ...core.validation.targets import target_moments
from ..factorization.limits import NEGLIGIBLE
from ..factorization.qr import factorize, pivoted_cholesky
from .ridge_path import Basis, bases
from .solver import MAX_FACTOR_SIZE, can_factor, solve

# A column this many times larger than the median would swamp the others in the rows' Gram matrix.
_LARGE_COLUMN = 1e2


def leave_one_out(
    design: Design, targets: Floats, ks: Sequence[float] | Floats, factors: Floats | float = 1.0
) -> Floats:
    """Residuals, of shape (ks, rows, targets), each from the fit without that observation.

    Weights count rows, so a row loses a weight of 1, or its whole weight if that is less. `factors`
    multiply k, column by column.
    """
    strengths = np.asarray(ks, dtype=float)
    if np.count_nonzero(design.weights) < 2:
        raise ValueError("Leave-one-out needs at least two rows with a weight; got 1 sample.")
    with single_threaded_blas():
        if not can_factor(design):
            design, factors = _on_row_space(design, factors)
        centred = targets - target_moments(targets, design.weights).mean * design.scaling.intercept
        shares = np.minimum(design.weights, 1) / design.total_weight

        # 1. Use the formulas. They give NaN where they are inexact.
        residuals = np.empty((len(strengths), *targets.shape))
        for basis, indices in _bases_of_design(design, centred, strengths, factors):
            residuals[indices] = _by_formula(design, centred, shares, basis, strengths[indices])

        # 2. Refit for the rest.
        for index, row in np.argwhere(np.isnan(residuals[:, :, 0])):
            k = strengths[index] * factors
            residuals[index, row] = _refitted_residual(design, targets, k, row)
    return residuals


def _by_formula(
    design: Design, centred: Floats, shares: Floats, basis: Basis, ks: Floats
) -> Floats:
    """The residuals for the `ks` that one basis serves. Each row loses its share of the weight."""
    visit = in_pieces(partial(_block_residuals, basis, ks))
    residuals = np.concatenate(design.reduce(visit, centred, shares), axis=1)
    are_rows_independent = len(basis.data) == np.count_nonzero(design.weights)
    if are_rows_independent:
        rows = design.dot(basis.V)
        for at_k, k in zip(residuals, ks, strict=True):
            # A row of weight above 1 is not left out whole, so it is still interpolated.
            inexact = np.isnan(at_k[:, 0]) & (design.weights <= 1)
            at_k[inexact] = _residuals_at_full_rank(basis, k, rows[inexact], shares[inexact])
    return residuals


def _bases_of_design(
    design: Design, centred: Floats, ks: Floats, factors: Floats | float
) -> Iterable[tuple[Basis, Indices]]:
    """`bases`. Wide rows need only one, from their Gram matrix, if that is well conditioned."""
    is_wide = np.count_nonzero(design.weights) < design.n_columns
    is_dense_in_memory = not (design.is_sparse or design.is_lazy)
    if is_wide and is_dense_in_memory and np.all(factors == 1):
        basis = _basis_of_wide_rows(design, centred)
        if basis is not None:
            return [(basis, np.arange(len(ks)))]
    return bases(factorize(design, centred), ks, factors)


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
    basis: Basis, ks: Floats, block: Block, targets: Floats, shares: Floats
) -> list[Floats]:
    """By Sherman-Morrison. Leaving out a share s of the weight makes k act as k(1 − s)."""
    rows = block.dot(basis.V)
    share = shares.max()
    if (shares == share).all():
        inverses = 1 / (basis.data + np.outer(ks * (1 - share), basis.penalty))
        coef = (inverses[:, None, :] * basis.moments.T).reshape(-1, len(basis.data))
        fitted = (coef @ rows.T).reshape(len(ks), -1, len(rows)).swapaxes(1, 2)
        leverages = inverses @ np.square(rows).T * shares
    else:
        fitted = np.empty((len(ks), *targets.shape))
        leverages = np.empty((len(ks), len(rows)))
        for index, k in enumerate(ks):
            solved = rows / (basis.data + np.outer(k * (1 - shares), basis.penalty))
            fitted[index] = solved @ basis.moments
            leverages[index] = shares * np.einsum("ij,ij->i", solved, rows)
    # Near a leverage of 1 the formula has lost its digits. NaN marks those rows for the caller.
    leverages[leverages > 1 - NEGLIGIBLE] = np.nan
    return [(targets - fitted) / (1 - leverages)[:, :, None]]


def _residuals_at_full_rank(basis: Basis, k: float, rows: Floats, shares: Floats) -> Floats:
    """The same formula without cancellation, for linearly independent rows.

    Least squares interpolates such rows, so a residual and 1 − leverage both come from the
    shrinkage alone, and can be summed from it. NaN marks the rows for which that is inexact too.
    """
    penalties = np.outer(k * (1 - shares), basis.penalty)
    shrinkage = penalties / (basis.data + penalties)
    solved = rows * shrinkage / basis.data
    complements = shares * np.einsum("ij,ij->i", solved, rows)
    complements[complements <= NEGLIGIBLE * shrinkage.max(axis=1)] = np.nan
    return solved @ basis.moments / complements[:, None]


def _refitted_residual(design: Design, targets: Floats, k: Floats | float, row: int) -> Floats:
    weights = design.weights.copy()
    weights[row] -= min(weights[row], 1)
    fit = solve(design.reweighted(weights), targets, k)
    return targets[row] - (design.rows.take(np.array([row])) @ fit.coef + fit.intercept)[0]


def _on_row_space(design: Design, factors: Floats | float) -> tuple[Design, Floats]:
    """A dense design with the same ridge fits and no more columns than it needs; its factors."""
    if design.is_lazy or design.n_rows**2 > MAX_FACTOR_SIZE // 2:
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
