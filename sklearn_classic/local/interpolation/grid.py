"""Evaluating a piecewise Chebyshev interpolant on the cells of a k-d tree."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.chebyshev import chebpts2, chebvander

from ...core.arrays import Floats, Indices, Mask, row_slices
from ...core.threads import block_threads
from ..smoother.fits import Fits

# The Chebyshev points of each cell, along each column: a polynomial of degree 8.
NODES = chebpts2(9)
# The `slot` of a cell that has no interpolant.
NO_SLOT = -1


@dataclass(frozen=True)
class Grid:
    """A binary tree of cells, as arrays with one entry for each cell; the root is cell 0.

    A point goes to cell `child` if its coordinate `axis` is below `cut`, else to `child + 1`. A
    leaf is its own child, and its cut is infinite. `slot` is a leaf's index in `coefficients`, or
    `NO_SLOT`.
    """

    low: Floats
    high: Floats
    axis: Indices
    cut: Floats
    child: Indices
    slot: Indices
    coefficients: dict[str, Floats]
    depth: int

    def interpolate(self, queries: Floats, out: Fits) -> Mask:
        """Write the fit at each query that the grid covers, and return which those are."""
        covered = np.zeros(len(queries), dtype=bool)

        def fill(rows: slice) -> None:
            covered[rows] = self._fill(queries[rows], out[rows])

        if (self.slot != NO_SLOT).any():
            floats_per_fit = out.itemsize // np.dtype(np.float64).itemsize
            width = len(NODES) ** queries.shape[1] * floats_per_fit
            with block_threads() as map_blocks:
                list(map_blocks(fill, row_slices(len(queries), width)))
        return covered

    def _fill(self, queries: Floats, fits: Fits) -> Mask:
        inside = np.clip(queries, self.low[0], self.high[0])
        cells = self._leaves(inside)
        slots = self.slot.take(cells)
        low = self.low.take(cells, axis=0)
        high = self.high.take(cells, axis=0)
        positions = 2 * (inside - low) / (high - low) - 1  # From −1 to 1 across the cell.
        bases = [chebvander(x, len(NODES) - 1) for x in positions.T]
        for name in fits.dtype.names or ():
            values = self.coefficients[name].take(slots, axis=0)
            for basis in bases:
                values = np.einsum("qk,qk...->q...", basis, values)
            fits[name] = values
        return (slots != NO_SLOT) & (inside == queries).all(axis=1)

    def _leaves(self, points: Floats) -> Indices:
        """The leaf that holds each point."""
        if points.shape[1] == 1:
            # On a line, one bisection of the leaves' edges is quicker than the descent.
            leaves = np.flatnonzero(np.isinf(self.cut))
            leaves = leaves[np.argsort(self.low[leaves, 0])]
            inner_edges = self.low[leaves[1:], 0]
            return leaves.take(np.searchsorted(inner_edges, points[:, 0], side="right"))
        cells = np.zeros(len(points), dtype=np.intp)
        each = np.arange(len(points))
        for _ in range(self.depth):
            cells = self.child[cells] + (points[each, self.axis[cells]] >= self.cut[cells])
        return cells
