"""Quantiles of values whose weights count rows."""

import numpy as np

from .arrays import Floats


def weighted_quantile(values: Floats, weights: Floats, level: float, tie: float) -> float:
    """The value that has the share `level` of the weight below it, or the middle of two such.

    Sums of weights that differ by less than the share `tie` are equal but for rounding.
    """
    order = np.argsort(values)
    below = np.cumsum(weights[order])
    ends = np.searchsorted(below, level * below[-1] * np.array([1 - tie, 1 + tie]))
    return float(values[order[ends]].mean())
