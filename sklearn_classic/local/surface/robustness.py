"""Cleveland's robustness iterations: refitting with bisquare weights of the last residuals.

Where the noise is far below the smoothing bias, as at a sharp peak, these weights reject whole
neighbourhoods, and the fit there follows the few rows left. Such rows are no outliers, so where the
iterations have broken down, a row is judged by the plain fit's residuals of its own neighbours.
"""

from dataclasses import replace

import numpy as np

from ...core.arrays import Floats
from ...core.quantiles import weighted_quantile
from ..smoother.direct import RunOptions
from ..smoother.sample import Sample
from ..smoother.tolerances import LONG_SUM_ERROR
from ..smoother.weights import LocalModel
from .evaluation import Surface

# Cleveland's cut-off: a residual of this many median absolute residuals has no weight.
CUTOFF = 6
# A residual this small beside the targets themselves counts as an exact fit.
_EXACT = 1e-8
# So does one of this size, where most targets are 0. The largest is about 1.
_EXACT_AT_ZERO = 1e-15
# The fit has broken down where its typical residual is this many times the plain fit's. On R's
# cars, mcycle and ethanol, with spans from 0.2, the largest ratio is 1.1.
_WORSE = 1.25
# A neighbourhood that keeps less than this share of its weight is judged more strictly.
_LEAST_KEPT = 0.1
# There a ratio above this is already a breakdown. Below it, the fit has rightly ignored a cluster
# of outliers.
_MUCH_BETTER = 0.25
# Only rows below this robustness are examined: under normal noise, one in seven.
_SUSPECT = 0.75
# A repair can move the breakdown to the next rows. A few rounds end that.
_MAX_REPAIRS = 8


def robust_surface(
    sample: Sample, model: LocalModel, interpolate: bool, n_iter: int, options: RunOptions
) -> Surface:
    """The surface of one target, after that many robustness iterations."""
    surface = Surface.fit(sample, model, interpolate, options)
    counts = sample.counts
    plain_errors = _absolute_residuals(surface, options)
    typical_target = weighted_median(np.abs(sample.targets[:, 0]), counts)
    rounding = _EXACT * typical_target + _EXACT_AT_ZERO
    missed = plain_errors > rounding
    if not missed.any():
        return surface
    # If most rows are fitted exactly, only the others can say what a large error is.
    scale = weighted_median(plain_errors[missed], counts[missed])
    errors = plain_errors
    for _ in range(n_iter):
        median = weighted_median(errors, counts)
        if median > rounding:
            scale = median
        surface = _reweighted(surface, _bisquare(errors / scale), options)
        errors = _absolute_residuals(surface, options)
    return _repaired(surface, errors / scale, plain_errors / scale, scale, options)


def _repaired(
    surface: Surface, errors: Floats, plain_errors: Floats, scale: float, options: RunOptions
) -> Surface:
    """Give weight back where the fit has broken down. The errors are in units of `scale`."""
    for _ in range(_MAX_REPAIRS):
        robustness = surface.sample.robustness.copy()
        suspects = np.flatnonzero(robustness < _SUSPECT)

        # 1. Around each suspect, average the weight kept, the ratio of the two fits' errors and
        # the plain fit's errors. A geometric mean is nearly as resistant as a median, and is just
        # one more local fit. Errors within half the cut-off are noise, and count as equal.
        ratios = np.maximum(errors, CUTOFF / 2) / np.maximum(plain_errors, CUTOFF / 2)
        values = np.column_stack([robustness, np.log(ratios), np.log(np.maximum(plain_errors, 1))])
        means = surface.local_means(values, np.ones(len(values)), options)
        kept, log_ratio, log_scale = means.at(surface.sample.points[suspects], options)["value"].T

        # 2. Where the fit has broken down, judge the plain fit's error by that local scale.
        is_broken = np.exp(log_ratio) > np.where(kept < _LEAST_KEPT, _MUCH_BETTER, _WORSE)
        local_robustness = _bisquare(plain_errors[suspects] / np.exp(log_scale))
        gains = is_broken & (local_robustness > robustness[suspects] + _EXACT)
        if not gains.any():
            break

        # 3. Fit again.
        robustness[suspects[gains]] = local_robustness[gains]
        surface = _reweighted(surface, robustness, options)
        errors = _absolute_residuals(surface, options) / scale
    return surface


def _absolute_residuals(surface: Surface, options: RunOptions) -> Floats:
    sample = surface.sample
    return np.abs(sample.targets - surface.at(sample.points, options)["value"])[:, 0]


def _bisquare(scaled_errors: Floats) -> Floats:
    return np.square(1 - np.square(np.minimum(scaled_errors / CUTOFF, 1)))


def _reweighted(surface: Surface, robustness: Floats, options: RunOptions) -> Surface:
    sample = replace(surface.sample, robustness=robustness)
    return Surface.fit(sample, surface.model, surface.grid is not None, options)


def weighted_median(values: Floats, counts: Floats) -> float:
    """The median of the values, each repeated `counts` times."""
    return weighted_quantile(values, counts, 0.5, LONG_SUM_ERROR)
