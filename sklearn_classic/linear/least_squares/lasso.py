"""Least squares under the elastic net's penalty or a bound at 0, for one k or a path of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...core.arrays import Floats, row_slices
from ...core.design import Design
from ...core.design.blocks import Scaling
from ...core.design.moments import Moments
from ...core.validation.targets import target_moments
from ..elastic_net.active_set import FORCING
from ..elastic_net.homotopy import follow_path
from ..elastic_net.problems import FactoredSquares, MeanLoss, Problem
from ..elastic_net.solver import ProximalNewton, are_optimal
from ..factorization.limits import MAX_RIDGE_TERMS, MAX_TERMS
from ..factorization.qr import factorize
from ..factorization.ridge import on_slopes
from ..logistic.losses import RowTerms, ScalarLoss
from ..newton.penalty import Penalty, PenaltyOptions
from .solver import Convergence, Solution
from .sufficient import SufficientStatistics

# The relative gap that counts as the optimum. Exact solves usually end at rounding.
_TOL = 1e-9
# Each step may double the support, so a fit takes about ten.
_MAX_STEPS = 500
# Newton's method takes as long for one k as the homotopy for so many breakpoints, of which a whole
# path has about as many as the design's rank. It was 15 for ten columns, and 50 for a thousand.
_BREAKPOINTS_PER_FIT = 25


class _Squared(ScalarLoss):
    """The loss (s − y)², whose second derivative is 2."""

    def terms(self, scores: Floats, targets: Floats) -> RowTerms:
        residuals = scores - targets
        return RowTerms(residuals[:, 0] ** 2, 2 * residuals, np.full(len(scores), 2.0))

    def fenchel_gaps(self, losses: Floats, scale: float) -> Floats:
        return (1 - scale) ** 2 * losses


@dataclass(frozen=True)
class Lasso:
    """For each target, its problem under any penalty. Only a factored design has `statistics`."""

    problems: Sequence[Callable[[Penalty], Problem]]
    scaling: Scaling
    targets: Moments
    statistics: SufficientStatistics | None = None
    rank: int | None = None

    @classmethod
    def of(cls, design: Design, targets: Floats, *, for_path: bool = False) -> "Lasso":
        """The problems on a factor of the design, or else on its rows."""
        moments = target_moments(targets, design.weights)
        centred = targets - moments.mean * design.scaling.intercept
        # Working sets are cheaper than a wide factor, unless a path on many rows can share it.
        is_shared = for_path and not design.is_sparse and design.n_rows > design.width
        if design.width <= (MAX_TERMS if is_shared else MAX_RIDGE_TERMS):
            factor = factorize(design, centred)
            squares = design.weights @ np.square(centred) / design.total_weight
            unexplained = np.maximum(squares - np.square(factor.rotated).sum(axis=0), 0)
            rows = np.hstack([factor.rows, factor.rotated])
            statistics = SufficientStatistics.of(design, moments, rows, unexplained)
            return cls.of_statistics(statistics, factor.rank - design.scaling.intercept)
        loss: Any = _Squared()
        problems = [partial(MeanLoss, design, target[:, None], loss) for target in centred.T]
        return cls(problems, design.scaling, moments)

    @classmethod
    def of_statistics(cls, statistics: SufficientStatistics, rank: int | None) -> "Lasso":
        rows, rotated = np.hsplit(statistics.rows, [statistics.scaling.width])
        pairs = zip(rotated.T, statistics.unexplained, strict=True)
        problems = [partial(FactoredSquares, rows, target[:, None], rest) for target, rest in pairs]
        return cls(problems, statistics.scaling, statistics.targets, statistics, rank)

    def path(
        self,
        ks: Floats | Sequence[float],
        l1_ratio: float,
        options: PenaltyOptions,
        start: Floats | None = None,
    ) -> Iterator[Solution]:
        """The solution for each of the falling `ks`, started from the last.

        Only the first may be 0. It may `start` from raw coefficients, with a row for each target.
        """
        y_center = self.targets.mean * self.scaling.intercept
        null_losses = self.targets.variance + (self.targets.mean - y_center) ** 2
        if start is None:
            start = np.zeros((len(self.problems), len(self.scaling.scale)))
        thetas = [on_slopes(self.scaling, coef * self.scaling.scale)[:, None] for coef in start]
        penalty_at = partial(Penalty.of, self.scaling, l1_ratio=l1_ratio, options=options)
        # Every target's solutions for a batch of k are held at once.
        for batch in row_slices(len(ks), self.scaling.width * len(thetas)):
            paths = [
                _fits(problem, penalty_at, np.asarray(ks[batch]), theta, null_loss)
                for problem, theta, null_loss in zip(
                    self.problems, thetas, null_losses, strict=True
                )
            ]
            for fits in zip(*paths, strict=True):
                thetas = [fit.theta for fit in fits]
                coef, intercept = self.scaling.to_caller(np.hstack(thetas))
                convergence = _convergence(fits)
                yield Solution(
                    coef=coef,
                    intercept=intercept + y_center,
                    rank=self.rank,
                    statistics=self.statistics,
                    advice=_advice(convergence),
                    convergence=convergence,
                )


@dataclass(frozen=True)
class _Fit:
    """One target's solution at one k, and how its solver ended."""

    theta: Floats
    duality_gap: float
    n_iter: int
    reason: str


