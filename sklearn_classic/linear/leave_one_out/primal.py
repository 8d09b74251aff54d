"""The variance xᵀH⁻¹x of each row's scores, from the Hessian H by the active coefficients."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack

from ...core.arrays import (
    BLOCK_BYTES,
    BUFFER_BYTES,
    TILE_BYTES,
    Floats,
    Indices,
    Matrix,
    dense,
    row_slices,
)
from ...core.cholesky import inverse_root
from ...core.design.blocks import weighted_gram
from .optimum import Optimum

# Shares of the diagonal that are added to a Hessian. The first bounds the inverse along dependent
# columns, so that its rounding leaves each variance six digits.
_JITTERS = 1e-10, 1e-6
# Even at the most active coefficients this holds some hundreds of rows, which keeps BLAS busy.
_LARGEST_BLOCK = 4 * BUFFER_BYTES


def hessian(optimum: Optimum) -> Floats:
    """The Hessian of the mean loss."""
    size = len(optimum.active)
    total = np.zeros((size, size))
    for rows in _blocks(optimum):
        total += _block_hessian(optimum, rows)
    if optimum.n_outputs > 1:
        _curve_common_shifts(total, optimum)
    return total


def _curve_common_shifts(hessian: Floats, optimum: Optimum) -> None:
    """Give the Hessian some curvature along a term's coefficients for all classes at once.

    The loss is flat that way, so no step goes there, and the inverse would only lose digits to it.
    """
    active = optimum.active
    smooth = np.flatnonzero(~active.has_kink)
    # A term with no kink is active for every class. Each row of this is one term's coefficients.
    by_term = smooth.reshape(optimum.n_outputs, -1).T
    curvatures = hessian.diagonal()[by_term].mean(axis=1) / optimum.n_outputs
    hessian[by_term[:, :, None], by_term[:, None, :]] += curvatures[:, None, None]


def _block_hessian(optimum: Optimum, rows: slice) -> Floats:
    columns = optimum.columns(rows)
    weights = optimum.weights[rows]
    state = optimum.state[rows]
    if optimum.n_outputs == 1:
        return weighted_gram(columns, weights * state[:, 0])
    # A row's Hessian has −p·p′ between two classes, and p(1 − p) within one.
    active = optimum.active
    total = weighted_gram(_times(columns, state[:, active.outputs]), weights)
    np.negative(total, out=total)
    for output, own in active.by_output.items():
        curvatures = optimum.curvatures[rows, output]
        total[own, own] = weighted_gram(columns[:, own], weights * curvatures)
    return total


def _times(columns: Matrix, factors: Floats) -> Matrix:
    return columns * factors if isinstance(columns, np.ndarray) else (columns * factors).tocsr()


def penalised_inverse(matrix: Floats, ridge: Floats) -> Floats:
    """The inverse of `matrix` + diag(`ridge`). It overwrites `matrix`."""
    if len(matrix) == 0:  # LAPACK refuses an empty matrix.
        return matrix
    matrix[np.diag_indices(len(matrix))] += ridge
    root, _ = inverse_root(matrix, _JITTERS)
    # The product of the root with its transpose comes as an upper triangle.
    upper, _ = lapack.dlauum(root, overwrite_c=True)
    np.add(upper, upper.T, out=matrix)
    np.fill_diagonal(matrix, upper.diagonal())
    return matrix


def variances(optimum: Optimum, inverse: Floats) -> Iterator[tuple[slice | Indices, Floats]]:
    """Blocks of rows, each with its variances, of shape (rows, outputs, outputs)."""
    by_output = optimum.active.by_output
    for rows in _blocks(optimum):
        columns = optimum.columns(rows)
        values = dense(columns)
        found = np.zeros((len(values), optimum.n_outputs, optimum.n_outputs))
        for first, own in by_output.items():
            # The matrix is symmetric, so only this output and the later ones are needed.
            solved = columns[:, own] @ inverse[own, own.start :]
            solved *= values[:, own.start :]
            later = [output for output in by_output if output >= first]
            starts = [by_output[output].start - own.start for output in later]
            sums = np.add.reduceat(solved, starts, axis=1)
            found[:, first, later] = sums
            found[:, later, first] = sums
        yield rows, found


def _blocks(optimum: Optimum) -> list[slice]:
    """Rows that stay in cache, unless they would be too few to repay a pass over the Hessian."""
    design = optimum.design
    least = BLOCK_BYTES if design.is_sparse else TILE_BYTES
    hessian_bytes = 8 * len(optimum.active) ** 2
    n_bytes = min(max(least, hessian_bytes), _LARGEST_BLOCK)
    return row_slices(design.n_rows, len(optimum.active) + optimum.n_outputs**2, n_bytes)
