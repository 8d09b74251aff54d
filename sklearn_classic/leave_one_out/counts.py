"""How many observations some weighted rows amount to."""

import numpy as np

from ..core.arrays import Floats


def effective_count(weights: Floats) -> float:
    """Kish's effective sample size, where a weight above 1 is so many observations of weight 1.

    Whole weights give their sum. Equal weights below 1 give the number of rows, however small they
    are, and unequal ones give fewer.
    """
    total = weights.sum()
    return float(total / np.average(np.minimum(weights, 1), weights=weights / total))
