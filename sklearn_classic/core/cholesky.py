"""Cholesky's factorisation of a matrix that rounding may have left singular or indefinite."""

from collections.abc import Callable, Iterable

import numpy as np
from scipy.linalg import lapack

from .arrays import Floats

# Added in turn to a unit diagonal, until a matrix with dependent columns can be factorised.
_JITTERS = 1e-15, 1e-13, 1e-10, 1e-6


def jittered_cholesky(matrix: Floats, jitters: Iterable[float]) -> tuple[Floats, float]:
    """Upper triangular R with RᵀR = matrix + jitter·I, and the first of `jitters` that gives one.

    Only the upper triangle of `matrix` is read. Raises `LinAlgError` if no jitter is enough.
    """
    for jitter in jitters:
        shifted = np.array(matrix, dtype=np.float64, order="F")
        shifted.flat[:: len(shifted) + 1] += jitter
        upper, failed = lapack.dpotrf(shifted, overwrite_a=True)
        if not failed:
            return upper, float(jitter)
    raise np.linalg.LinAlgError("The matrix is not positive definite, even with jitter.")


def inverse_root(matrix: Floats, jitters: Iterable[float] = _JITTERS) -> tuple[Floats, float]:
    """Upper triangular W with WWᵀ = A⁻¹, and the share of A's diagonal that was added to it first.

    So xᵀA⁻¹x is ‖xᵀW‖². A is positive semi-definite, and is overwritten.
    """
    if not len(matrix):  # LAPACK refuses an empty matrix.
        return matrix, min(jitters)
    roots = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1))
    matrix /= roots
    matrix /= roots[:, None]
    upper, jitter = jittered_cholesky(matrix.T, jitters)
    inverse, _ = lapack.dtrtri(upper, overwrite_c=True)
    inverse /= roots[:, None]
    return inverse, jitter


def definite_solver(matrix: Floats) -> Callable[[Floats], Floats]:
    """A function that solves Ax = b for a positive semi-definite A, scaled to a unit diagonal."""
    roots = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1))
    upper, _ = jittered_cholesky(matrix / roots / roots[:, None], _JITTERS)

    def solve(right: Floats) -> Floats:
        # The transposes divide each row, whether `right` is a vector or a matrix.
        scaled, _ = lapack.dpotrs(upper, (right.T / roots).T)
        return (scaled.T / roots).T

    return solve
