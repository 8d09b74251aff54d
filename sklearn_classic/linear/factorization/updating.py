"""A Cholesky factor that is updated as its matrix gains or loses a row and a column."""

import math

import numpy as np
from scipy.linalg import blas, lapack

from ...core.arrays import Floats

# LAPACK applies so many reflections at once. For a single row, larger blocks only add work.
_BLOCK_SIZE = 8


class UpdatedCholesky:
    """R with RᵀR = A + damping·I, for a positive semi-definite A that starts empty.

    A change costs size², where a new factor costs size³. R is in LAPACK's packed storage, one
    column after the other, so that a new column moves nothing.
    """

    def __init__(self, damping: float, capacity: int) -> None:
        self.damping = damping
        self.size = 0
        self._packed = np.empty(_n_packed(capacity))

    def append(self, column: Floats) -> None:
        """Give A a last row and column. `column` ends with the entry on the diagonal."""
        new = self._column(self.size)
        above = new[:-1]
        if self.size > 0:  # BLAS refuses an empty matrix.
            above[:] = blas.dtpsv(self.size, self._packed, column[:-1], trans=True)
        new[-1] = math.sqrt(max(column[-1] - above @ above, 0) + self.damping)
        self.size += 1

    def delete(self, position: int) -> None:
        """Take this row and column out of A."""
        later = [self._column(index) for index in range(position + 1, self.size)]
        self.size -= 1
        if not later:
            return

        # 1. Unpack the later columns' entries in this row, and the triangle below them.
        row = np.array([[column[position] for column in later]])
        triangle = np.zeros((len(later), len(later)), order="F")
        for index, column in enumerate(later):
            triangle[: index + 1, index] = column[position + 1 :]

        # 2. Fold the row into the triangle, by the QR factorisation of one above the other.
        block_size = min(len(later), _BLOCK_SIZE)
        triangle, *_ = lapack.dtpqrt(l=0, nb=block_size, a=triangle, b=row, overwrite_a=True)

        # 3. Pack each later column one place earlier.
        for index, column in enumerate(later):
            moved = self._column(position + index)
            moved[:position] = column[:position]
            moved[position:] = triangle[: index + 1, index]

    def solve(self, b: Floats) -> Floats:
        """(RᵀR)⁻¹b, for a matrix b."""
        if self.size == 0:
            return b
        x, _ = lapack.dpptrs(self.size, self._packed, b)
        return x

    def _column(self, index: int) -> Floats:
        """A view of this column of R, down to the diagonal."""
        return self._packed[_n_packed(index) : _n_packed(index + 1)]


def _n_packed(size: int) -> int:
    return size * (size + 1) // 2
