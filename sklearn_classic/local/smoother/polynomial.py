"""The terms of the local polynomial: 1, each column, and for degree 2 each product of two."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from ...core.arrays import Floats, Indices, Mask, row_slices
from .tolerances import LONG_SUM_ERROR


def count_terms(n_columns: int, degree: int) -> int:
    return math.comb(n_columns + degree, degree)


@cache
def pairs(size: int, width: int | None = None) -> tuple[Indices, Indices]:
    """All (i, j) with i <= j, i < size and j < width, which is `size` unless given."""
    first, second = np.triu_indices(size, m=width)
    return first, second


def terms(points: Floats, degree: int) -> Floats:
    """The terms (..., p) at points (..., d)."""
    parts: list[Floats] = [np.ones((*points.shape[:-1], 1))]
    if degree >= 1:
        parts.append(points)
    if degree == 2:
        first, second = pairs(points.shape[-1])
        parts.append(points[..., first] * points[..., second])
    return np.concatenate(parts, axis=-1)


def exponents(n_columns: int, degree: int) -> Floats:
    """The power (p − 1, d) of each column in each term but the constant, for degree 1 or 2."""
    linear = np.eye(n_columns)
    if degree == 1:
        return linear
    first, second = pairs(n_columns)
    return np.vstack([linear, linear[first] + linear[second]])


def gradients(coefficients: Floats, points: Floats, degree: int) -> Floats:
    """The gradients (q, t, d) of polynomials with coefficients (q, p, t), each at its point."""
    n_points, n_columns = points.shape
    slopes = np.zeros((n_points, n_columns, coefficients.shape[2]))
    if degree >= 1:
        slopes += coefficients[:, 1 : n_columns + 1]
    if degree == 2:
        first, second = pairs(n_columns)
        curvature = coefficients[:, n_columns + 1 :]
        slopes += np.eye(n_columns)[:, first] @ (curvature * points[:, second, None])
        slopes += np.eye(n_columns)[:, second] @ (curvature * points[:, first, None])
    return slopes.mT


@dataclass(frozen=True)
class Basis:
    """The terms that are linearly independent over all rows, and the others' `dependencies`.

    A full one-hot encoding, or the square of a 0/1 column, makes every local fit singular. At a
    query that satisfies the same dependencies, the fit on the `kept` terms has the same value.
    Each column of `dependencies` is a combination of all terms that is 0 at every row.
    """

    degree: int
    kept: Indices
    dependencies: Floats

    @property
    def has_dependencies(self) -> bool:
        return self.dependencies.size > 0

    def satisfied_by(self, queries: Floats) -> Mask:
        values = terms(queries, self.degree)
        slack = LONG_SUM_ERROR * (1 + np.abs(values) @ np.abs(self.dependencies))
        return np.asarray((np.abs(values @ self.dependencies) <= slack).all(axis=1))


def full_basis(n_columns: int, degree: int) -> Basis:
    """Every term. Under a ridge, dependent terms do no harm, and each has its own penalty."""
    n_terms = count_terms(n_columns, degree)
    return Basis(degree, np.arange(n_terms), np.zeros((n_terms, 0)))


def find_basis(points: Floats, degree: int) -> Basis:
    """Keep terms in order of degree, so that what they span is the same about any centre."""
    n_terms = count_terms(points.shape[1], degree)

    # 1. Reduce the rows' terms to the R of their QR factorisation, with columns of length 1.
    r_factor = np.zeros((0, n_terms))
    for rows in row_slices(len(points), n_terms):
        stacked = np.vstack([r_factor, terms(points[rows], degree)])
        r_factor = np.asarray(np.linalg.qr(stacked, mode="r"))
    norms = np.linalg.norm(r_factor, axis=0)
    norms[norms == 0] = 1
    r_factor /= norms

    # 2. Keep each term that is independent of those before it.
    is_kept = _independent_columns(r_factor)

    # 3. Write each of the others as a combination of the kept ones.
    combinations, *_ = np.linalg.lstsq(r_factor[:, is_kept], r_factor[:, ~is_kept], rcond=0)
    dependencies = -np.eye(n_terms)[:, ~is_kept]
    dependencies[is_kept] = combinations
    return Basis(degree, np.flatnonzero(is_kept), dependencies * (norms[0] / norms[:, None]))


def _independent_columns(matrix: Floats) -> Mask:
    """Which unit columns lie outside the span of those before them, by Gram-Schmidt."""
    is_independent = np.zeros(matrix.shape[1], dtype=bool)
    orthonormal = np.zeros_like(matrix)
    for column, rest in enumerate(matrix.T):
        for _ in range(2):  # The second pass restores the orthogonality that rounding lost.
            rest = rest - orthonormal @ (rest @ orthonormal)
        size = np.linalg.norm(rest)
        if size > LONG_SUM_ERROR:
            is_independent[column] = True
            orthonormal[:, column] = rest / size
    return is_independent
