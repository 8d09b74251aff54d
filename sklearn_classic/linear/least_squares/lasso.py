"""Least squares under the elastic net's penalty or a bound at 0, for one k or a path of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...core.arrays import Floats
from ...core.design import Design
from ...core.design.blocks import Scaling
from ...core.design.moments import Moments
from ...core.validation.targets import target_moments
from ..elastic_net.active_set import FORCING
from ..elastic_net.problems import FactoredSquares, MeanLoss, Problem
from ..elastic_net.solver import ProximalNewton
from ..factorization.limits import MAX_RIDGE_TERMS, MAX_TERMS
from ..factorization.qr import factorize
from ..factorization.ridge import on_slopes
from ..logistic.losses import RowTerms, ScalarLoss
from ..newton.loop import Result
from ..newton.penalty import Penalty, PenaltyOptions
from .solver import Convergence, Solution
from .sufficient import SufficientStatistics

# The relative gap that counts as the optimum. Exact solves usually end at rounding.
_TOL = 1e-9
# Each step may double the support, so a fit takes about ten.
_MAX_STEPS = 500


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
        ks: Iterable[float],
        l1_ratio: float,
        options: PenaltyOptions,
        start: Floats | None = None,
    ) -> Iterator[Solution]:
        """The solution for each k, started from the last. Falling values of k are fastest.

        The first may `start` from raw coefficients, with a row for each target.
        """
        y_center = self.targets.mean * self.scaling.intercept
        null_losses = self.targets.variance + (self.targets.mean - y_center) ** 2
        if start is None:
            start = np.zeros((len(self.problems), len(self.scaling.scale)))
        thetas = [on_slopes(self.scaling, coef * self.scaling.scale)[:, None] for coef in start]
        # A factored problem is its own quadratic model, so one exact subproblem can finish it.
        forcing = FORCING if self.statistics is None else _TOL
        for k in ks:
            penalty = Penalty.of(self.scaling, k, l1_ratio, options)
            results = []
            for problem, theta, null_loss in zip(self.problems, thetas, null_losses, strict=True):
                method = ProximalNewton(problem(penalty), forcing=forcing, null_loss=null_loss)
                results.append(method.minimise(theta, _TOL, _MAX_STEPS))
            thetas = [result.theta for result in results]
            coef, intercept = self.scaling.to_caller(np.hstack(thetas))
            convergence = _convergence(results)
            yield Solution(
                coef=coef,
                intercept=intercept + y_center,
                rank=self.rank,
                statistics=self.statistics,
                advice=_advice(convergence),
                convergence=convergence,
            )


def _convergence(results: Sequence[Result]) -> Convergence:
    """The target with the widest gap gives the reason."""
    gaps = np.array([result.duality_gap for result in results])
    reason = "tol" if gaps.max() <= _TOL else results[int(gaps.argmax())].reason
    n_iter = max(len(result.loss_curve) for result in results)
    return Convergence(gaps, n_iter, reason)


def _advice(convergence: Convergence) -> str | None:
    if convergence.reason == "tol":
        return None
    return (
        f"its duality gap is still {convergence.duality_gaps.max():.1e}. Rounding can keep it "
        "open: centre the columns and the target, or drop nearly dependent columns. Or raise k, or "
        "lower l1_ratio."
    )
