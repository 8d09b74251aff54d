"""The jackknife's interval for a new observation: the prediction ± a quantile of the errors.

If a new error is exchangeable with n leave-one-out errors, it is no larger than the r-th smallest
of them with a probability of at least r / (n + 1). So r is ⌈level·(n + 1)⌉, and must not exceed n.
"""

import math

import numpy as np

from ..core.arrays import Floats
from .counts import effective_count

# A level is lowered by this share, so that rounding never raises a whole rank to the next one.
_ROUNDING = 1e-12


def half_widths(residuals: Floats, weights: Floats, level: float) -> Floats:
    """That quantile of the absolute residuals, for each target. Weights count rows."""
    count = effective_count(weights)
    lowered = level * (1 - _ROUNDING)
    share = lowered * (count + 1) / count
    if share > 1:
        needed = math.ceil(lowered / (1 - lowered))
        raise ValueError(
            f"An interval at level={level} needs at least {needed:,} training rows, and those of "
            f"this fit count as {count:,.10g}. Lower the level, or fit to more rows."
        )
    used = weights > 0
    errors = np.abs(residuals[used])
    return np.quantile(errors, share, axis=0, weights=weights[used], method="inverted_cdf")
