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
        new = self._packed[_n_packed(self.size) : _n_packed(self.size + 1)]
        above = new[:-1]
        if self.size > 0:  # BLAS refuses an empty matrix.
            above[:] = blas.dtpsv(self.size, self._packed, column[:-1], trans=True)
        new[-1] = math.sqrt(max(column[-1] - above @ above, 0) + self.damping)
        self.size += 1

    def delete(self, position: int) -> None:
        """Take this row and column out of A."""
        R, _ = lapack.dtpttr(self.size, self._packed[: _n_packed(self.size)])
        self.size -= 1
        if position == self.size:
            return

        # 1. Fold this row of R into the later ones, by the QR factorisation of one above the other.
        later = slice(position + 1, None)
        block_size = min(self.size - position, _BLOCK_SIZE)
        triangle, *_ = lapack.dtpqrt(
            l=0, nb=block_size, a=R[later, later], b=R[None, position, later]
        )

        # 2. Move the later columns one place earlier.
        R[:position, position:-1] = R[:position, later]
        R[position:-1, position:-1] = triangle
        self._packed[: _n_packed(self.size)], _ = lapack.dtrttp(R[:-1, :-1])

    def solve(self, b: Floats) -> Floats:
        """(RᵀR)⁻¹b, for a matrix b."""
        if self.size == 0:
            return b
        x, _ = lapack.dpptrs(self.size, self._packed, b)
        return x


def _n_packed(size: int) -> int:
    return size * (size + 1) // 2
