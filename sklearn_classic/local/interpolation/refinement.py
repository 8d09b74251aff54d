"""Building the grid: adaptive piecewise Chebyshev interpolation of the local fits.

The box around the rows is halved until each cell's fits are a polynomial, to a tolerance. A cell
is solved at Chebyshev points, and its highest coefficients estimate the error. Cells that hold too
few rows to repay that work are left to the direct solver.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from ...core.arrays import Floats, Indices, Mask
from ...core.design.moments import column_moments
from ...core.reporting import ProgressBar
from ..smoother.direct import RunOptions, Smoother
from ..smoother.fits import Fields, Fits
from ..smoother.sample import Sample
from ..smoother.tolerances import MAX_SCALE_RATIO
from .grid import NO_SLOT, NODES, Grid

# The coefficients from this order on stand for the error, by the number of columns. Under a span
# the exact curve is slightly jagged, and fewer coefficients can all be small by chance.
_TAIL = {1: 5, 2: 6}
# Bounds on that estimate: for values, in standard deviations of y, by the number of columns; and
# for the variance and the leverage, as a share of their size.
_VALUE_TOLERANCE = {1: 3.5e-5, 2: 1e-3}
_RELATIVE_TOLERANCE = 1e-2
# Enough rows to place the deciles of y within a few percent.
_ROWS_FOR_DECILES = 10_000
# In a cell of more bandwidths than this, a feature could hide between the nodes.
_WIDEST = 4.0
# Past this many rows, predicting them all directly takes many seconds. The grid is built as if at
# least as many queries will come, spread as the rows are.
MOST_EXACT_ROWS = 50_000
# Interpolating a cell is worthwhile if its queries would cost this many times its nodes.
_LEAST_SAVING = 2
# After this many halvings, a cell is as narrow as the rounding of the whole box.
_MAX_DEPTH = np.finfo(np.float64).nmant


@dataclass(frozen=True)
class _Level:
    """The cells at one depth of the tree. Their first four arrays are as in `Grid`.

    A cell is split, interpolated, or left to the direct solver. `table` has the coefficients of
    those that are interpolated.
    """

    low: Floats
    high: Floats
    axis: Indices
    cut: Floats
    is_split: Mask
    is_interpolated: Mask
    table: Fits

    def children(self) -> tuple[Floats, Floats]:
        """The low and the high corners of the next level's cells: two for each that is split."""
        low = np.repeat(self.low[self.is_split], 2, axis=0)
        high = np.repeat(self.high[self.is_split], 2, axis=0)
        axis = self.axis[self.is_split]
        cut = self.cut[self.is_split]
        left = 2 * np.arange(len(cut))
        high[left, axis] = cut
        low[left + 1, axis] = cut
        return low, high


@dataclass(frozen=True)
class _Demand:
    """Where queries are expected: at `points`, which lie in these `cells` of a level.

    `costs` are what they would cost to solve exactly, counted in grid nodes.
    """

    points: Floats
    costs: Floats
    cells: Indices

    @classmethod
    def at_root(cls, smoother: Smoother, n_exact_rows: int) -> "_Demand":
        points = smoother.sample.points
        n_queries = max(n_exact_rows, MOST_EXACT_ROWS)
        shares = smoother.sample.counts / smoother.index.total
        costs = shares * (n_queries * n_exact_rows / len(points))
        return cls(points, costs, cells=np.zeros(len(points), dtype=np.intp))

    def below(self, level: _Level) -> "_Demand":
        """The demand in the children of this level's cells."""
        descends = level.is_split[self.cells]
        points = self.points[descends]
        cells = self.cells[descends]
        left_child = 2 * np.cumsum(level.is_split) - 2
        goes_right = points[np.arange(len(points)), level.axis[cells]] >= level.cut[cells]
        return _Demand(points, self.costs[descends], left_child[cells] + goes_right)


def build_grid(exact: Smoother, smoother: Smoother, options: RunOptions) -> Grid:
    """Refine level by level, with one batch of fits for each. `smoother` stands in for `exact`."""
    least_scale, most_scale = _scale_bounds(exact.sample)
    demand = _Demand.at_root(smoother, len(exact.sample))
    low = exact.sample.points.min(axis=0, keepdims=True)
    high = exact.sample.points.max(axis=0, keepdims=True)
    levels: list[_Level] = []
    with ProgressBar(options.verbose, "Grid", unit="cell") as bar:
        while len(low):
            # 1. Leave to the direct solver the cells that would not repay their nodes.
            is_worthwhile = _is_worthwhile(low, high, demand, depth=len(levels))

            # 2. Solve the others at their nodes, unless they are too wide. Along each axis, a
            # cell's excess is its width over the widest; once solved, its error over the tolerance.
            excess = np.zeros_like(low)
            if is_worthwhile.any():
                excess[is_worthwhile] = _widths(smoother, low[is_worthwhile], high[is_worthwhile])
            is_solved = is_worthwhile & (excess <= 1).all(axis=1)
            table = _tabulate(smoother, low[is_solved], high[is_solved], RunOptions(options.n_jobs))
            excess[is_solved] = _errors(table, least_scale, most_scale)
            bar.update(is_solved.sum())

            # 3. Halve the cells that are too wide or too inexact, along their worst axis.
            is_split = is_worthwhile & (excess.sum(axis=1) > 1)
            axis = excess.argmax(axis=1)
            middle = (low + high) / 2
            level = _Level(
                low=low,
                high=high,
                axis=axis,
                cut=np.where(is_split, middle[np.arange(len(low)), axis], np.inf),
                is_split=is_split,
                is_interpolated=is_solved & ~is_split,
                table=table[~is_split[is_solved]],
            )
            levels.append(level)
            demand = demand.below(level)
            low, high = level.children()
    return _joined(levels)


