"""The values of k and gamma that a search tries by default."""

import operator

import numpy as np

from ...core.arrays import Floats
from ...core.design.moments import column_moments
from ...core.design.storage import stored_rows
from ..dual.training_set import TrainingSet
from ..kernels.gram import Gram

# The ends of the default grid, as C times the variance of the rows in the kernel's space.
_LEAST_C = 1e-2
_MOST_C = 1e3
# Each step halves the kernel's width. The widest comes first, so that it wins a tie.
GAMMA_MULTIPLES = (1 / 16, 1 / 4, 1.0, 4.0)


def spaced_ks(count: int, training: TrainingSet, weights: Floats) -> Floats:
    """Values of k that span the useful range, in any units, from the largest down."""
    variance, typical_variance = _variances(training, weights)
    low = _LEAST_C
    high = _MOST_C
    if typical_variance > 0:
        # The widest columns take effect at a small C, and the others only at a larger one.
        low /= variance
        high /= typical_variance
    Cs = np.geomspace(low, high, count) if count > 1 else np.sqrt([low * high])
    return 0.5 / weights.sum() / Cs


def _variances(training: TrainingSet, weights: Floats) -> tuple[float, float]:
    """The rows' variance in the kernel's space, and what it would be with only typical columns."""
    if training.kernel.form == "linear":
        return _linear_variances(training, weights)
    variance = _kernel_variance(training, weights)
    return variance, variance


def _linear_variances(training: TrainingSet, weights: Floats) -> tuple[float, float]:
    """The sum of the columns' variances, and the same if each were their geometric mean."""
    variances = stored_rows(training.X).fold(column_moments, [weights], operator.add).variance
    variances = variances[variances > 0]
    if not len(variances):
        return 0.0, 0.0
    geometric_mean = np.exp(np.log(variances).mean())
    return variances.sum(), len(variances) * geometric_mean


def _kernel_variance(training: TrainingSet, weights: Floats) -> float:
    if training.kernel.form == "rbf":
        return 1.0  # Its bound, whatever gamma is searched.
    if training.landmarks is not None:  # They are a sample of the rows.
        count = training.landmarks.Z.shape[0]
        gram = Gram.of(training.kernel, training.landmarks.Z, np.arange(count))
        return gram.variance(gram.rows, np.full(count, 1 / count))
    rows = np.flatnonzero(weights)
    return training.gram.variance(rows, weights[rows] / weights.sum())
