"""The distance between two points of the classes' convex hulls, in units of the rows' spread."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ....core.arrays import Floats
from ....core.design import Design
from ....core.units import column_units
from ..problem import Problems
from ..solutions import Solutions
from ..training_set import TrainingSet

# The distances between the hulls that successive values of C resolve. On the columns, the solver's
# work does not grow with C. A kernel gives only squares of distances, so its last has to be wider.
_COLUMN_RESOLUTIONS = (1e-8,)
_KERNEL_RESOLUTIONS = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5)
# A sum with wild values keeps their rounding, which must stay below the resolution when magnified.
_MOST_MAGNIFICATION = 1e5
# Equal rows have up to this share of K(x, x) as their variance, from rounding alone.
_LEAST_VARIANCE = 1e-14


class Metric(NamedTuple):
    """The `unit` of length, and the `distance` between the points of the hulls that a β names.

    Hulls that are nearer than the last of the `resolutions` count as meeting.
    """

    unit: float
    distance: Callable[[Solutions], float]
    resolutions: tuple[float, ...]


def column_metric(training: TrainingSet, pair: Problems) -> Metric:
    """Units cannot change whether rows are separable, so the columns are standardised.

    Their spreads leave out wild values: beside a 9999999999, all other rows would seem to meet.
    """
    X = training.data if len(pair.rows) == training.X.shape[0] else training.data[pair.rows]
    design = Design(X, pair.costs)
    std = design.scaling.scale
    robust_std = np.sqrt(column_units(X, pair.costs).columns.variance)
    spreads = np.where(robust_std > 0, np.minimum(robust_std, std), std)
    # The design's columns are in units of `std`. This factor puts them in units of `spreads`.
    magnifications = np.minimum(std / spreads, _MOST_MAGNIFICATION)

    def distance(soft: Solutions) -> float:
        differences = design.tdot(convex_weights(soft.beta))[1:]
        return float(np.linalg.norm(magnifications * differences))

    unit = 1.0 if design.constant.all() else float(spreads[~design.constant].min())
    return Metric(unit, distance, _COLUMN_RESOLUTIONS)


def kernel_metric(training: TrainingSet, pair: Problems) -> Metric:
    """The distance in the kernel's feature space."""
    unit = _kernel_spread(training, pair)

    def distance(soft: Solutions) -> float:
        return float(2 * np.sqrt(soft.squared_norm[0]) / np.abs(soft.beta).sum() / unit)

    return Metric(unit, distance, _KERNEL_RESOLUTIONS)


def _kernel_spread(training: TrainingSet, pair: Problems) -> float:
    """The root mean square distance of the rows from their mean, or 1 if they are all equal."""
    gram = training.gram
    rounding = _LEAST_VARIANCE * float(np.abs(gram.diagonal[pair.rows]).mean())
    # One heavy row can leave the weighted rows no variance, though they differ.
    for weights in (pair.costs, np.ones(len(pair.rows))):
        variance = gram.variance(pair.rows, weights / weights.sum())
        if variance > rounding:
            return float(np.sqrt(variance))
    return 1.0


def convex_weights(beta: Floats) -> Floats:
    """β scaled so that each class sums to ±1."""
    return beta / np.where(beta > 0, beta[beta > 0].sum(), -beta[beta < 0].sum())


def shared_row(training: TrainingSet, pair: Problems) -> Floats | None:
    """The weights of a row that stands in both classes: the one overlap that every kernel has."""
    copies = training.copies[pair.rows]
    positives = np.flatnonzero(pair.upper > 0)
    negatives = np.flatnonzero(pair.lower < 0)
    shared, in_positives, in_negatives = np.intersect1d(
        copies[positives], copies[negatives], return_indices=True
    )
    if len(shared) == 0:
        return None
    weights = np.zeros(len(copies))
    weights[positives[in_positives[0]]] = 1
    weights[negatives[in_negatives[0]]] = 1
    return weights
