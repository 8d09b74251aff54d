"""Signs that a given gamma or C keeps an optimum from learning, though it is not a constant.

Each is read from a sample of the training rows.
"""

from collections.abc import Callable

import numpy as np

from ..core.arrays import Floats, Indices, Matrix
from ..core.design.storage import stored_rows
from .dual.training_set import TrainingSet
from .kernels.prediction import Expansion
from .targets import Targets

_SAMPLE_SIZE = 100
# Fewer rows than this are a toy, which may well be meant to be learned by heart.
_FEWEST_ROWS = 30
# A row's reach is the sum of its kernel values with the model's own rows, up to 1. A kernel is too
# narrow if the mean reach of new rows is below this.
_LEAST_REACH = 0.1
# C, or the standard deviation of predictions, is small below this share of y's median distance.
_SMALL_SHARE = 0.1


def is_kernel_too_narrow(training: TrainingSet, weights: Floats, support: Indices) -> bool:
    """Whether an RBF model gives nearly every new row its intercept alone."""
    n_rows = len(training.rows)
    if training.kernel.form != "rbf" or n_rows < _FEWEST_ROWS:
        return False
    # A row with no neighbours has to be a support vector, unless the intercept alone suits it.
    if 3 * len(support) < n_rows:
        return False
    return bool(_mean_reach(training, weights, support) < _LEAST_REACH)


def _mean_reach(training: TrainingSet, weights: Floats, support: Indices) -> float:
    """The mean reach of new rows, as estimated from a sample of the training rows.

    A training row stands for a new one once its kernel value with itself, which is 1, is left out.
    """
    n_rows = len(training.rows)
    sample = _sample(training.rows)
    # A weight of 2 stands for two equal rows, each in reach of the other.
    is_single = weights[sample] < 2
    if training.landmarks is None:
        has_own_value = is_single & np.isin(sample, support)
        reach = _kernel_sums(training, sample, training.X[support]) - has_own_value
        return reach.clip(max=1).mean()
    Z = training.landmarks.Z
    reach = _kernel_sums(training, sample, Z)
    if 2 * Z.shape[0] > n_rows:  # Most rows are landmarks.
        return (reach - is_single).clip(max=1).mean()
    # Which rows are landmarks is not recorded, but their share of the rows is known.
    return reach.clip(max=1).mean() - Z.shape[0] / n_rows


def _kernel_sums(training: TrainingSet, sample: Indices, centers: Matrix) -> Floats:
    """For each row of the `sample`, the sum of its kernel values with the `centers`."""
    total = Expansion.of_one_group(training.kernel, centers, np.ones((1, centers.shape[0])))
    return total.sums(stored_rows(training.X).take(sample)).ravel()


def is_c_too_small(
    training: TrainingSet, targets: Targets, C: float, predict: Callable[[Matrix], Floats]
) -> bool:
    """Whether a regression's C is small beside its targets, and its predictions hardly vary."""
    cost = C * float(targets.weights[training.rows].mean())
    if cost >= _SMALL_SHARE * targets.median_distance:
        return False
    predictions = predict(stored_rows(training.X).take(_sample(training.rows)))
    return bool(predictions.std() < _SMALL_SHARE * targets.median_distance)


def _sample(rows: Indices) -> Indices:
    """Some of the `rows`, in order. They are the same ones in every fit."""
    drawn = np.random.default_rng(0).choice(rows, min(len(rows), _SAMPLE_SIZE), replace=False)
    return np.sort(drawn)
