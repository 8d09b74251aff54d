"""Building the grid: adaptive piecewise Chebyshev interpolation of the local fits.

The box around the rows is halved until each cell's fits are a polynomial, to a tolerance. A cell
is solved at Chebyshev points, and its highest coefficients estimate the error. Cells that hold too
few rows to repay that work are left to the direct solver.
"""

from itertools import product

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from ...core.arrays import Floats, Indices
from ...core.design.moments import column_moments
from ...core.reporting import ProgressBar
from ..smoother import RANGE
from ..smoother.block import Fields, Fits
from ..smoother.direct import RunOptions, Smoother
from ..smoother.sample import Sample
from .grid import NODES, Grid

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


def build_grid(exact: Smoother, smoother: Smoother, options: RunOptions) -> Grid:
    """Refine level by level, with one batch of fits for each. `smoother` stands in for `exact`."""
    points, n_rows = smoother.sample.points, len(exact.sample)
    least_scale, most_scale = _scale_bounds(exact.sample)
    # What the queries expected at each row would cost to solve exactly, counted in grid nodes.
    direct_cost = smoother.sample.counts / smoother.index.total
    direct_cost *= max(n_rows, MOST_EXACT_ROWS) * n_rows / len(points)

    low, high = exact.sample.points.min(axis=0)[None], exact.sample.points.max(axis=0)[None]
    cells = np.zeros(len(points), dtype=np.intp)
    levels: list[tuple] = []
    tables = []
    with ProgressBar(options.verbose, "Grid", unit="cell") as bar:
        while len(low):
            middle = (low + high) / 2
            # Interpolating a cell is worthwhile if its queries would cost twice its nodes.
            is_worthwhile = (
                np.bincount(cells, direct_cost, len(low)) >= 2 * len(NODES) ** points.shape[1]
            )
            # Halving ends where a cell is as narrow as its own rounding, or the whole box's.
            is_worthwhile &= ((low < middle) & (middle < high)).all(axis=1)
            is_worthwhile &= len(levels) <= np.finfo(np.float64).nmant
            # Along each axis, a cell's error over its tolerance; or its width over the widest.
            excess = np.zeros_like(low)
            if is_worthwhile.any():
                # Tied rows can have a bandwidth of 0.
                widest = np.maximum(
                    _WIDEST * smoother.bandwidths(middle[is_worthwhile]), 1 / RANGE**2
                )
                excess[is_worthwhile] = (high - low)[is_worthwhile] / widest[:, None]
            solved = is_worthwhile & (excess <= 1).all(axis=1)
            table = _tabulate(smoother, low[solved], high[solved], RunOptions(options.n_jobs))
            excess[solved] = _errors(table, least_scale, most_scale)
            split = is_worthwhile & (excess.sum(axis=1) > 1)
            done = solved & ~split

            axis = excess.argmax(axis=1)
            cut = np.where(split, middle[np.arange(len(low)), axis], np.inf)
            levels.append((low, high, axis, cut, split, done))
            tables.append(table[done[solved]])
            bar.update(solved.sum())

            in_split_cell = split[cells]
            points, direct_cost, cells = (
                points[in_split_cell],
                direct_cost[in_split_cell],
                cells[in_split_cell],
            )
            left_child = 2 * np.cumsum(split) - 2
            cells = left_child[cells] + (points[np.arange(len(points)), axis[cells]] >= cut[cells])
            low, high = _children(low[split], high[split], axis[split], cut[split])

    table = np.concatenate(tables)
    coefficients = {name: table[name].copy() for name in table.dtype.names or ()}
    low, high, axis, cut, split, done = map(np.concatenate, zip(*levels, strict=True))
    # The cells are in breadth-first order, so the j-th split makes the cells 2j − 1 and 2j.
    child = np.where(split, 2 * np.cumsum(split) - 1, np.arange(len(split)))
    slot = np.where(done, np.cumsum(done) - 1, -1)
    return Grid(low, high, axis, cut, child, slot, coefficients, len(levels) - 1)


def _scale_bounds(sample: Sample) -> tuple[Floats, Floats]:
    """The least and the most that the tolerance for each target may be relative to.

    The most is its standard deviation. One wild target swells that, so a cell which the wild
    target does not reach is held to the interdecile range.
    """
    deviations = np.sqrt(column_moments(sample.targets, sample.weights).variance)
    # A constant target still needs a tolerance above 0.
    deviations = np.maximum(deviations, 1 / RANGE)
    some_targets = sample.targets[:: 1 + len(sample) // _ROWS_FOR_DECILES]
    low, high = np.quantile(some_targets, [0.1, 0.9], axis=0)
    return np.where(high > low, np.minimum(high - low, deviations), deviations), deviations


def _children(low: Floats, high: Floats, axis: Indices, cut: Floats) -> tuple[Floats, Floats]:
    low, high, left = np.repeat(low, 2, axis=0), np.repeat(high, 2, axis=0), 2 * np.arange(len(cut))
    high[left, axis] = low[left + 1, axis] = cut
    return low, high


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
        table[name] = np.moveaxis(np.tensordot(to_coefficients, table[name], (1, axis)), 0, axis)
    return table


def _errors(table: Fits, least_scale: Floats, most_scale: Floats) -> Floats:
    """Each cell's estimated error along each axis, as a multiple of what is allowed."""
    axes = tuple(range(1, table.ndim))
    sizes = np.abs(np.stack([table["variance"], table["leverage"]], axis=-1))
    sizes /= _RELATIVE_TOLERANCE * sizes.sum(axis=axes, keepdims=True)
    values = np.abs(table["value"])
    # The targets are centred on their median, so this sum bounds a cell's distance from it.
    scales = np.clip(values.sum(axis=axes, keepdims=True), least_scale, most_scale)
    sizes = np.concatenate([sizes, values / (_VALUE_TOLERANCE[len(axes)] * scales)], axis=-1)
    orders = range(_TAIL[len(axes)], len(NODES))
    tails = [sizes.take(orders, axis).sum(axis=axes) for axis in axes]
    return np.stack(tails, axis=1).max(axis=2)
