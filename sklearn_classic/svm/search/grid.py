"""The values of k and gamma that a search tries by default."""

import operator

import numpy as np

from ...core.arrays import Floats
from ...core.design.moments import column_moments
from ...core.design.storage import stored_rows
from ..dual.training_set import TrainingSet
from ..kernels.gram import Gram

# The ends of the default grid, as C times the variance of the rows in the kernel's space.
_LEAST_C, _MOST_C = 1e-2, 1e3
# Each step halves the kernel's width. The widest comes first, so that it wins a tie.
GAMMA_MULTIPLES = (1 / 16, 1 / 4, 1.0, 4.0)


def spaced_ks(count: int, training: TrainingSet, weights: Floats) -> Floats:
    """Values of k that span the useful range, in any units, from the largest down."""
    most, least = _variances(training, weights)
    low, high = (_LEAST_C / most, _MOST_C / least) if least > 0 else (_LEAST_C, _MOST_C)
    Cs = np.geomspace(low, high, count) if count > 1 else np.sqrt([low * high])
    return 0.5 / weights.sum() / Cs


def _variances(training: TrainingSet, weights: Floats) -> tuple[float, float]:
    """The rows' variance in the kernel's space, and what it would be with only typical columns."""
    if training.kernel.form == "rbf":
        return 1.0, 1.0
    if training.kernel.form == "linear":
        variance = stored_rows(training.X).fold(column_moments, [weights], operator.add).variance
        variance = variance[variance > 0]
        if not len(variance):
            return 0.0, 0.0
        return variance.sum(), len(variance) * np.exp(np.log(variance).mean())
    if training.landmarks is not None:  # They are a sample of the rows.
        rows = np.arange(training.landmarks.Z.shape[0])
        total = Gram.of(training.kernel, training.landmarks.Z, rows).variance(
            rows, np.full(len(rows), 1 / len(rows))
        )
        return total, total
    rows = np.flatnonzero(weights)
    total = training.gram.variance(rows, weights[rows] / weights.sum())
    return total, total