def _fits(
    problem_under: Callable[[Penalty], Problem],
    penalty_at: Callable[[float], Penalty],
    ks: Floats,
    start: Floats,
    null_loss: float,
) -> Iterator[_Fit]:
    """One target's path. Newton's method solves the first k, and any that the homotopy does not."""
    fit = _by_newton(problem_under(penalty_at(ks[0])), start, null_loss)
    yield fit
    later = ks[1:]
    found = {}
    if len(later) > 0:
        found = _by_homotopy(problem_under(penalty_at(1.0)), fit.theta, later, null_loss)
    for index, k in enumerate(later.tolist()):
        fit = found.get(index) or _by_newton(problem_under(penalty_at(k)), fit.theta, null_loss)
        yield fit


def _by_newton(problem: Problem, start: Floats, null_loss: float) -> _Fit:
    # A factored problem is its own quadratic model, so one exact subproblem can finish it.
    forcing = _TOL if isinstance(problem, FactoredSquares) else FORCING
    method = ProximalNewton(problem, forcing=forcing, null_loss=null_loss)
    result = method.minimise(start, _TOL, _MAX_STEPS)
    assert result.duality_gap is not None
    return _Fit(result.theta, result.duality_gap, len(result.loss_curve), result.reason)


def _by_homotopy(problem: Problem, start: Floats, ks: Floats, null_loss: float) -> dict[int, _Fit]:
    """The fits that prove to be optimal, by their index in `ks`. `problem` is that of k = 1."""
    # With a ridge the path is not piecewise linear.
    if not isinstance(problem, FactoredSquares) or problem.penalty.l2.any():
        return {}
    if len(problem.rows) > _BREAKPOINTS_PER_FIT * len(ks):
        return {}
    thetas = follow_path(problem, start[:, 0], ks)
    is_optimal = are_optimal(problem, thetas, ks[: thetas.shape[1]], null_loss)
    return {
        index: _Fit(thetas[:, index, None], duality_gap=0.0, n_iter=1, reason="tol")
        for index in np.flatnonzero(is_optimal).tolist()
    }


def _convergence(fits: Sequence[_Fit]) -> Convergence:
    """The target with the widest gap gives the reason."""
    gaps = np.array([fit.duality_gap for fit in fits])
    widest = fits[int(gaps.argmax())]
    reason = "tol" if widest.duality_gap <= _TOL else widest.reason
    return Convergence(gaps, max(fit.n_iter for fit in fits), reason)


def _advice(convergence: Convergence) -> str | None:
    if convergence.reason == "tol":
        return None
    return (
        f"its duality gap is still {convergence.duality_gaps.max():.1e}. Rounding can keep it "
        "open: centre the columns and the target, or drop nearly dependent columns. Or raise k, or "
        "lower l1_ratio."
    )
