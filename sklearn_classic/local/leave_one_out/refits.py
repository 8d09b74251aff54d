"""The fit at a training row, without one observation of it.

The bandwidth or span, the columns' scaling, the ridge and the robustness weights stay as they are.
A span's radius is found again, as it holds a share of the rows that remain.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...core.arrays import Floats, Mask
from ..smoother.direct import RunOptions, Smoother
from ..smoother.fits import Fields, Fits, empty_fits
from ..smoother.left_out import own_rows
from ..smoother.sample import Sample
from ..smoother.weights import LocalModel, find_radii
from ..surface.evaluation import Surface
from .observations import Observations

# On a grid, an observation of more leverage than this is solved for directly. Few rows are in its
# reach, so that is cheap.
_MOST_LEVERAGE = 0.01
# So is one without which a span's radius grows by more than this share. In standard deviations of
# y, the fit moves by about the share if the span is far too wide, and by much less if it is not.
_MOST_WIDENING = 1e-3


def left_out_values(surface: Surface, observations: Observations, options: RunOptions) -> Floats:
    """The surface's value (observations, t) at each observation, without it.

    On a grid that is y − (y − fit) / (1 − leverage), to about the grid's accuracy.
    """
    if surface.grid is None:
        return left_out_fits(surface.smoother, observations, options)["value"]

    # 1. Read the fits and the leverages from the grid.
    distinct, inverse = observations.distinct()
    rows = surface.sample[distinct.rows]
    fits = surface.at(rows.points, options, ["leverage"])
    leverage = rows.with_precision(fits["leverage"] * distinct.removed * rows.robustness)

    # 2. Use the formula where it holds. On two columns, finding each radius would cost as much as
    # solving, and one row of many hardly moves it.
    by_formula = leverage < _MOST_LEVERAGE
    if surface.model.span is not None and rows.points.shape[1] == 1:
        by_formula &= _keeps_radius(surface.smoother, distinct)
    errors = (rows.targets - fits["value"]) / np.where(by_formula, 1 - leverage, 1)[:, None]
    values = rows.targets - errors

    # 3. Solve for the others.
    rest = ~by_formula
    values[rest] = left_out_fits(surface.smoother, distinct[rest], options)["value"]
    return values[inverse]


def _keeps_radius(smoother: Smoother, observations: Observations) -> Mask:
    """Whether the span's radius at each observation is nearly the same without it."""
    queries = smoother.sample.points[observations.rows]
    left_out = own_rows(smoother.sample, observations.rows, observations.removed)
    (before,) = find_radii([smoother.model], smoother.index, queries, left_out=None)
    after = np.empty_like(before)
    for model, has_unit in _models_of_refits(smoother.model, observations):
        (radii,) = find_radii([model], smoother.index, queries[has_unit], left_out[has_unit])
        after[has_unit] = radii
    return np.abs(after - before) <= _MOST_WIDENING * before


def left_out_fits(
    smoother: Smoother, observations: Observations, options: RunOptions, fields: Fields = ()
) -> Fits:
    """The smoother's exact fit at each observation, without it."""
    sample = smoother.sample
    distinct, inverse = observations.distinct()
    fits = empty_fits(len(distinct), sample, fields)
    is_whole_row = distinct.removed == sample.counts[distinct.rows]
    leaves_constant = is_whole_row & _varies_a_column_alone(sample)[distinct.rows]
    for model, has_unit in _models_of_refits(smoother.model, distinct):
        is_usual = has_unit & ~leaves_constant
        left_out = own_rows(sample, distinct.rows[is_usual], distinct.removed[is_usual])
        queries = sample.points[left_out.own]
        fits[is_usual] = smoother.fits_of([model], queries, options, fields, left_out)[0]

        # A refit ignores a column that has become constant: as if the query had that value too.
        for index in np.flatnonzero(has_unit & leaves_constant):
            row = distinct.rows[index]
            others = sample[np.arange(len(sample)) != row]
            is_constant = np.ptp(others.points, axis=0) == 0
            query = np.where(is_constant, others.points[:1], sample.points[row])
            refit = type(smoother)(others, model)
            fits[[index]] = refit.at(query, RunOptions(), fields)
    return fits[inverse]


def _models_of_refits(
    model: LocalModel, observations: Observations
) -> Iterator[tuple[LocalModel, Mask]]:
    """The model with each unit of weight that a refit has, and the refits that have it."""
    for unit in np.unique(observations.units):
        yield replace(model, unit=float(unit)), observations.units == unit


def _varies_a_column_alone(sample: Sample) -> Mask:
    """The rows without which a column is constant, such as the only row of a one-hot level."""
    differs = sample.points != np.median(sample.points, axis=0)
    return differs[:, differs.sum(axis=0) == 1].any(axis=1)
