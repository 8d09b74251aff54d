"""Spans: how far a row's score moves for each unit of its multiplier, while no row changes role.

Let M be K + D on the free support vectors, bordered by ones, and v a row's kernel values against
them, with a 1 added. The squared span S² is 1 / (M⁻¹)ᵢᵢ − Dᵢ for a free vector, and Kᵢᵢ − vᵀM⁻¹v
for any other. It is the squared distance, in the kernel's space, from the row to the affine hull of
the other free vectors: the span of Chapelle and Vapnik.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ...core.arrays import Floats, Indices, row_slices
from ...core.cholesky import inverse_root
from ..kernels.functions import squared_norms
from .optimum import Optimum
from .spaces import Against, Space

# Shares of K's diagonal that are added to it, as the free vectors may be linearly dependent. The
# later ones are for a precomputed kernel that has been rounded.
_JITTERS = 1e-10, 1e-8, 1e-6, 1e-4


class Projection(NamedTuple):
    """Some rows' `coordinates` in an orthonormal basis of the free vectors, a line for each row.

    The weights that give this nearest point of their span need not sum to 1. The `excess` is the
    further distance that it takes to make them so.
    """

    coordinates: Floats
    excess: Floats


@dataclass(frozen=True)
class FreeSystem:
    """M, factorised.

    A `constant` is added to every kernel value. As Σβ = 0 that changes no solution, and it makes
    K + D invertible wherever M is. `root` is W, with WWᵀ the inverse of that sum.
    """

    space: Space
    against_free: Against
    constant: float
    jitter: float
    root: Floats
    free_diagonal: Floats

    @classmethod
    def of(cls, space: Space, optimum: Optimum) -> Self:
        rows = optimum.rows[optimum.free]
        against_free = space.against(rows)
        constant = typical_value(space, optimum)
        matrix = np.empty((len(rows), len(rows)))
        for part in row_slices(len(rows), len(rows)):
            matrix[part] = against_free(rows[part])
        matrix += constant
        free_diagonal = optimum.diagonal[optimum.free]
        matrix[np.diag_indices(len(rows))] += free_diagonal
        sizes = matrix.diagonal().copy()
        root, jitter = inverse_root(matrix, _JITTERS)
        return cls(space, against_free, constant, jitter, root, free_diagonal + jitter * sizes)

    @cached_property
    def _ones(self) -> Floats:
        """Wᵀ1."""
        return self.root.sum(axis=0)

    @cached_property
    def _length(self) -> float:
        """‖Wᵀ1‖. With no free vector, the jitter leaves the intercept all but free to move."""
        return float(np.sqrt(self._ones @ self._ones + self.jitter / self.constant))

    @cached_property
    def _border(self) -> Floats:
        """u, where the inverse of M has WWᵀ − uuᵀ on the free vectors."""
        return self.root @ self._ones / self._length

    @cached_property
    def inverse_diagonal(self) -> Floats:
        """(M⁻¹)ᵢᵢ for each free vector."""
        squares = squared_norms(self.root)
        return np.maximum(squares - self._border**2, self.jitter * squares / 2)

    def inverse_rows(self, positions: Indices) -> Floats:
        """The rows of M⁻¹ of some free vectors, against them all."""
        border = self._border
        return self.root[positions] @ self.root.T - np.outer(border[positions], border)

    def project(self, rows: Indices) -> Projection:
        coordinates = (self.against_free(rows) + self.constant) @ self.root
        return Projection(coordinates, excess=(1 - coordinates @ self._ones) / self._length)

    def weights(self, projection: Projection, positions: Indices | slice = slice(None)) -> Floats:
        """M⁻¹v for each projected row: its nearest point in the affine hull, as weights."""
        in_span = projection.coordinates @ self.root[positions].T
        return in_span + np.outer(projection.excess, self._border[positions])

    def remainders(self, kernel: Floats, left: Projection, right: Projection) -> Floats:
        """K − vᵀM⁻¹v′ between two sets of projected rows, from the `kernel` between them."""
        explained = left.coordinates @ right.coordinates.T - np.outer(left.excess, right.excess)
        return kernel + self.constant - explained

    def squared_distances(self, rows: Indices, projection: Projection) -> Floats:
        """Kᵢᵢ − vᵀM⁻¹v for each of the projected `rows`."""
        explained = squared_norms(projection.coordinates) - projection.excess**2
        return np.maximum(self.space.diagonal(rows) + self.constant - explained, 0)


def typical_value(space: Space, optimum: Optimum) -> float:
    """The size of K + D's diagonal; or, if that is larger, of a score over a multiplier."""
    sample = optimum.sample
    diagonal = space.diagonal(optimum.rows[sample]) + optimum.diagonal[sample]
    return max(float(np.median(diagonal)), 1 / optimum.largest_multiplier)


def spans_from_kernel(system: FreeSystem, optimum: Optimum) -> Floats:
    """S² for each variable, or 0 if it is not a support vector."""
    spans = np.zeros(len(optimum.beta))
    spans[optimum.free] = np.maximum(1 / system.inverse_diagonal - system.free_diagonal, 0)
    bounded = np.flatnonzero((optimum.beta != 0) & ~optimum.is_free)
    for part in row_slices(len(bounded), max(len(optimum.free), system.space.width)):
        rows = optimum.rows[bounded[part]]
        spans[bounded[part]] = system.squared_distances(rows, system.project(rows))
    return spans
