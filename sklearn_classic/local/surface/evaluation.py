"""A regression surface at any query: from the grid where that covers it, else directly."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ...core.arrays import Floats
from ...core.duplicates import unique_rows
from ..interpolation.grid import Grid
from ..interpolation.quadrature import compressed, is_near_rows
from ..interpolation.refinement import build_grid
from ..smoother.direct import RunOptions, Smoother
from ..smoother.fits import Fields, Fits, empty_fits
from ..smoother.sample import Sample
from ..smoother.weights import LocalModel


class Surface:
    """The local fits of some targets that share their robustness weights."""

    def __init__(self, sample: Sample, model: LocalModel, grid: Grid | None = None) -> None:
        self.sample = sample
        self.model = model
        self.grid = grid
        self.smoother = Smoother(sample, model)

    @classmethod
    def fit(
        cls, sample: Sample, model: LocalModel, interpolate: bool, options: RunOptions
    ) -> "Surface":
        surface = cls(sample, model)
        if interpolate:
            surface.grid = build_grid(surface.smoother, surface._compressed, options)
        return surface

    def state(self) -> dict[str, Any]:
        """What a pickle holds besides the rows, as arrays and built-in types."""
        state: dict[str, Any] = {"model": vars(self.model)}
        if (self.sample.robustness < 1).any():
            state["robustness"] = self.sample.robustness
        if self.grid is not None:
            state["grid"] = vars(self.grid)
        return state

    @classmethod
    def from_state(cls, sample: Sample, state: dict[str, Any]) -> "Surface":
        sample = replace(sample, robustness=state.get("robustness", sample.robustness))
        grid = Grid(**state["grid"]) if "grid" in state else None
        return cls(sample, LocalModel(**state["model"]), grid)

    def local_means(self, targets: Floats, robustness: Floats, options: RunOptions) -> "Surface":
        """Local means of other targets, all of equal precision, in the same neighbourhoods."""
        sample = replace(self.sample, targets=targets, robustness=robustness, precisions=None)
        return Surface.fit(sample, replace(self.model, degree=0), self.grid is not None, options)

    @cached_property
    def _compressed(self) -> Smoother:
        return compressed(self.smoother) if self.sample.points.shape[1] == 1 else self.smoother

    def at(self, queries: Floats, options: RunOptions, fields: Fields = ()) -> Fits:
        """The fit at each query."""
        if self.grid is None:
            return _solved(self.smoother, queries, options, fields)
        fits = empty_fits(len(queries), self.sample, fields)
        is_covered = self.grid.interpolate(queries, out=fits)
        rest = np.flatnonzero(~is_covered)
        # Where the grid has a hole a span still reaches many rows, so the compressed ones are used.
        if self.model.span is not None and queries.shape[1] == 1 and len(rest):
            is_hole = is_near_rows(self.smoother, queries[rest])
            holes = rest[is_hole]
            rest = rest[~is_hole]
            if len(holes):
                fits[holes] = _solved(self._compressed, queries[holes], options, fields)
        if len(rest):
            fits[rest] = _solved(self.smoother, queries[rest], options, fields)
        return fits


def _solved(smoother: Smoother, queries: Floats, options: RunOptions, fields: Fields) -> Fits:
    """The smoother's fits, found once for each distinct query."""
    firsts, inverse = unique_rows(queries)
    return smoother.at(queries[firsts], options, fields)[inverse]
