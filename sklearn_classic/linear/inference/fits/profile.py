"""Likelihood-ratio tests and profile-likelihood intervals for a two-class logistic fit.

The profile of a coefficient is the best likelihood with that coefficient held fixed. Its interval
ends where twice the fall from the optimum is the chi-square quantile. Under Firth's method the
likelihood is the penalised one, and the penalty stays that of the whole model.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property, partial

import numpy as np
from scipy.optimize import brentq
from sklearn.exceptions import ConvergenceWarning

from ....core.arrays import Floats
from ....core.reporting import warn
from ....core.threads import single_threaded_blas
from ...factorization.limits import HUGE, NEGLIGIBLE, SUM_ROUNDING
from ...factorization.qr import factorize
from ...logistic.curvature import ExactHessian
from ...logistic.firth import FirthObjective, lowest_minimum
from ...logistic.objective import Objective
from ...newton.loop import Point, Result, newton
from ...newton.penalty import Penalty
from ..covariances.root import raw_terms
from ..hypotheses import TermTests, quantile
from ..terms import listed
from .logistic import LogisticFit, LogisticRows

# Newton's decrement at which a refit stops: its likelihood is then right to 14 digits.
# The ends of an interval are found to the same share of their distance.
_TOL = 1e-7
# A refit starts near its optimum, so this only bounds one that fails.
_MAX_ITER = 500
# After this many doublings the estimate is lost in the rounding of the end, so that is infinite.
_MAX_DOUBLINGS = np.finfo(np.float64).nmant


@dataclass(frozen=True)
class _Constrained(Objective):
    """An objective on which Newton's method moves along all columns of `basis` but the last."""

    basis: Floats = field(kw_only=True)

    @cached_property
    def T(self) -> Floats:
        return self.basis

    @cached_property
    def penalty_hessian(self) -> Floats:
        """A curvature so great that no step moves along the last column."""
        return np.diag(np.append(np.zeros(self.T.shape[1] - 1), HUGE))


class _ConstrainedFirth(_Constrained, FirthObjective):
    """The same, under Firth's penalty."""


@dataclass(frozen=True)
class _Refit:
    """The best raw `terms` with one fixed at `value`, and the root of their LR statistic."""

    value: float
    terms: Floats
    distance: float


