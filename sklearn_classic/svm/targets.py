"""A regression's targets: their robust spread, and a fit whose tolerance wild ones cannot spoil."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from ..core.arrays import Data, Floats
from ..core.quantiles import weighted_quantile
from ..core.validation.targets import check_targets, check_weights
from .dual.problem import Problems, regression_problem
from .dual.solutions import Solutions
from .dual.solve import solve
from .dual.training_set import TrainingSet

# The spread is read from this quantile of the distances from the median. So up to a fifth of the
# targets may be wild. The median distance would miss a long tail, or a smaller second cluster.
_LEVEL = 0.8
# That quantile for a standard normal variable, whose spread is then its standard deviation.
_NORMAL_DISTANCE = float(ndtri((1 + _LEVEL) / 2))
# The median distance from the median, for a standard normal variable.
_NORMAL_QUARTILE = float(ndtri(0.75))
# A model seldom reaches further from the median than this many times its own scale.
_WILD = 100.0
# Weights or multipliers that differ by less than this share are equal but for rounding.
_TIE = 1e-10


@dataclass(frozen=True)
class Targets:
    """The `values` of y with their `weights`, their median, and two measures of their width.

    The `spread` is a standard deviation that ignores wild values, or 1 if y is constant. The
    `median_distance` from the median ignores more of them, and is 0 if most targets are equal.
    """

    values: Floats
    weights: Floats
    median: float
    median_distance: float
    spread: float

    def model_scale(self, C: float, epsilon: float) -> float:
        """About how far from the median a model's values go.

        Where wild targets are so many that the spread is wild too, a given C still holds it back.
        """
        return min(self.spread, max(self.median_distance / _NORMAL_QUARTILE, C, epsilon))

    def has_wild_values(self, C: float, epsilon: float) -> bool:
        clipped = self.clipped(_WILD * self.model_scale(C, epsilon))
        return bool((clipped != self.values)[self.weights > 0].any())

    def clipped(self, reach: float) -> Floats:
        """The values, brought within `reach` of the median."""
        return self.values.clip(self.median - reach, self.median + reach)


def checked_targets(y: Data, sample_weight: Data, n_rows: int) -> Targets:
    """Check the arguments of `fit`, and measure y."""
    values = check_targets(y, n_rows, multi_output=False)
    weights = check_weights(sample_weight, n_rows)
    median = weighted_quantile(values, weights, 0.5, _TIE)
    distances = np.abs(values - median)
    median_distance = weighted_quantile(distances, weights, 0.5, _TIE)
    # Targets at the median are left out, or a y that is mostly 0 would have no spread.
    differs = (distances > 0) & (weights > 0)
    if not differs.any():
        return Targets(values, weights, median, median_distance, spread=1.0)
    distance = weighted_quantile(distances[differs], weights[differs], _LEVEL, _TIE)
    return Targets(values, weights, median, median_distance, spread=distance / _NORMAL_DISTANCE)


def solve_regression(
    training: TrainingSet, targets: Targets, C: float, epsilon: float
) -> tuple[Problems, Solutions]:
    """The optimum for `targets`, and the problem with clipped targets that gave it.

    The loss of one 9999999999 would dwarf the objective, so that any model had a small relative
    gap. But a row whose multiplier is at its bound pulls no harder from further away. So if that
    holds for every clipped row, the optimum is that of the true targets, whose gap is no larger.
    """
    costs = C * targets.weights
    scale = targets.model_scale(C, epsilon)
    multiple = _WILD
    while True:
        reach = multiple * scale
        clipped = targets.clipped(reach)
        problem = regression_problem(clipped, costs, epsilon, min(targets.spread, reach))
        solution = solve(training, problem)
        beta = np.bincount(problem.rows, solution.beta, len(costs))
        sides = np.sign(targets.values - clipped)
        is_at_bound = sides * beta >= (1 - _TIE) * costs
        if is_at_bound[sides != 0].all():
            return problem, solution
        # Squaring ends within a few rounds, however far the targets are.
        multiple *= multiple
