"""The course of a logistic fit: where it starts, how it steps, and what separation changes."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import xlogy

from ...core.arrays import Floats, Indices
from ...core.design import Design
from ..base import MAX_TERMS, on_slopes, ridge_penalty
from ..factor import factorize
from .curvature import Solve, newton_solver
from .descent import gradient_descent
from .firth import FirthObjective
from .links import Link
from .newton import Descent, newton
from .objective import Objective
from .separation import Separation

# The k, on standardised columns, that stands in for 0 when the classes are separated.
SEPARATION_RIDGE = 1e-8

# A penalised fit has no summary to prepare, so past this size conjugate gradients are cheaper.
_MAX_PENALISED_TERMS = 512
# A sample of rows gives the start, and from this many coefficients on, the Hessian too.
_ROUGH_TERMS = 24
_MAX_SAMPLE_VALUES = 2**22
# Enough steps to settle whether the classes are separated.
_DIAGNOSIS_STEPS = 200


@dataclass(frozen=True)
class Settings:
    """The estimator's choices. `eta` is None for Newton's method; `tick` hears of each step."""

    k: float
    firth: bool
    eta: float | None
    standardize: bool
    tol: float
    max_iter: int
    tick: Callable[[], object]

    @property
    def may_separate(self) -> bool:
        return self.k == 0 and not self.firth


@dataclass(frozen=True)
class Solution:
    """The objective that was minimised in the end, and its value after each step."""

    objective: Objective
    descent: Descent
    curve: list[float]
    separation: Separation | None = None


@dataclass
class _Path:
    """The steps of a run, with their coefficients if it may have to go back to one."""

    tick: Callable[[], object] = lambda: None
    keeps_thetas: bool = False
    values: list[float] = field(default_factory=list)
    thetas: list[Floats] = field(default_factory=list)

    def __call__(self, theta: Floats, value: float) -> None:
        self.values.append(value)
        if self.keeps_thetas:
            self.thetas.append(theta)
        self.tick()


def solve(
    design: Design, codes: Indices, link: Link, settings: Settings, start: Floats | None
) -> Solution:
    """Minimise the objective, from the design coefficients `start` if there are any."""
    kind = FirthObjective if settings.firth else Objective
    penalty = ridge_penalty(design.scaling, settings.k)
    objective = kind(design, codes, link, penalty, design.scaling.scale, None)
    if settings.eta is None:
        return _by_newton(objective, settings, start)
    return _by_gradient_descent(objective, settings, settings.eta, start)


def _by_newton(objective: Objective, settings: Settings, start: Floats | None) -> Solution:
    objective, sample = _factored(objective, settings)
    null, null_value = _null_model(objective)
    rough = None
    if start is None and sample is not None:
        start, rough = _fit_sample(sample, null)
    if start is not None:
        point = objective.at(_within_span(objective, start), curved=rough is None)
    if start is None or not point.value < (
        objective.at(null).value if settings.firth else null_value
    ):
        point, rough = objective.at(null, curved=True), None

    path, tol, max_iter = (
        _Path(settings.tick, settings.may_separate),
        settings.tol,
        settings.max_iter,
    )
    descent = newton(
        objective, point, tol, max_iter, path, rough=rough, may_separate=settings.may_separate
    )
    if descent.separation is None:
        return Solution(objective, descent, path.values)

    # The run went past the ridge's optimum, so resume from the step that was nearest to it.
    ridged = _with_ridge(objective)
    thetas, losses = [point.theta, *path.thetas], [point.value, *path.values]
    values = [loss + ridged.penalty_at(theta) for theta, loss in zip(thetas, losses, strict=True)]
    n_kept = int(np.argmin(values))
    point = ridged.at(_within_span(ridged, thetas[n_kept]), curved=True)
    path = _Path(settings.tick, values=values[1 : n_kept + 1])
    resumed = newton(ridged, point, tol, max_iter - n_kept, path)
    separation = descent.separation
    if separation.is_full:
        # The widest split leans on fewer columns than the first one found.
        separation = replace(separation, direction=resumed.theta)
    return Solution(ridged, resumed, path.values, separation)


def _by_gradient_descent(
    objective: Objective, settings: Settings, eta: float, start: Floats | None
) -> Solution:
    separation = None
    if settings.may_separate:
        # Gradient descent is far too slow to tell separation from slow progress.
        trial = replace(settings, max_iter=_DIAGNOSIS_STEPS, tick=lambda: None)
        diagnosis = _by_newton(objective, trial, None)
        objective, separation = diagnosis.objective, diagnosis.separation
    elif settings.firth:
        objective = replace(objective, factor=factorize(objective.design))
    if start is None:
        start = np.zeros((objective.design.width, objective.link.contrast.shape[1]))
    path = _Path(settings.tick)
    descent = gradient_descent(
        objective, start, eta, settings.standardize, settings.tol, settings.max_iter, path
    )
    return Solution(objective, descent, path.values, separation)


def _with_ridge(objective: Objective) -> Objective:
    return replace(
        objective, penalty=on_slopes(objective.design.scaling, SEPARATION_RIDGE), units=1.0
    )


def _within_span(objective: Objective, theta: Floats) -> Floats:
    """Drop the part of `theta` that dependent columns leave free, since no step would remove it."""
    if objective.factor is None or len(objective.factor.dependent) == 0:
        return theta
    return objective.T @ objective.whitened(theta)


def _null_model(objective: Objective) -> tuple[Floats, float]:
    """The best coefficients that use no column, and their mean loss."""
    design, contrast = objective.design, objective.link.contrast
    theta = np.zeros((design.width, contrast.shape[1]))
    if not design.scaling.intercept:
        return theta, np.log(len(contrast))
    shares = np.bincount(objective.codes, objective.weights).astype(float)
    theta[0] = np.log(shares) @ contrast / np.square(contrast).sum(axis=0)
    return theta, -xlogy(shares, shares).sum()


def _factored(objective: Objective, settings: Settings) -> tuple[Objective, Objective | None]:
    """The objective with a factor, if its Hessian is to be formed, and the same on a sample."""
    design = objective.design
    n_terms = design.width * objective.link.contrast.shape[1]
    if n_terms > (MAX_TERMS if settings.k == 0 or settings.firth else _MAX_PENALISED_TERMS):
        return objective, None
    rows = None if settings.firth else _sample_rows(design, n_terms)
    if rows is None:
        return replace(objective, factor=factorize(design)), None
    sample = objective.on_rows(rows)
    factor = factorize(sample.design)
    # Columns that are independent in the sample are so in all rows; the converse does not hold.
    if len(factor.dependent) > design.constant.sum() or np.linalg.norm(factor.inverse) > 1e3:
        factor = factorize(design)
    return replace(objective, factor=factor), replace(sample, factor=factor)


def _sample_rows(design: Design, n_terms: int) -> Indices | None:
    """A fixed sample, where it pays. Dask's rows stay on the workers, so they give none."""
    n_rows = int(np.count_nonzero(design.weights))
    size = min(max(n_rows // 16, 50 * n_terms, 2000), _MAX_SAMPLE_VALUES // design.width)
    if design.is_lazy or not 20 * n_terms <= size <= n_rows // 4:
        return None
    # One row from each run of neighbours, so that sorted or periodic rows are sampled fairly.
    places = (np.arange(size) + np.random.default_rng(0).random(size)) * (n_rows / size)
    return np.flatnonzero(design.weights)[np.minimum(places.astype(np.intp), n_rows - 1)]


def _fit_sample(sample: Objective, null: Floats) -> tuple[Floats, Solve | None]:
    """A start for all rows and, if a true Hessian costs many gradients, a rough inverse of it."""
    # A sample may be separated, or lack a class, where the whole is not: hold it by a weak ridge.
    held = replace(sample, penalty=sample.penalty + 0.1 / sample.design.n_rows)
    descent = newton(held, held.at(null, curved=True), 0.05, 20, _Path())
    return descent.theta, newton_solver(held, descent.point) if null.size >= _ROUGH_TERMS else None