class _Profile:
    """The profile of one raw coefficient. `is_reliable` turns False if a refit shows a fault."""

    def __init__(self, fit: LogisticFit, whole: Objective, index: int) -> None:
        self.index = index
        self.scaling = whole.design.scaling
        self.is_reliable = True
        gradient = raw_terms(self.scaling, whole.T)[index]
        basis = whole.T @ np.linalg.qr(gradient[:, None], mode="complete")[0][:, ::-1]
        if index >= self.scaling.intercept:
            basis[index, :-1] = 0  # A far row would magnify the rounding here.
        kind = _ConstrainedFirth if fit.firth else _Constrained
        data = {each.name: getattr(whole, each.name) for each in fields(whole)}
        self.objective = kind(**data, basis=basis)
        # Two directions that change the coefficient: the others follow, as they would if the
        # likelihood were quadratic; or its design coefficient moves alone.
        raw = raw_terms(self.scaling, np.column_stack([basis[:, -1], np.eye(len(basis))[index]]))
        self.directions = (raw / raw[index]).T
        self.optimum = _Refit(fit.terms[index], fit.terms, 0.0)
        self.minimum = self.objective.at(self._to_design(fit.terms)).value

    def _to_design(self, raw: Floats) -> Floats:
        return self.scaling.from_caller(raw[int(self.scaling.intercept) :], raw[0])[:, None]

    def statistic(self) -> float:
        """The signed root of the likelihood-ratio statistic for the coefficient being 0."""
        return np.sign(self.optimum.value) * self._best(self._refit(0.0, [self.optimum])).distance

    def end(self, half_width: float, critical: float) -> float:
        """The value at the distance `critical`, on the side of Wald's signed `half_width`."""
        inner = self.optimum
        while crossing := self._crossing(inner, half_width, critical):
            inner = self._best(crossing)
            if inner.distance > min(critical, crossing.distance) - NEGLIGIBLE:
                return crossing.value
        return np.sign(half_width) * np.inf

    def _crossing(self, inner: _Refit, half_width: float, critical: float) -> _Refit | None:
        """Follow the minimum `inner` outwards, to the distance `critical`."""
        known = {inner.value: inner}

        def excess(value: float) -> float:
            if value not in known:
                known[value] = self._refit(value, known.values())
            return known[value].distance - critical

        inside = inner.value
        for doublings in range(_MAX_DOUBLINGS):
            outside = inner.value + half_width * 2.0**doublings
            if excess(outside) >= 0:
                return known[brentq(excess, inside, outside, xtol=_TOL * abs(half_width))]
            inside = outside
        return None

    def _refit(self, value: float, known: Iterable[_Refit]) -> _Refit:
        nearest = min(known, key=lambda refit: abs(refit.value - value))
        points = [self._start(value, nearest.terms, direction) for direction in self.directions]
        return self._record(value, self._minimise(min(points, key=lambda point: point.value)))

    def _best(self, refit: _Refit) -> _Refit:
        """Firth's objective is not convex, so a refit that decides a result is restarted."""
        if not isinstance(self.objective, FirthObjective):
            return refit

        def minimise(direction: Floats, point: Point) -> Result:
            start = self._start(refit.value, raw_terms(self.scaling, point.theta)[:, 0], direction)
            if not np.isfinite(start.value):
                start = self._start(refit.value, refit.terms, direction)
            return self._minimise(start)

        starts = [self._to_design(terms) for terms in (refit.terms, self.optimum.terms)]
        # Far from any minimum the information underflows, and such a step is simply rejected.
        with np.errstate(over="ignore", invalid="ignore"):
            runs = [
                lowest_minimum(self.objective, starts, partial(minimise, direction), _TOL)
                for direction in self.directions
            ]
        return self._record(refit.value, min(runs, key=lambda run: run.point.value))

    def _start(self, value: float, terms: Floats, direction: Floats) -> Point:
        """The point where `terms`, moved along `direction`, have the coefficient at `value`."""
        terms = terms + (value - terms[self.index]) * direction
        terms[self.index] = value
        return self.objective.at(self._to_design(terms), with_hessian=True)

    def _minimise(self, point: Point) -> Result:
        return newton(ExactHessian(self.objective), point, _TOL, _MAX_ITER)

    def _record(self, value: float, result: Result) -> _Refit:
        rise = 2 * (result.point.value - self.minimum)
        self.is_reliable &= result.reason == "tol" and rise > -SUM_ROUNDING
        distance = np.sqrt(max(rise, 0) * self.objective.design.total_weight)
        return _Refit(value, raw_terms(self.scaling, result.theta)[:, 0], distance)


@single_threaded_blas()
def profile_terms(
    fit: LogisticFit, rows: LogisticRows, level: float, names: Sequence[str]
) -> TermTests:
    """The test and the interval of each term. It warns of refits that failed."""
    curved = rows.design.reweighted(rows.design.weights * rows.terms.state)
    design = rows.design.rescaled(curved.scaling)
    no_penalty = Penalty.of(curved.scaling, 0.0)
    whole = Objective(design, rows.codes, fit.loss, no_penalty, factorize(curved), rows.offset)
    critical = quantile(np.inf, level)
    half_widths = critical * np.linalg.norm(fit.covariance.raw_root(), axis=1)
    statistic = np.full(len(fit.terms), np.nan)
    lower = np.full_like(statistic, np.nan)
    upper = np.full_like(statistic, np.nan)
    failed = []
    for index in np.flatnonzero(fit.record.estimable).tolist():
        profile = _Profile(fit, whole, index)
        lower[index] = profile.end(-half_widths[index], critical)
        upper[index] = profile.end(half_widths[index], critical)
        statistic[index] = profile.statistic()
        if not profile.is_reliable:
            failed.append(repr(names[index]))
    if failed:
        warn(
            f"The profiles of {listed(failed)} are not reliable: a refit did not converge, or did "
            "better than the fit. Lower the model's tol, or look for nearly dependent columns and "
            "extreme outliers.",
            ConvergenceWarning,
        )
    return TermTests(statistic, lower, upper)
