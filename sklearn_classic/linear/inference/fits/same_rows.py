"""Checks that the rows given to a report are those that were fitted."""

import numpy as np

from ....core.arrays import Floats
from ....core.design.moments import Moments
from ...factorization.limits import NEGLIGIBLE, SUM_ROUNDING

# The rounding allowed in a mean. Any more, and a large offset would hide a changed row.
_MEAN_ROUNDING = 1e-12


def same_moments(found: Moments, fitted: Moments) -> bool:
    """Whether columns have the total weight and the means of the ones that were fitted."""
    return (
        abs(found.weight - fitted.weight) <= SUM_ROUNDING * fitted.weight
        and found.mean.shape == fitted.mean.shape
        and is_unchanged(found.mean - fitted.mean, np.sqrt(fitted.variance), np.abs(fitted.mean))
    )


def is_unchanged(change: Floats | float, spread: Floats | float, size: Floats | float) -> bool:
    """Whether a mean over the rows moved by no more than another order of summation explains.

    `spread` is the deviation of its terms, and `size` the magnitude at which they were rounded.
    """
    return bool(np.all(np.abs(change) <= NEGLIGIBLE * spread + _MEAN_ROUNDING * size))
