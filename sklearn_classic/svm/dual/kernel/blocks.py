"""Dense blocks of the kernel matrix as one block-diagonal system, with an equality for each."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ....core.arrays import EPSILON, Floats, Indices
from ...kernels.stack import KernelStack
from ..qp.program import KKTSolver
from .cholesky import EqualBlocks, Substitution

# Equal blocks up to this size are held as one array, and factored in one call.
MOST_STACKED = 32
# A block that rounding has left indefinite is tried again, with these multiples of its ridge added.
_MORE_RIDGE = (1e3, 1e6, 1e9)
# From this size on, float32 halves the time of a factorisation.
_LEAST_IN_FLOAT32 = 200


class _Group(NamedTuple):
    """Neighbouring blocks of one size, and the `part` of the system's variables that they have."""

    blocks: EqualBlocks
    part: slice


class BlockSystem:
    """A `qp.program.System` with H = K + D, a column of ones in U for each block, and Λ = 0.

    Its blocks have the given `sizes`, in rising order, on some `variables` of a flattened stack.
    `curvatures` has a typical value of each block's. If it `allows_float32`, large ones are
    factored in that type while that succeeds.
    """

    def __init__(
        self,
        kernels: KernelStack,
        D: Floats | float,
        variables: Indices,
        sizes: Indices,
        allows_float32: bool,
    ) -> None:
        self._sizes = sizes
        self._starts = sizes.cumsum() - sizes
        self._tries_float32 = allows_float32 and kernels.is_bounded

        opens_group = (np.diff(sizes, prepend=0) > 0) | (sizes > MOST_STACKED)
        edges = [*self._starts[opens_group].tolist(), len(variables)]
        parts = [slice(start, end) for start, end in pairwise(edges)]
        tables = [
            variables[part].reshape(-1, size)
            for part, size in zip(parts, sizes[opens_group], strict=True)
        ]
        matrices, kernel_ridge = kernels.blocks(tables)

        # The variance of the rows in the kernel's space, which is K's typical curvature.
        diagonal = np.concatenate([K.diagonal(axis1=1, axis2=2).ravel() for K in matrices])
        mean_diagonal = self.tdot(diagonal) / sizes
        mean_entry = np.concatenate([K.sum(axis=(1, 2)) for K in matrices]) / sizes**2
        variances = np.maximum(mean_diagonal - mean_entry, EPSILON * mean_diagonal)
        self.curvatures = variances + self.tdot(np.broadcast_to(D, diagonal.shape)) / sizes

        # A step sums to 0, so a constant added to a block changes nothing. But the K of centred
        # rows is singular along the vector of ones, which the equality needs solved.
        constants = self.dot(variances / sizes)
        for K, part in zip(matrices, parts, strict=True):
            K += constants[part].reshape(len(K), -1, 1)
        self._groups = [
            _Group(EqualBlocks(K), part) for K, part in zip(matrices, parts, strict=True)
        ]

        # The ridge is a proximal term: it keeps a step from growing until rounding swamps it.
        self._ridge = 4 * EPSILON * sizes.repeat(sizes) * (diagonal + constants) + kernel_ridge
        self._diagonal = D + self._ridge

    def hessian(self, step: Floats) -> Floats:
        products = [blocks.times(step[part]) for blocks, part in self._groups]
        return self._diagonal * step + np.concatenate(products)

    def dot(self, phi: Floats) -> Floats:
        return phi.repeat(self._sizes)

    def tdot(self, step: Floats) -> Floats:
        return np.add.reduceat(step, self._starts)

    def penalty(self, phi: Floats) -> Floats:
        return np.zeros(len(phi))

    def projection(self, barrier: Floats, sums: Floats) -> tuple[Floats, Floats]:
        shares = 1 / (barrier + self.dot(self.curvatures))
        return shares * self.dot(sums / self.tdot(shares)), np.zeros(len(sums))

    def factor(self, barrier: Floats) -> KKTSolver:
        """A Cholesky factor L for each block, and its equality by the Schur complement."""
        diagonal = barrier + self._diagonal
        factors = [(self._cholesky(group, diagonal), group.part) for group in self._groups]

        def substituted(x: Floats, transposed: bool) -> Floats:
            for substitute, part in factors:
                substitute(x[part], transposed)
            return x

        ones = substituted(np.ones(len(diagonal)), transposed=False)
        schur = self.tdot(ones * ones)

        def solve(right: Floats, sums: Floats) -> tuple[Floats, Floats]:
            half = substituted(right.copy(), transposed=False)
            phi = (self.tdot(ones * half) - sums) / schur
            return substituted(half - self.dot(phi) * ones, transposed=True), phi

        return solve

    def _cholesky(self, group: _Group, diagonal: Floats) -> Substitution:
        blocks, part = group
        if self._tries_float32 and blocks.size >= _LEAST_IN_FLOAT32:
            if factor := blocks.factor_in_float32(diagonal[part]):
                return factor
            self._tries_float32 = False  # The later systems are no better conditioned.
        if factor := blocks.factor(diagonal[part]):
            return factor
        self._tries_float32 = False
        for multiple in _MORE_RIDGE:
            if factor := blocks.factor(diagonal[part] + multiple * self._ridge[part]):
                return factor
        raise np.linalg.LinAlgError("A block of the working sets is not positive definite.")
