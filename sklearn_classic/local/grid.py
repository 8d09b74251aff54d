"""Local fits solved on a grid that adapts to the data, and interpolated between its points.

The box around the rows is halved until each cell's fits are a polynomial, to a tolerance. A cell
is solved at Chebyshev points, and its highest coefficients estimate the error. Cells that hold too
few rows to repay that work are left to the exact solver.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.polynomial.chebyshev import chebpts2, chebvander

from ..core.arrays import Floats, Indices, Mask, row_slices
from ..core.reporting import ProgressBar
from ..core.threads import block_threads
from .condense import condensed
from .patch import Fields, Fits
from .smoother import Smoother, Workers

FIELDS: Fields = ("slopes", "variance", "leverage")

_NODES = chebpts2(9)
_TO_COEFFICIENTS = np.linalg.inv(chebvander(_NODES, len(_NODES) - 1))
# The coefficients from this order on stand for the error, by the number of columns. Under a span
# the exact curve is slightly jagged, and fewer coefficients can all be small by chance.
_TAIL = {1: 5, 2: 6}
# Bounds on that estimate: for values, in standard deviations of y, by the number of columns; and
# for the variance and the leverage, as a share of their size.
_VALUE_TOLERANCE = {1: 3.5e-5, 2: 1e-3}
_SHARE_TOLERANCE = 1e-2
# In a cell of more bandwidths than this, a feature could hide between the nodes.
_WIDEST = 4.0
# The grid is built as if at least this many queries will come, spread as the rows are.
_LEAST_QUERIES = 50_000
_DEEPEST = 60


@dataclass(frozen=True)
class Grid:
    """A binary tree of cells, as arrays with one entry for each cell; the root is cell 0.

    A point goes to cell `child` if its coordinate `axis` is below `cut`, else to `child + 1`. A
    leaf is its own child. `slot` is a leaf's place in `coefficients`, or -1 if it has none.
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

        if self.slot.max() >= 0:
            width = len(_NODES) ** queries.shape[1] * out.itemsize // 8
            with block_threads() as map_blocks:
                list(map_blocks(fill, row_slices(len(queries), width, 2**21)))
        return covered

    def _fill(self, queries: Floats, fits: Fits) -> Mask:
        inside = np.clip(queries, self.low[0], self.high[0])
        cells = self._leaves(inside)
        slots = self.slot.take(cells)
        low, high = self.low.take(cells, axis=0), self.high.take(cells, axis=0)
        bases = [chebvander(x, len(_NODES) - 1) for x in (2 * (inside - low) / (high - low) - 1).T]
        for name in fits.dtype.names or ():
            values = self.coefficients[name].take(slots, axis=0)
            for basis in bases:
                values = np.einsum("qk,qk...->q...", basis, values)
            fits[name] = values
        return (slots >= 0) & (inside == queries).all(axis=1)

    def _leaves(self, points: Floats) -> Indices:
        if points.shape[1] == 1:
            leaves = np.flatnonzero(np.isinf(self.cut))
            leaves = leaves[np.argsort(self.low[leaves, 0])]
            return leaves.take(np.searchsorted(self.low[leaves[1:], 0], points[:, 0], side="right"))
        cells, each = np.zeros(len(points), dtype=np.intp), np.arange(len(points))
        for _ in range(self.depth):
            cells = self.child[cells] + (points[each, self.axis[cells]] >= self.cut[cells])
        return cells


