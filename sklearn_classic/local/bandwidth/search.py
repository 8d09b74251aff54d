"""One bandwidth for each column: L-BFGS-B on the leave-one-out error, with restarts."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np
from scipy.optimize import minimize

from ...core.arrays import Floats, Indices
from ..smoother.direct import RunOptions, Smoother
from ..smoother.sample import Sample
from ..smoother.weights import LocalModel
from .criterion import ZERO_ERROR, LeaveOneOut, leave_one_out
from .scan import MOST_ROWS, has_one_group, scan, shrinkage, subsample, widest_of_best

# Outside these bounds a column is already matched exactly, or fitted globally.
_BOUNDS = (1e-6, 1e4)
# A descent ends when a step gains less than this share of the error, far below its sampling error.
_FTOL = 2e-5
# On very many rows, the refinement leaves out only this many.
_REFINED_ROWS = 5000
# A subsample shows few of the wild errors that a narrow bandwidth makes at isolated rows. So the
# bandwidths that are refined on one are scored on all rows, times each of these.
_WIDENINGS = (1.0, 1.25, 1.6)
# A descent on some of the rows ends at this gain, which is still below its sampling error.
_ROUGH_FTOL = 1e-3
# The log error curves by about the inverse of this in a log bandwidth. Scaled by it, the first step
# of L-BFGS-B, which is the gradient itself, has about the right length.
_FIRST_STEP = 5.0
# Descents take tens of steps.
_MAX_ITER = 200
# A line search that needs more trials than these has met a kink.
_MAX_LINE_SEARCH = 10
# A restart makes a column this many times wider or narrower.
_RESTART_FACTOR = 4.0
# It is taken if it gains this many times ftol.
_RESTART_GAIN = 10


class Score(Protocol):
    """The leave-one-out error of one bandwidth, or of one for each column."""

    def __call__(self, bandwidths: float | Floats, gradient: bool) -> LeaveOneOut: ...


@dataclass(frozen=True)
class _Minimum:
    bandwidths: Floats
    error: float
    converged: bool


def search_bandwidths(
    score: Score, sample: Sample, model: LocalModel, target_scales: Floats, options: RunOptions
) -> bool:
    """Lower `score` over one bandwidth for each column. Return whether the search converged.

    The caller keeps what `score` was given. With many rows the minimum is first found on some.
    """
    n_columns = sample.points.shape[1]
    some = subsample(sample, np.random.default_rng(0), MOST_ROWS // 2)
    if len(sample) <= MOST_ROWS or has_one_group(some):
        return _minimize_with_restarts(score, n_columns).converged

    # The wild errors of a few isolated rows would make the error jagged, and choose the minimum.
    cauchy_scale = float(np.var(some.targets * target_scales, axis=0).mean())

    def rough_score(
        of: Sample, rows: Indices, bandwidths: float | Floats, gradient: bool
    ) -> LeaveOneOut:
        smoother = Smoother(replace(of, points=of.points / bandwidths), model)
        return leave_one_out(smoother, rows, target_scales, options, gradient, cauchy_scale)

    # 1. Find the minimum on the subsample, and scale it to all rows.
    on_some = partial(rough_score, some, np.arange(len(some)))
    start = _minimize_with_restarts(on_some, n_columns, _ROUGH_FTOL).bandwidths
    start = start * shrinkage(some, sample, model.degree)

    # 2. Descend from there on all rows: leaving out each, or with very many only some.
    if len(sample) <= 2 * MOST_ROWS:
        return _minimize(score, start, _FTOL).converged
    rows = np.random.default_rng(1).permutation(len(sample))[:_REFINED_ROWS]
    refined = _minimize(partial(rough_score, sample, rows), start, _ROUGH_FTOL, _FIRST_STEP)
    for widening in _WIDENINGS:
        score(widening * refined.bandwidths, gradient=False)
    return refined.converged


def _minimize_with_restarts(score: Score, n_columns: int, ftol: float = _FTOL) -> _Minimum:
    """Descend from the best common bandwidth, and again while a restart does better.

    One isolated row can raise a barrier in the error, which a gradient would never cross.
    """
    tried = scan(lambda bandwidth: score(bandwidth, gradient=False).mean)
    start = np.full(n_columns, widest_of_best(tried))
    if min(tried.values()) < ZERO_ERROR:
        return _Minimum(start, error=0.0, converged=True)
    # The last restart widens all columns. Under a ridge, a fit that is nearly the nearest row's y
    # is not wild, and has a minimum of its own.
    directions = np.vstack([np.eye(n_columns), -np.eye(n_columns), np.ones(n_columns)])
    factors = _RESTART_FACTOR**directions
    while True:
        minimum = _minimize(score, start, ftol)
        if n_columns == 1:
            return minimum
        restarts = np.clip(minimum.bandwidths * factors, *_BOUNDS)
        errors = [score(restart, gradient=False).mean for restart in restarts]
        has_gained = min(errors) + ZERO_ERROR < minimum.error * (1 - _RESTART_GAIN * ftol)
        if not has_gained:
            return minimum
        start = restarts[np.argmin(errors)]


def _minimize(score: Score, start: Floats, ftol: float, scale: float = 1.0) -> _Minimum:
    """L-BFGS on the logarithms of the error and the bandwidths."""

    def objective(logs: Floats) -> tuple[float, Floats]:
        result = score(np.exp(logs), gradient=True)
        assert result.gradient is not None
        loss = result.mean + ZERO_ERROR
        return scale * np.log(loss), scale * result.gradient / loss

    result = minimize(
        objective,
        np.log(start),
        jac=True,
        method="L-BFGS-B",
        bounds=[np.log(_BOUNDS)] * len(start),
        options={"maxiter": _MAX_ITER, "ftol": ftol, "maxls": _MAX_LINE_SEARCH},
    )
    return _Minimum(
        bandwidths=np.exp(result.x),
        error=float(np.exp(result.fun / scale)),
        converged=result.nit < _MAX_ITER,
    )