def _is_worthwhile(low: Floats, high: Floats, demand: _Demand, depth: int) -> Mask:
    """Which cells expect enough queries to repay their nodes, and are wider than rounding."""
    n_cells, n_columns = low.shape
    costs = np.bincount(demand.cells, weights=demand.costs, minlength=n_cells)
    repays = costs >= _LEAST_SAVING * len(NODES) ** n_columns
    middle = (low + high) / 2
    can_be_halved = ((low < middle) & (middle < high)).all(axis=1)
    return repays & can_be_halved & (depth <= _MAX_DEPTH)


def _widths(smoother: Smoother, low: Floats, high: Floats) -> Floats:
    """Each cell's width along each axis, as a multiple of what is allowed."""
    widest = _WIDEST * smoother.bandwidths((low + high) / 2)
    # Tied rows can have a bandwidth of 0.
    widest = np.maximum(widest, 1 / MAX_SCALE_RATIO**2)
    return (high - low) / widest[:, None]


def _joined(levels: list[_Level]) -> Grid:
    is_split = np.concatenate([level.is_split for level in levels])
    is_interpolated = np.concatenate([level.is_interpolated for level in levels])
    table = np.concatenate([level.table for level in levels])
    return Grid(
        low=np.concatenate([level.low for level in levels]),
        high=np.concatenate([level.high for level in levels]),
        axis=np.concatenate([level.axis for level in levels]),
        cut=np.concatenate([level.cut for level in levels]),
        # The cells are in breadth-first order, so the j-th split makes the cells 2j − 1 and 2j.
        child=np.where(is_split, 2 * np.cumsum(is_split) - 1, np.arange(len(is_split))),
        slot=np.where(is_interpolated, np.cumsum(is_interpolated) - 1, NO_SLOT),
        coefficients={name: table[name].copy() for name in table.dtype.names or ()},
        depth=len(levels) - 1,
    )


def _scale_bounds(sample: Sample) -> tuple[Floats, Floats]:
    """The least and the most that the tolerance for each target may be relative to.

    The most is its standard deviation. One wild target swells that, so a cell which the wild
    target does not reach is held to the interdecile range.
    """
    deviations = np.sqrt(column_moments(sample.targets, sample.weights).variance)
    # A constant target still needs a tolerance above 0.
    deviations = np.maximum(deviations, 1 / MAX_SCALE_RATIO)
    some_targets = sample.targets[:: 1 + len(sample) // _ROWS_FOR_DECILES]
    low, high = np.quantile(some_targets, [0.1, 0.9], axis=0)
    return np.where(high > low, np.minimum(high - low, deviations), deviations), deviations


def _tabulate(smoother: Smoother, low: Floats, high: Floats, options: RunOptions) -> Fits:
    """The Chebyshev coefficients of every field: an axis of cells, then one for each column."""
    n_cells, n_columns = low.shape
    fractions = (np.array(list(product(NODES, repeat=n_columns))) + 1) / 2
    nodes = low[:, None] + fractions * (high - low)[:, None]
    fields: Fields = ("slopes", "variance", "leverage")
    if smoother.sample.precisions is not None:
        fields = (*fields, "squared_norm")
    table = smoother.at(nodes.reshape(-1, n_columns), options, fields)
    table = table.reshape(n_cells, *[len(NODES)] * n_columns)
    to_coefficients = np.linalg.inv(chebvander(NODES, len(NODES) - 1))
    for name, axis in product(("value", *fields), range(1, n_columns + 1)):
        transformed = np.tensordot(to_coefficients, table[name], axes=(1, axis))
        table[name] = np.moveaxis(transformed, 0, axis)
    return table


def _errors(table: Fits, least_scale: Floats, most_scale: Floats) -> Floats:
    """Each cell's estimated error along each axis, as a multiple of what is allowed."""
    axes = tuple(range(1, table.ndim))
    n_columns = len(axes)

    # 1. Divide the size of each coefficient by its field's tolerance.
    relative = np.abs(np.stack([table["variance"], table["leverage"]], axis=-1))
    relative /= _RELATIVE_TOLERANCE * relative.sum(axis=axes, keepdims=True)
    values = np.abs(table["value"])
    # The targets are centred on their median, so this sum bounds a cell's distance from it.
    scales = np.clip(values.sum(axis=axes, keepdims=True), least_scale, most_scale)
    values /= _VALUE_TOLERANCE[n_columns] * scales
    sizes = np.concatenate([relative, values], axis=-1)

    # 2. Sum the highest orders along each axis, and take the worst field.
    orders = range(_TAIL[n_columns], len(NODES))
    tails = [sizes.take(orders, axis).sum(axis=axes) for axis in axes]
    return np.stack(tails, axis=1).max(axis=2)
