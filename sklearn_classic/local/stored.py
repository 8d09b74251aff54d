"""A curve as an estimator keeps it: a dict of arrays, to which the noise is added on first use.

Residuals cost a fit at every row, many times what a prediction does, so `fit` does not find them.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ..core.arrays import Floats
from ..core.reporting import warn
from .curve import Curve
from .grid import Grid
from .noise import Residuals, find_residuals, leave_one_out_errors, local_noise, noise_curve
from .patch import Fields, Fits
from .sample import Sample
from .smoother import Workers


def state_of(curve: Curve, noise: str) -> dict[str, Any]:
    """All that a curve holds beyond its rows."""
    state: dict[str, Any] = {"degree": curve.degree, "span": curve.span, "noise": noise}
    if (curve.sample.robustness < 1).any():
        state["robustness"] = curve.sample.robustness
    if curve.grid is not None:
        state["grid"] = vars(curve.grid)
    return state


class StoredCurve:
    """A curve brought back from its rows and its state, for the length of one call."""

    def __init__(self, sample: Sample, state: dict[str, Any], workers: Workers) -> None:
        self._state = state
        self._workers = workers
        sample = replace(sample, robustness=state.get("robustness", sample.robustness))
        grid = Grid(**state["grid"]) if "grid" in state else None
        self.curve = Curve(sample, state["degree"], state["span"], grid)

    def at(self, queries: Floats, fields: Fields = ()) -> Fits:
        return self.curve.at(queries, self._workers, fields)

    def uncertainty(self, queries: Floats) -> Floats:
        """Stacked (4, q, t): the value, its variance for unit noise, σ², and σ²'s freedom."""
        fits, residuals = self.at(queries, ["variance"]), self._residuals()
        noise: tuple[Floats, Floats | float] = residuals.variance, residuals.degrees
        if self._state["noise"] == "local" and residuals.degrees > 0:
            noise = local_noise(self._noise_curve(residuals), residuals, queries, self._workers)
        return np.stack(np.broadcast_arrays(fits["value"], fits["variance"][:, None], *noise))

    def diagnostics(self) -> Floats:
        """Stacked (4, t): tr L, the residual freedom, σ², and the mean squared left-out error."""
        counts, residuals = self.curve.sample.counts, self._residuals()
        errors = leave_one_out_errors(self.curve, residuals, self._workers)
        trace, loo = counts @ residuals.leverage, np.average(errors**2, axis=0, weights=counts)
        return np.stack(np.broadcast_arrays(trace, residuals.degrees, residuals.variance, loo))

    def _residuals(self) -> Residuals:
        if "residuals" not in self._state:
            self._state["residuals"] = vars(find_residuals(self.curve, self._workers))
        residuals = Residuals(**self._state["residuals"])
        if residuals.degrees == 0:
            warn(
                "The fit leaves no degrees of freedom for the noise, so its estimate is infinite. "
                "Widen tau or span, or lower degree. A sample_weight counts rows, so weights "
                "that sum to 1 need scaling up."
            )
        return residuals

    def _noise_curve(self, residuals: Residuals) -> Curve:
        noise = noise_curve(self.curve, residuals)
        if self.curve.grid is None:
            return noise
        if "noise_grid" not in self._state:
            self._state["noise_grid"] = vars(noise.on_grid(self._workers).grid)
        return replace(noise, grid=Grid(**self._state["noise_grid"]))
