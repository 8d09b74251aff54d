"""The one-class SVM: the same dual, whose equality has the right-hand side nu·Σ weights.

B. Schölkopf, J. Platt, J. Shawe-Taylor, A. Smola and R. Williamson, "Estimating the support of a
high-dimensional distribution", Neural Computation 13 (2001), 1443-1471.
"""

from dataclasses import replace

import numpy as np

from ...core.arrays import Floats
from .jobs import Task
from .problem import Problems, one_class_problem
from .solutions import Solutions
from .solve import solve_tasks
from .training_set import TrainingSet

# About this many rows estimate the density well enough to tell the outer rows from the inner.
_DENSITY_ROWS = 250


def solve_one_class(
    training: TrainingSet, weights: Floats, nu: float
) -> tuple[Problems, Solutions]:
    """Fit the one-class SVM to the rows of `training`."""
    training = replace(training, centred=False)
    problem = one_class_problem(weights, nu, _typical_size(training.gram.diagonal, weights))
    (solution,) = solve_tasks([Task(training, problem, start=_outer_rows(training, problem))])
    return problem, solution


def _typical_size(diagonal: Floats, weights: Floats) -> float:
    """The median of K(x, x) where that is above 0. Unlike a mean, no far row can inflate it."""
    order = diagonal.argsort()
    totals = np.where(diagonal > 0, weights, 0)[order].cumsum()
    if totals[-1] == 0:
        return 0.0
    return float(diagonal[order[totals.searchsorted(totals[-1] / 2)]])


def _outer_rows(training: TrainingSet, problem: Problems) -> Floats:
    """A feasible start: the rows of least kernel density at their bounds, and the others at 0."""
    n_rows = len(problem.rows)
    is_drawn = np.random.default_rng(0).random(n_rows) * n_rows < _DENSITY_ROWS
    densities = training.gram.times(problem.rows, np.where(is_drawn, problem.upper, 0))
    outer_first = densities.argsort()
    upper = problem.upper[outer_first]
    taken_before = upper.cumsum() - upper
    beta = np.empty(n_rows)
    beta[outer_first] = (problem.total - taken_before).clip(0, upper)
    return beta
