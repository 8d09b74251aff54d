"""A rough choice of bandwidth: a scan of one value for all columns, on a subsample of the rows."""

from collections.abc import Callable
from functools import cache

import numpy as np

from ...core.arrays import Floats
from ..smoother.sample import Sample
from ..smoother.tolerances import FIT_TOLERANCE
from .criterion import ZERO_ERROR

# Leaving out each of this many rows takes about a tenth of a second. The cost grows as its square.
MOST_ROWS = 4000
# From the widest, which is nearly one global fit, down by halves.
BANDWIDTHS = 8.0 / 2.0 ** np.arange(17)
# The scan ends at an error this many times the best: variance has taken over, and only grows.
_GIVE_UP = 1.3
# At this bandwidth all rows weigh alike, and a ridge has flattened the fit.
_WIDEST = 64.0


def scan(error: Callable[[float], float], bandwidths: Floats = BANDWIDTHS) -> dict[float, float]:
    """The error of each bandwidth, or span, that was tried. They come widest first."""
    tried: dict[float, float] = {}
    previous = np.inf
    for bandwidth in bandwidths:
        latest = error(bandwidth)
        tried[bandwidth] = latest
        # A tie among bandwidths narrower than the columns means that each fit sees only its nearest
        # rows, so a narrower one changes nothing.
        is_stuck = bandwidth < 1 and abs(latest - previous) <= FIT_TOLERANCE * latest
        if latest > _GIVE_UP * min(tried.values()) or latest < ZERO_ERROR or is_stuck:
            break
        previous = latest
    return tried


def descend(error: Callable[[float], float], start: float) -> float:
    """Double or halve the bandwidth while the error falls, and interpolate the last three."""
    error = cache(error)
    best = start
    while error(2 * best) < error(best):
        best *= 2
        if best >= _WIDEST:
            return best
    while error(best / 2) < error(best):
        best /= 2
        if best <= BANDWIDTHS[-1]:
            return best
    rise_below = error(best / 2) - error(best)
    rise_above = error(2 * best) - error(best)
    # The vertex of the parabola through the three, in the logarithm of the bandwidth.
    doublings = (rise_below - rise_above) / (2 * (rise_below + rise_above) + ZERO_ERROR)
    return float(best * 2**doublings)


def widest_of_best(tried: dict[float, float]) -> float:
    """The widest of the bandwidths that tie for the least error."""
    tie = min(tried.values()) * (1 + FIT_TOLERANCE) + ZERO_ERROR
    return float(max(bandwidth for bandwidth, error in tried.items() if error <= tie))


def subsample(sample: Sample, random: np.random.Generator, size: int) -> Sample:
    """The rows are in sorted order, so a fixed seed makes the choice a function of the data."""
    return sample[np.sort(random.permutation(len(sample))[:size])]


def has_one_group(sample: Sample) -> bool:
    """Whether leaving out a group would leave nothing to fit, as it may in a subsample."""
    return sample.groups is not None and bool(np.ptp(sample.groups) == 0)


def shrinkage(some: Sample, sample: Sample, degree: int) -> float:
    """The factor by which, in theory, the best bandwidth shrinks from some rows to all.

    On d columns the variance goes as 1 / (n·hᵈ), and the bias as h², or h⁴ for a parabola.
    """
    bias_order = 4 if degree == 2 else 2
    rate = 1 / (sample.points.shape[1] + 2 * bias_order)
    return (len(some) / len(sample)) ** rate
