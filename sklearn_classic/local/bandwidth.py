"""Choosing a bandwidth by leave-one-out error. Bandwidths here are multiples of the spreads."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from scipy.optimize import minimize
from scipy.spatial import KDTree

from ..core.arrays import Floats, Indices
from .sample import Sample
from .smoother import Smoother, Workers

# The default looks at no more rows than this. It leaves out only some for a rough answer, and then
# all of them for these multiples of that answer.
_MOST_ROWS, _FIRST_PROBES, _NEARBY = 4000, 1000, 2.0 ** np.linspace(-1, 1, 5)
# An outlier is judged among this many rows, itself included.
_NEIGHBOURS = 9
# Multiples are tried from the widest, which is nearly one global fit, down by halves, until the
# error is this many times the best.
_LADDER, _HOPELESS = 8.0 / 2.0 ** np.arange(17), 1.3
# The search for one multiple in each column stays within these bounds, and ends when a step gains
# less than this share of the error.
_BOUNDS, _LEAST_GAIN, _MOST_STEPS = (1e-6, 1e4), 2e-5, 200
# It then tries each column this many times wider, and narrower.
_JUMP = 4.0
# A mean squared error this small, on targets of size 1, is rounding.
_EXACT = 1e-26


@dataclass(frozen=True)
class LeaveOneOut:
    """The rows' squared errors: their mean, their deviation, and the mean's gradient in log tau."""

    mean: float
    deviation: float
    gradient: Floats | None


# Given one multiple or one for each column, and whether the gradient is wanted.
Score = Callable[[float | Floats, bool], LeaveOneOut]


@dataclass(frozen=True)
class _Valley:
    multiples: Floats
    error: float
    has_ended: bool


def leave_one_out(
    smoother: Smoother,
    rows: Indices,
    sizes: Floats,
    workers: Workers,
    gradient: bool = False,
    knee: float | None = None,
) -> LeaveOneOut:
    """Leave out each of these rows in turn. Each target's errors are multiplied by its size.

    Past a `knee`, a row's squared error counts only as its logarithm.
    """
    fits = smoother.leaving_out(rows, workers, ["drift"] if gradient else [])
    errors = (fits["value"] - smoother.sample.targets[rows]) * sizes
    shares = smoother.sample.counts[rows] / smoother.sample.counts[rows].sum()
    squares = np.square(errors).mean(axis=1)
    pulls = shares
    if knee:
        pulls, squares = shares / (1 + squares / knee), knee * np.log1p(squares / knee)
    mean = float(shares @ squares)
    slope = None
    if gradient:
        slope = np.einsum("q,qt,qtd->d", pulls, errors * sizes, fits["drift"]) * 2 / len(sizes)
    return LeaveOneOut(mean, float(np.sqrt(shares @ (squares - mean) ** 2)), slope)


def default_multiple(sample: Sample, degree: int, robust: bool, workers: Workers) -> float:
    """One multiple for all columns, by a bounded amount of work on rows in units of the spreads."""
    if len(sample) < 3:
        return 1.0
    random = np.random.default_rng(0)
    some = _some_rows(sample, random)
    if robust:
        some = _without_outliers(some)
    shuffled, sizes = random.permutation(len(some)), 1 / np.maximum(some.targets.std(axis=0), 1e-13)

    @cache
    def error(n_probes: int, multiple: float) -> float:
        smoother = Smoother(replace(some, points=some.points / multiple), degree, None)
        return leave_one_out(smoother, shuffled[:n_probes], sizes, workers).mean

    rough = _widest_of_best(_go_down(partial(error, min(len(some), _FIRST_PROBES))))
    best = _widest_of_best({near: error(len(some), near) for near in rough * _NEARBY})
    return best * _narrowing(some, sample, degree)


def _some_rows(sample: Sample, random: np.random.Generator) -> Sample:
    """The rows are in sorted order, so a fixed seed makes the choice a function of the data."""
    return sample[np.sort(random.permutation(len(sample))[:_MOST_ROWS])]


def _narrowing(some: Sample, sample: Sample, degree: int) -> float:
    """The factor by which, in theory, the best bandwidth shrinks from some rows to all."""
    rate = 1 / (sample.points.shape[1] + (8 if degree == 2 else 4))
    return (len(some) / len(sample)) ** rate


def _without_outliers(sample: Sample) -> Sample:
    """Drop rows far from the median of their neighbours. Squared errors would see nothing else."""
    _, nearest = KDTree(sample.points).query(sample.points, min(_NEIGHBOURS, len(sample)))
    errors = np.abs(sample.targets - np.median(sample.targets[nearest[:, 1:]], axis=1))
    is_kept = (errors <= 6 * np.median(errors, axis=0)).all(axis=1)
    return sample[is_kept] if is_kept.sum() >= 3 else sample


def search_multiples(
    score: Score, sample: Sample, degree: int, sizes: Floats, workers: Workers
) -> bool:
    """Lower `score` over one multiple for each column. Return whether the search ended by itself.

    The caller keeps what `score` was given. With many rows the valley is first found on some.
    """
    n_columns = sample.points.shape[1]
    if len(sample) <= 2 * _MOST_ROWS:
        return _explore(score, n_columns).has_ended
    some = _some_rows(sample, np.random.default_rng(0))
    # The wild errors of a few isolated rows would otherwise choose the valley.
    knee = float(np.var(some.targets * sizes, axis=0).mean())

    def rough_score(multiples: float | Floats, gradient: bool) -> LeaveOneOut:
        smoother = Smoother(replace(some, points=some.points / multiples), degree, None)
        return leave_one_out(smoother, np.arange(len(some)), sizes, workers, gradient, knee)

    start = _explore(rough_score, n_columns).multiples * _narrowing(some, sample, degree)
    return _descend(score, start).has_ended


def _explore(score: Score, n_columns: int) -> _Valley:
    """Descend from the best common multiple, and again while a jump in one column does better.

    One isolated row can raise a ridge in the error, which a gradient would never cross.
    """
    tried = _go_down(lambda multiple: score(multiple, False).mean)
    start = np.full(n_columns, _widest_of_best(tried))
    if min(tried.values()) < _EXACT:
        return _Valley(start, 0.0, True)
    jumps = _JUMP ** np.vstack([np.eye(n_columns), -np.eye(n_columns)])
    while True:
        valley = _descend(score, start)
        if n_columns == 1:
            return valley
        landings = np.clip(valley.multiples * jumps, *_BOUNDS)
        errors = [score(landing, False).mean for landing in landings]
        if not min(errors) + _EXACT < valley.error * (1 - 10 * _LEAST_GAIN):
            return valley
        start = landings[np.argmin(errors)]


def _descend(score: Score, start: Floats) -> _Valley:
    """L-BFGS on the logarithms of the error and the multiples."""

    def objective(logs: Floats) -> tuple[float, Floats]:
        result = score(np.exp(logs), True)
        assert result.gradient is not None
        return np.log(result.mean + _EXACT), result.gradient / (result.mean + _EXACT)

    result = minimize(
        objective,
        np.log(start),
        jac=True,
        method="L-BFGS-B",
        bounds=[np.log(_BOUNDS)] * len(start),
        options={"maxiter": _MOST_STEPS, "ftol": _LEAST_GAIN, "maxls": 10},
    )
    return _Valley(np.exp(result.x), float(np.exp(result.fun)), result.nit < _MOST_STEPS)


def _go_down(error: Callable[[float], float]) -> dict[float, float]:
    tried: dict[float, float] = {}
    previous = np.inf
    for multiple in _LADDER:
        tried[multiple] = latest = error(multiple)
        # Once each fit sees only its nearest rows, a narrower one changes nothing.
        is_stuck = multiple < 0.1 and abs(latest - previous) <= 1e-9 * latest
        if latest > _HOPELESS * min(tried.values()) or latest < _EXACT or is_stuck:
            break
        previous = latest
    return tried


def _widest_of_best(tried: dict[float, float]) -> float:
    least = min(tried.values())
    return float(max(m for m, error in tried.items() if error <= least * (1 + 1e-9) + _EXACT))
