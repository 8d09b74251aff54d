"""Cholesky factors of equal blocks on a diagonal, through LAPACK and with no new memory.

cvxopt asks for a factor of the same blocks in each iteration, under another diagonal. Fresh pages
cost more than a small factorisation, so each factor overwrites the last.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import blas, lapack

from ....core.arrays import Floats

# Overwrites a vector x with L⁻¹x or, given True, with L⁻ᵀx.
Substitution = Callable[[Floats, bool], None]

# A diagonal entry this large still has a square root and a square in float32.
_MOST_IN_FLOAT32 = 1e30


class EqualBlocks:
    """The blocks `K[i]`, of one size."""

    def __init__(self, K: Floats) -> None:
        self.K = K
        self.count, self.size = K.shape[:2]
        # A row for each block, with room for one more of its rows, as band storage needs.
        self._memory = np.zeros((self.count, self.size * (self.size + 1)))

    def times(self, x: Floats) -> Floats:
        return (self.K @ x.reshape(self.count, self.size, 1)).ravel()

    def factor(self, diagonal: Floats) -> Substitution | None:
        """The factor of K + `diagonal`, or None if that is not positive definite."""
        squares = self._filled(self._memory, diagonal)
        if self.count > 1:
            return self._factor_as_band(squares)
        root, failed = lapack.dpotrf(squares[0].T, lower=True, clean=False, overwrite_a=True)
        return self._unless(failed, partial(_substitute, root))

    def factor_in_float32(self, diagonal: Floats) -> Substitution | None:
        """The same for a single block, in half the time and with half the digits."""
        memory = self._memory.view(np.float32)[:, : self._memory.shape[1]]
        squares = self._filled(memory, diagonal.clip(max=_MOST_IN_FLOAT32))
        root, failed = lapack.spotrf(squares[0].T, lower=True, clean=False, overwrite_a=True)
        return self._unless(failed, partial(_substitute_in_float32, root))

    def _filled(self, memory: Floats, diagonal: Floats) -> Floats:
        """K + `diagonal`, written to `memory`."""
        squares = memory[:, : self.size**2].reshape(self.K.shape)
        squares[:] = self.K
        memory[:, :: self.size + 1] += diagonal.reshape(self.count, self.size)
        return squares

    def _factor_as_band(self, squares: Floats) -> Substitution | None:
        """All the blocks in one call, as one band matrix.

        Read in rows one longer than a block's, its upper triangle is LAPACK's band storage.
        """
        squares *= np.tri(self.size).T
        band = self._memory.reshape(-1, self.size + 1).T
        root, failed = lapack.dpbtrf(band, lower=True, ldab=self.size + 1, overwrite_ab=True)
        return self._unless(failed, partial(_substitute_in_band, root))

    def _unless(self, failed: int, substitution: Substitution) -> Substitution | None:
        if failed:
            self._memory[:] = 0  # The spare rows must not keep what a failure wrote there.
            return None
        return substitution


def _substitute(root: Floats, x: Floats, transposed: bool) -> None:
    blas.dtrsv(root, x, lower=True, trans=transposed, overwrite_x=True)


def _substitute_in_band(root: Floats, x: Floats, transposed: bool) -> None:
    blas.dtbsv(len(root) - 1, root, x, lower=True, trans=transposed, overwrite_x=True)


def _substitute_in_float32(root: Floats, x: Floats, transposed: bool) -> None:
    x[:] = blas.strsv(root, x.astype(np.float32), lower=True, trans=transposed, overwrite_x=True)
