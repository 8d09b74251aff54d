"""The variance xᵀH⁻¹x of each row's scores, from a matrix that is square in the rows.

Let A be the rows, each times the root of its loss's weighted Hessian, so that H = AᵀA + Λ for the
ridge Λ. By Woodbury's identity the hat matrix AH⁻¹Aᵀ is I − B⁻¹, with B = I + AΛ⁻¹Aᵀ. Columns with
little or no ridge would swamp B, so they stay out of it, and join by a Schur complement.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from ...core.arrays import Floats, Indices, Mask, Matrix, dense, row_slices
from ...core.cholesky import inverse_root
from ...core.design.moments import weighted_squares
from ..factorization.limits import ILL_CONDITIONED
from .optimum import Optimum, term_values

# A variance is a leverage divided by a curvature, so this floor leaves it half its digits.
_LEAST_STATE = 1e-8


def size(optimum: Optimum) -> int:
    """The side of the largest square matrix that `variances` needs."""
    n_scores = np.count_nonzero(optimum.weights) * optimum.n_outputs
    return int(max(n_scores, np.count_nonzero(optimum.active.ridge == 0)))


def variances(optimum: Optimum) -> Iterator[tuple[slice | Indices, Floats]]:
    """As in `primal`, for the rows that have a weight. Adding to all classes' scores is ignored."""
    active = optimum.active
    n_outputs = optimum.n_outputs
    rows = np.flatnonzero(optimum.weights)
    terms, positions = np.unique(active.terms, return_inverse=True)
    values = term_values(optimum.design, rows, terms)
    state = np.maximum(optimum.state[rows], _LEAST_STATE)
    if n_outputs > 1:
        state /= state.sum(axis=1, keepdims=True)
    scales = np.sqrt(optimum.weights[rows, None] * state)
    roots = _hessian_roots(state, scales)

    # 1. Form B, with a row and a column for each output of each row, and invert its root.
    is_apart = _would_swamp(
        weighted_squares(values, optimum.weights[rows])[positions], active.ridge
    )
    matrix = np.eye(len(rows) * n_outputs)
    for output in active.by_output:
        chosen = (active.outputs == output) & ~is_apart
        kernel = _kernel(values[:, positions[chosen]], active.ridge[chosen])
        _add_kernel(matrix, kernel, roots[:, output])
    root, _ = inverse_root(matrix)

    # 2. Bring in the other columns.
    apart = dense(values[:, positions[is_apart]])[:, :, None] * roots[:, active.outputs[is_apart]]
    whitened = root.T @ apart.swapaxes(1, 2).reshape(len(root), -1)
    schur = whitened.T @ whitened + np.diag(active.ridge[is_apart])
    schur_root, _ = inverse_root(schur)
    explained = root @ (whitened @ schur_root)

    # 3. Divide each row's block of the hat matrix by its curvatures.
    hats = np.eye(n_outputs) - _row_blocks(root, len(rows)) + _row_blocks(explained, len(rows))
    yield rows, hats / scales[:, :, None] / scales[:, None, :]


def _hessian_roots(state: Floats, scales: Floats) -> Floats:
    """R with RRᵀ for each row's weighted Hessian, of shape (rows, outputs, outputs)."""
    n_outputs = state.shape[1]
    if n_outputs == 1:
        return scales[:, :, None]
    return (np.eye(n_outputs) - state[:, :, None]) * scales[:, None, :]


def _would_swamp(squares: Floats, ridge: Floats) -> Mask:
    """The coefficients with no ridge, or whose column's share of B is far above the usual one."""
    is_free = ridge == 0
    if is_free.all():
        return is_free
    shares = squares / np.where(is_free, 1, ridge)
    return is_free | (shares > ILL_CONDITIONED**2 * np.median(shares[~is_free]))


def _kernel(values: Matrix, ridge: Floats) -> Floats:
    """XΛ⁻¹Xᵀ."""
    units = 1 / np.sqrt(ridge)
    scaled = values @ sparse.diags_array(units) if sparse.issparse(values) else values * units
    return dense(scaled @ scaled.T)


def _add_kernel(matrix: Floats, kernel: Floats, roots: Floats) -> None:
    """Add one output's part of AΛ⁻¹Aᵀ. `roots` has that output's row of each row's root."""
    n_rows, n_outputs = roots.shape
    by_row = matrix.reshape(n_rows, n_outputs, -1)
    for rows in row_slices(n_rows, n_outputs * len(matrix)):
        right = (kernel[rows, :, None] * roots).reshape(-1, 1, len(matrix))
        by_row[rows] += roots[rows, :, None] * right


def _row_blocks(root: Floats, n_rows: int) -> Floats:
    """Each row's block on the diagonal of root·rootᵀ."""
    by_row = root.reshape(n_rows, len(root) // n_rows, root.shape[1])
    return np.einsum("iaj,ibj->iab", by_row, by_row)
