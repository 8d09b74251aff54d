"""A tighter goal for problems whose objective a few outliers dominate.

A gap is relative to the objective. A far target, or a heavy row that has a copy with another
label, adds a loss that no model can remove. That constant would let the other rows be fitted badly
within the tolerance.

A far row of X cannot do this: the optimum is never above the objective of a constant model.
"""

import numpy as np

from ....core.arrays import Floats
from ..losses import losses
from ..stack import Stack
from ..tolerances import LEAST_GAP

# On ordinary data, the mean loss of a constant model is within this multiple of its median loss.
_USUAL_INFLATION = 4.0


def tightened_gap(stack: Stack, tol: float) -> float:
    """The gap that fits the typical rows of a centred `stack` as well as `tol` usually does."""
    inflation = float(_inflation(losses(stack, stack.linear)).max())
    tightened = max(tol * _USUAL_INFLATION / inflation, LEAST_GAP)
    return min(tol, tightened)


def _inflation(row_losses: Floats) -> Floats:
    """For each problem, the mean over the median of its losses above 0, or 1 if it has none."""
    counts = np.count_nonzero(row_losses > 0, axis=1)
    largest_first = -np.sort(-row_losses, axis=1)
    medians = largest_first[np.arange(len(counts)), counts // 2]
    totals = row_losses.sum(axis=1)
    return np.divide(totals, counts * medians, out=np.ones(len(counts)), where=counts > 0)