def build_grid(exact: Smoother, workers: Workers) -> Grid:
    """Refine level by level, with one batch of exact fits for each level."""
    smoother = condensed(exact) if exact.sample.points.shape[1] == 1 else exact
    points, n_rows = smoother.sample.points, len(exact.sample)
    tolerance = _VALUE_TOLERANCE[points.shape[1]] * _deviations(exact)
    # What the queries expected at each row would cost to solve exactly, counted in grid nodes.
    demand = smoother.sample.counts / smoother.index.total
    demand *= max(n_rows, _LEAST_QUERIES) * n_rows / len(points)

    low, high = exact.sample.points.min(axis=0)[None], exact.sample.points.max(axis=0)[None]
    cells = np.zeros(len(points), dtype=np.intp)
    levels: list[tuple] = []
    tables, n_cells, n_slots = [], 0, 0
    with ProgressBar(workers.verbose, "Grid", unit="cell") as bar:
        while len(low):
            middle = (low + high) / 2
            is_worth = np.bincount(cells, demand, len(low)) >= 2 * len(_NODES) ** points.shape[1]
            is_worth &= ((low < middle) & (middle < high)).all(axis=1) & (len(levels) < _DEEPEST)
            # A cell's flaw along each axis: its width, until it is narrow enough to be solved.
            flaws = np.zeros_like(low)
            if is_worth.any():
                widest = np.maximum(_WIDEST * smoother.bandwidths(middle[is_worth]), 1e-200)
                flaws[is_worth] = (high - low)[is_worth] / widest[:, None]
            solved = is_worth & (flaws <= 1).all(axis=1)
            table = _tabulate(smoother, low[solved], high[solved], workers.quiet)
            flaws[solved] = _errors(table, tolerance)
            split = is_worth & (flaws.sum(axis=1) > 1)
            done = solved & ~split

            axis, each = flaws.argmax(axis=1), np.arange(len(low))
            cut = np.where(split, middle[each, axis], np.inf)
            first = 2 * np.cumsum(split) - 2
            child = n_cells + np.where(split, len(low) + first, each)
            slot = np.where(done, n_slots + np.cumsum(done) - 1, -1)
            levels.append((low, high, axis, cut, child, slot))
            tables.append(table[done[solved]])
            n_cells, n_slots = n_cells + len(low), n_slots + done.sum()
            bar.update(solved.sum())

            goes_on = split[cells]
            points, demand, cells = points[goes_on], demand[goes_on], cells[goes_on]
            cells = first[cells] + (points[np.arange(len(points)), axis[cells]] >= cut[cells])
            low, high = _children(low[split], high[split], axis[split], cut[split])

    table = np.concatenate(tables)
    coefficients = {name: table[name].copy() for name in ("value", *FIELDS)}
    low, high, axis, cut, child, slot = map(np.concatenate, zip(*levels, strict=True))
    return Grid(low, high, axis, cut, child, slot, coefficients, len(levels) - 1)


def _deviations(smoother: Smoother) -> Floats:
    """Each target's standard deviation, kept above the rounding error of the fits."""
    targets, mass = smoother.sample.targets, smoother.sample.mass
    mass /= mass.sum()
    centred = targets - np.einsum("m,mt->t", mass, targets)
    return np.maximum(np.sqrt(np.einsum("m,mt,mt->t", mass, centred, centred)), 1e-30)


def _children(low: Floats, high: Floats, axis: Indices, cut: Floats) -> tuple[Floats, Floats]:
    low, high, left = np.repeat(low, 2, axis=0), np.repeat(high, 2, axis=0), 2 * np.arange(len(cut))
    high[left, axis] = low[left + 1, axis] = cut
    return low, high


def _tabulate(smoother: Smoother, low: Floats, high: Floats, workers: Workers) -> Fits:
    """The Chebyshev coefficients of every field: an axis of cells, then one for each column."""
    n_cells, n_columns = low.shape
    shares = (np.array(list(product(_NODES, repeat=n_columns))) + 1) / 2
    nodes = low[:, None] + shares * (high - low)[:, None]
    table = smoother.at(nodes.reshape(-1, n_columns), workers, FIELDS)
    table = table.reshape(n_cells, *[len(_NODES)] * n_columns)
    for name, axis in product(("value", *FIELDS), range(1, n_columns + 1)):
        table[name] = np.moveaxis(np.tensordot(_TO_COEFFICIENTS, table[name], (1, axis)), 0, axis)
    return table


def _errors(table: Fits, tolerance: Floats) -> Floats:
    """Each cell's estimated error along each axis, as a multiple of what is allowed."""
    axes = tuple(range(1, table.ndim))
    sizes = np.abs(np.stack([table["variance"], table["leverage"]], axis=-1))
    sizes /= _SHARE_TOLERANCE * sizes.sum(axis=axes, keepdims=True)
    sizes = np.concatenate([sizes, np.abs(table["value"]) / tolerance], axis=-1)
    orders = range(_TAIL[len(axes)], len(_NODES))
    tails = [sizes.take(orders, axis).sum(axis=axes) for axis in axes]
    return np.stack(tails, axis=1).max(axis=2)
