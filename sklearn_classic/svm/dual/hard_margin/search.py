"""The search over C for each pair of classes, and the soft margin where there is no hard one."""

from dataclasses import dataclass, replace

import numpy as np

from ....core.arrays import Floats
from ..jobs import Task
from ..plan import suits_low_rank
from ..problem import Problems, classification_problems
from ..solutions import Solutions
from ..solve import solve, solve_stage
from ..tolerances import ROUGH_GAP
from ..training_set import TrainingSet
from .hulls import Metric, column_metric, convex_weights, kernel_metric, shared_row
from .separator import as_separator

# The k of the soft margin that stands in where there is no hard one, in squared units of length.
_FALLBACK_K = 1e-6


@dataclass(frozen=True)
class HardMarginFit:
    """A pair's `solution`: its hard margin if `overlap` is None, or else a soft margin.

    `k` is that of the fallback, if one was fitted. `overlap` has a weight for each variable, and
    gives a point in each class's hull. They lie `distance` apart. `search_end` is "tol" if that is
    near enough for the hulls to meet, or else says why the search for nearer points stopped.
    `search_failure` is cvxopt's last error in that search, or "".
    """

    solution: Solutions
    k: float = 0.0
    overlap: Floats | None = None
    distance: float = 0.0
    search_end: str = "tol"
    search_failure: str = ""


def solve_hard_margins(
    training: TrainingSet, problems: Problems, *, fall_back: bool
) -> list[HardMarginFit]:
    """Fit the hard margin to the rows of each soft one at C = 1, or show that the hulls overlap.

    Only with `fall_back` is the solution of an overlapping pair a model worth keeping.
    """
    pairs = (problems.part(slice(index, index + 1)) for index in range(len(problems)))
    return [_solve_pair(training, pair, fall_back) for pair in pairs]


def _solve_pair(training: TrainingSet, pair: Problems, fall_back: bool) -> HardMarginFit:
    n_columns = training.data.shape[1]
    if training.is_linear and suits_low_rank(len(pair.rows), n_columns, avoids_iteration=True):
        metric = column_metric(training, pair)
        known_overlap = None
    else:
        metric = kernel_metric(training, pair)
        known_overlap = shared_row(training, pair)

    k = _FALLBACK_K * metric.unit**2
    if known_overlap is not None:
        return HardMarginFit(_soft_margin(training, pair, k), k, known_overlap)
    found = _raise_c(training, metric, pair)
    if found.overlap is None or not fall_back:
        return found
    soft = _soft_margin(training, pair, k)
    return replace(found, solution=replace(soft, n_iter=soft.n_iter + found.solution.n_iter), k=k)


def _soft_margin(training: TrainingSet, pair: Problems, k: float) -> Solutions:
    weights = pair.costs
    return solve(training, _with_costs(pair, weights / weights.sum() / (2 * k)))


def _with_costs(pair: Problems, costs: Floats) -> Problems:
    return classification_problems(pair.sizes, pair.rows, -pair.linear, costs)


def _raise_c(training: TrainingSet, metric: Metric, pair: Problems) -> HardMarginFit:
    """Raise C until the hulls are seen to meet, or the soft margin has become the hard one."""
    least_distance = metric.resolutions[-1]
    start = None
    best: Solutions | None = None
    n_iter = np.zeros(1, dtype=np.intp)
    for resolution in metric.resolutions:
        # 1. Solve the soft margin: roughly, until the classes are seen to be separable.
        C = 2 / (resolution * metric.unit) ** 2
        pair = _with_costs(pair, np.full(len(pair.rows), C))
        soft = solve_stage(Task(training, pair, start), ROUGH_GAP if best is None else training.tol)
        start = soft.beta
        n_iter = n_iter + soft.n_iter

        # 2. End if the hulls meet.
        distance = metric.distance(soft)
        if distance <= least_distance:
            return _overlapping(replace(soft, n_iter=n_iter), distance, search_end="tol")

        # 3. Keep the best separator.
        separator = as_separator(training, pair, soft, least_distance * metric.unit)
        if separator is not None and (best is None or separator.gap < best.gap):
            best = separator

        # 4. End if that is the hard margin, or if a larger C could only fail again.
        is_optimal = best is not None and best.gap <= training.tol
        if (is_optimal and np.abs(soft.beta).max() < C) or soft.stop_reason[0] != "tol":
            break

    cause = "stalled" if soft.stop_reason[0] == "tol" else str(soft.stop_reason[0])
    if best is None:
        return _overlapping(replace(soft, n_iter=n_iter), distance, search_end=cause)
    reason = "tol" if is_optimal and cause != "breakdown" else cause
    solution = replace(best, n_iter=n_iter, stop_reason=np.array([reason]), failure=soft.failure)
    return HardMarginFit(solution)


def _overlapping(soft: Solutions, distance: float, search_end: str) -> HardMarginFit:
    return HardMarginFit(
        soft,
        overlap=np.abs(convex_weights(soft.beta)),
        distance=distance,
        search_end=search_end,
        search_failure=soft.failure[0],
    )
