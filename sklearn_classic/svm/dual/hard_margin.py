"""The hard margin, or the proof that there is none, from soft margins at a large C.

Any feasible β names a point in each class's convex hull: with A = Σα over either class, the
weights are α / A, and the two points lie ‖w‖ / A apart. So each solve bounds the distance between
the hulls from above, and its model, if it separates the classes, bounds it from below. Once no α
reaches C the soft margin is the hard one; while one does, the points are within √(2 / C). The
dual stays bounded throughout, which the hard margin's own does not.

The widest margin joins the nearest points of the two hulls: K. P. Bennett and E. J. Bredensteiner,
"Duality and Geometry in SVM Classifiers", ICML 2000.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...core.arrays import EPSILON, Floats
from ...core.design import Design
from ...core.units import column_units
from .certificate import relative_gap
from .plan import ROUGH_GAP, suits_low_rank
from .problem import SUM_ROUNDING, Problems, Solutions, classification_problems
from .solve import Task, solve_tasks
from .training_set import TrainingSet

# The k of the soft margin that stands in where there is no hard one, in squared units of length.
_FALLBACK_K = 1e-6
# The distances between the hulls that successive values of C resolve. The low-rank back end's work
# does not grow with C. A kernel gives only squares of distances, so its last one has to be wider.
_LOW_RANK_RESOLUTIONS, _KERNEL_RESOLUTIONS = (1e-8,), (1e-1, 1e-2, 1e-3, 1e-4, 1e-5)
# A sum with wild values keeps their rounding, which must stay below the resolution when magnified.
_MOST_MAGNIFICATION = 1e5


@dataclass(frozen=True)
class HardMarginFit:
    """A pair's `solution`: its hard margin, with k = 0, or else the soft margin at `k`.

    Without a hard margin, `overlap` has a weight for each variable, and gives two points that lie
    `distance` apart. `search_end` is "tol" if that is within the tolerance, or else says why the
    search for nearer ones stopped. `search_failure` is cvxopt's last error in that search, or "".
    """

    solution: Solutions
    k: float = 0.0
    overlap: Floats | None = None
    distance: float = 0.0
    search_end: str = "tol"
    search_failure: str = ""


class _Metric(NamedTuple):
    """The `unit` of length, and the `distance` between the points of the hulls that a β names."""

    unit: float
    distance: Callable[[Solutions], float]
    resolutions: tuple[float, ...]


def _in_columns(training: TrainingSet, pair: Problems) -> _Metric:
    """Units cannot change whether rows are separable, so the columns are standardised.

    Their spreads leave out wild values: beside a 9999999999, all other rows would seem to meet.
    """
    X = training.data if len(pair.rows) == training.X.shape[0] else training.data[pair.rows]
    design = Design(X, pair.costs)
    scales = design.scaling.scale
    tame = np.sqrt(column_units(X, pair.costs).columns.variance)
    spreads = np.where(tame > 0, np.minimum(tame, scales), scales)
    magnifications = np.minimum(scales / spreads, _MOST_MAGNIFICATION)

    def distance(soft: Solutions) -> float:
        differences = design.tdot(_convex_weights(soft.beta))[1:]
        return float(np.linalg.norm(magnifications * differences))

    unit = 1.0 if design.constant.all() else float(spreads[~design.constant].min())
    return _Metric(unit, distance, _LOW_RANK_RESOLUTIONS)


def _in_feature_space(training: TrainingSet, pair: Problems) -> _Metric:
    """The unit is the root mean square distance of the rows from their mean."""
    rows, gram = pair.rows, training.gram
    # Equal rows have this much variance from rounding alone.
    rounding = SUM_ROUNDING * float(np.abs(gram.diagonal[rows]).mean())
    # One heavy row can leave the weighted rows no variance, though they differ.
    variances = (gram.variance(rows, w / w.sum()) for w in (pair.costs, np.ones(len(rows))))
    unit = float(np.sqrt(next((v for v in variances if v > rounding), 1.0)))
    return _Metric(
        unit,
        lambda soft: float(2 * np.sqrt(soft.squared_norm[0]) / np.abs(soft.beta).sum() / unit),
        _KERNEL_RESOLUTIONS,
    )


def solve_hard_margins(
    training: TrainingSet, problems: Problems, *, fall_back: bool
) -> list[HardMarginFit]:
    """Fit the hard margin to the rows of each soft one at C = 1, or show that the hulls overlap.

    Only with `fall_back` is the solution of an overlapping pair a model worth keeping.
    """
    pairs = (problems.part(slice(index, index + 1)) for index in range(len(problems)))
    return [_solve_hard_margin(training, pair, fall_back) for pair in pairs]


def _solve_hard_margin(training: TrainingSet, pair: Problems, fall_back: bool) -> HardMarginFit:
    weights, is_linear = pair.costs, training.kernel.form == "linear"
    low_rank = is_linear and suits_low_rank(len(weights), training.data.shape[1], np.inf)
    metric = (_in_columns if low_rank else _in_feature_space)(training, pair)
    overlap = None if low_rank else _conflicting_duplicate(training, pair)
    found = _raise_c(training, metric, pair) if overlap is None else None
    if found is not None and (found.overlap is None or not fall_back):
        return found
    k = _FALLBACK_K * metric.unit**2
    pair = _with_costs(pair, weights / weights.sum() / (2 * k))
    (soft,) = solve_tasks([Task(training, pair)])
    if found is None:
        return HardMarginFit(soft, k, overlap)
    return replace(found, solution=replace(soft, n_iter=soft.n_iter + found.solution.n_iter), k=k)


def _with_costs(pair: Problems, costs: Floats) -> Problems:
    return classification_problems(pair.sizes, pair.rows, -pair.linear, costs)


def _conflicting_duplicate(training: TrainingSet, pair: Problems) -> Floats | None:
    """The weights of a row that stands in both classes: the one overlap that every kernel has."""
    copies, rising = training.copies[pair.rows], pair.upper > 0
    shared, *indices = np.intersect1d(copies[rising], copies[~rising], return_indices=True)
    if not len(shared):
        return None
    overlap = np.zeros(len(copies))
    overlap[[np.flatnonzero(rising)[indices[0][0]], np.flatnonzero(~rising)[indices[1][0]]]] = 1
    return overlap


def _raise_c(training: TrainingSet, metric: _Metric, pair: Problems) -> HardMarginFit:
    """Raise C until the hulls are seen to meet, or the soft margin has become the hard one."""
    start, separator, n_iter, tolerance = None, None, np.zeros(1, np.intp), metric.resolutions[-1]
    for resolution in metric.resolutions:
        C = 2 / (resolution * metric.unit) ** 2
        pair = _with_costs(pair, np.full(len(pair.rows), C))
        tol = training.tol if separator else ROUGH_GAP
        (soft,) = solve_tasks([Task(training, pair, start, tol)])
        start, n_iter, distance = soft.beta, n_iter + soft.n_iter, metric.distance(soft)
        if distance <= tolerance:
            separator = None
            break
        hard = _rescaled(training, pair, soft, tolerance * metric.unit)
        if hard is not None and (separator is None or hard.gap < separator.gap):
            separator = hard
        is_settled = separator and separator.gap <= training.tol and np.abs(soft.beta).max() < C
        if is_settled or soft.stop_reason[0] != "tol":
            break
    cause = "stalled" if soft.stop_reason[0] == "tol" else str(soft.stop_reason[0])
    if separator is None:
        overlap, end = np.abs(_convex_weights(soft.beta)), "tol" if distance <= tolerance else cause
        last = replace(soft, n_iter=n_iter)
        return HardMarginFit(last, 0.0, overlap, distance, end, soft.failure[0])
    reason = np.where((separator.gap <= training.tol) & (cause != "breakdown"), "tol", cause)
    return HardMarginFit(
        replace(separator, n_iter=n_iter, stop_reason=reason, failure=soft.failure)
    )


def _convex_weights(beta: Floats) -> Floats:
    """β scaled so that each class sums to ±1."""
    return beta / np.where(beta > 0, beta[beta > 0].sum(), -beta[beta < 0].sum())


def _rescaled(
    training: TrainingSet, pair: Problems, soft: Solutions, least: float
) -> Solutions | None:
    """The same direction with margins of at least 1, and its gap in the hard margin's problem.

    None if the distance that it leaves between the classes is no more than `least`.
    """
    if soft.coef.size:
        X = training.data[pair.rows].astype(np.float64, copy=False)
        scores, errors = X @ soft.coef[0], EPSILON * (abs(X) @ np.abs(soft.coef[0]))
    else:
        scores = training.gram.times(pair.rows, soft.beta)
        errors = training.gram.errors(pair.rows[None], soft.beta[None])[0]
    top, bottom = scores[pair.upper > 0].min(), scores[pair.lower < 0].max()
    if not top - bottom > least * np.sqrt(soft.squared_norm[0]):
        return None
    stretch, middle = 2 / (top - bottom), (top + bottom) / 2
    beta, squared_norm = stretch * soft.beta, stretch**2 * soft.squared_norm
    gap = relative_gap(squared_norm / 2, np.abs(beta).sum() - stretch**2 * soft.dual_square / 2)
    # To win back a margin that rounding cuts by a share, ½‖w‖² must grow by twice that share.
    worst = gap + 2 * (1 + stretch * (errors - np.abs(scores - middle))).max(initial=0)
    return replace(
        soft,
        beta=beta,
        intercept=np.array([-stretch * middle]),
        squared_norm=squared_norm,
        gap=np.where(worst <= training.tol, gap, worst),
        coef=stretch * soft.coef,
    )
