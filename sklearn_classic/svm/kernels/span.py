"""An orthonormal basis of the space that some rows span, exact for columns in any units.

The rows' inner products cannot give it: beside the square of a Unix time, a column of ordinary
size is lost in their rounding.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from ...core.arrays import EPSILON, Floats, Indices, Matrix, dense


@dataclass(frozen=True)
class Span:
    """The vectors of the basis are the columns of `basis`, and the rows of `combinations` @ Z."""

    basis: Floats
    combinations: Floats

    @classmethod
    def of(cls, Z: Matrix) -> Self:
        """The span of the rows Z."""
        used = np.flatnonzero(dense(abs(Z).sum(axis=0)))  # The columns that are not all 0.
        values = dense(Z[:, used])
        rows = _independent_rows(values)
        # Householder's method keeps the digits of every column if the widest ones come first.
        order = np.argsort(-np.abs(values).max(axis=0), kind="stable")
        Q, R, pivots = linalg.qr(values[rows][:, order].T, mode="economic", pivoting=True)
        # Rows that span everything leave the columns as they are, so that a far value stays in one.
        is_complete = len(rows) == len(used)
        vectors = np.eye(len(used)) if is_complete else Q

        basis = np.zeros((Z.shape[1], len(rows)))
        basis[used[order]] = vectors
        combinations = np.zeros((len(rows), Z.shape[0]))
        combinations[:, rows[pivots]] = linalg.solve_triangular(R, Q.T @ vectors).T
        return cls(basis, combinations)


def _independent_rows(values: Floats) -> Indices:
    """Rows that span all the others. They are judged on columns, and rows, of a common size."""
    if not values.size:
        return np.empty(0, dtype=np.intp)
    sizes = np.nanmedian(np.where(values == 0, np.nan, np.abs(values)), axis=0)
    scaled = values / sizes
    lengths = np.linalg.norm(scaled, axis=1, keepdims=True)
    scaled /= np.where(lengths > 0, lengths, 1)
    R, pivots = linalg.qr(scaled.T, mode="r", pivoting=True)
    rank = np.count_nonzero(np.abs(R.diagonal()) > max(values.shape) * EPSILON)
    return pivots[:rank]
