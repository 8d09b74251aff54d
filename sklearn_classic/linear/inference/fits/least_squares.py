"""A least-squares fit as its reports see it, from its sufficient statistics."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ....core.arrays import Floats, Matrix
from ....core.design import Design
from ....core.leave_one_out import other_rows_error
from ....core.validation.targets import check_targets, check_weights, target_moments
from ...factorization.limits import NEGLIGIBLE, SUM_ROUNDING
from ...factorization.qr import Factor, triangle_of, triangular_inverse
from ...factorization.ridge import ridge_penalty
from ...least_squares.solver import solve_factored
from ...least_squares.sufficient import SufficientStatistics
from ..covariances.leverage import Leverage, leverage_of
from ..covariances.root import Covariance, raw_rows, raw_scores
from ..covariances.rows import TrainingRows
from ..covariances.sandwich import Bread
from ..estimates import Estimates
from ..hypotheses import Likelihood
from ..request import TrainingData
from .protocol import Response, Slopes
from .same_rows import is_unchanged, same_moments


@dataclass(frozen=True)
class Smoother:
    """Least squares or a ridge, as a band needs it.

    `covariance` is under noise of variance 1, and `df` is the residual degrees of freedom.
    `squares` has each target's residual sum of squares.
    """

    covariance: Covariance
    n_obs: float
    df: float
    squares: Floats

    @classmethod
    def of(
        cls, statistics: SufficientStatistics, k: float, counts_rows: bool, allows_for_bias: bool
    ) -> "Smoother":
        """A ridge that `allows_for_bias` has the posterior covariance, not the sampling one."""
        factor = statistics.factor
        total_weight = statistics.columns.weight
        n_obs = float(total_weight if counts_rows else statistics.n_rows)
        theta, T = solve_factored(factor, k)
        if k == 0:
            root = T
            null_space = factor.null_space()
            df = n_obs - factor.rank
        else:
            whitened = factor.rows @ T
            root = _posterior_root(factor, T, k) if allows_for_bias else T @ whitened.T
            null_space = np.zeros((len(T), 0))
            # For the hat matrix H, the residuals have n − tr(2H − H²) degrees of freedom.
            hat = whitened @ whitened.T
            df = n_obs - 2 * np.trace(hat) + np.square(hat).sum()
        if df < NEGLIGIBLE:
            raise ValueError(
                "The fit has no degrees of freedom left to estimate the noise: it needs more rows "
                "than coefficients. Under weights='frequency', its rows are the sum of the weights."
            )
        covariance = Covariance(statistics.scaling, root[None] / np.sqrt(total_weight), null_space)
        return cls(covariance, n_obs, df, total_weight * statistics.mean_squared_residual(theta))

    @property
    def residual_std(self) -> Floats:
        return np.sqrt(self.squares / self.df)


def _posterior_root(factor: Factor, T: Floats, k: float) -> Floats:
    """A root of (ZᵀWZ + penalty)⁻¹. T lacks what no row sees, which keeps its prior."""
    null_space = factor.null_space()
    if null_space.size == 0:
        return T
    prior = np.sqrt(ridge_penalty(factor.scaling, k))[:, None] * null_space
    return np.hstack([T, null_space @ triangular_inverse(triangle_of(prior))])


@dataclass(frozen=True)
class LeastSquaresRows(TrainingRows):
    leverage: Leverage

    def as_least_squares(self) -> tuple[Floats, Floats]:
        return np.ones((len(self.gradients), 1, 1)), self.gradients


class LeastSquaresFit:
    """The `Fit` of one target with no penalty."""

    title = "Least squares"
    response_name = "the prediction"
    is_separated = False

    def __init__(
        self, statistics: SufficientStatistics, coef: Floats, intercept: float, counts_rows: bool
    ) -> None:
        self.statistics = statistics
        self.coef = coef
        self.intercept = intercept
        self.counts_rows = counts_rows
        self.smoother = Smoother.of(statistics, 0.0, counts_rows, allows_for_bias=False)
        self.columns = statistics.columns
        self.covariance = self.smoother.covariance
        self.terms = np.append(intercept, coef)[-statistics.scaling.width :]

    @property
    def rank(self) -> int:
        return self.statistics.factor.rank

    @property
    def bread(self) -> Bread:
        return Bread(self.covariance.root, self.covariance.raw_root())

    @property
    def noise_std(self) -> float:
        return float(self.smoother.residual_std[0])

    @property
    def slopes(self) -> Slopes:
        scaling = self.covariance.scaling
        terms = np.arange(int(scaling.intercept), scaling.width)
        with np.errstate(divide="ignore", invalid="ignore"):
            chi_square = self.smoother.df * max(1 / self._unexplained_share - 1, 0)
        is_subset = self._spans_constant == scaling.intercept
        return Slopes(terms if is_subset else None, self.rank - self._spans_constant, chi_square)

    def rows(self, X: Matrix, data: TrainingData, purpose: str) -> LeastSquaresRows:
        targets = check_targets(data.y, X.shape[0], multi_output=True).reshape(X.shape[0], -1)
        weights = check_weights(data.sample_weight, len(targets))
        design = Design(X, weights, intercept=self.statistics.intercept)
        has_same_targets = same_moments(target_moments(targets, weights), self.statistics.targets)
        if not (has_same_targets and same_moments(design.moments, self.columns)):
            raise other_rows_error(purpose)
        residuals = targets[:, 0] - raw_scores(design, self.coef, self.intercept)
        # Equal means do not show that X and y are in the same order. Equal residuals do.
        if not self._has_fitted_squares(float(weights @ residuals**2)):
            raise other_rows_error(purpose)
        leverage = leverage_of(design, weights, self.covariance, residuals)
        return LeastSquaresRows(
            design=design.rescaled(self.covariance.scaling),
            gradients=-leverage.residuals[:, None],
            mean_curvature=np.ones(len(weights)),
            leverage=leverage.per_observation(weights) if self.counts_rows else leverage,
        )

    def _has_fitted_squares(self, squares: float) -> bool:
        columns = self.columns
        change = (np.sqrt(squares) - np.sqrt(self.smoother.squares)) / np.sqrt(columns.weight)
        column_sizes = np.hypot(columns.mean, np.sqrt(columns.variance))
        size = column_sizes @ np.abs(self.coef) + abs(self.intercept)
        return is_unchanged(change, np.sqrt(self.statistics.targets.variance), size)

    def estimates(self, rows: TrainingRows | None) -> Estimates:
        unexplained = self._unexplained_share
        total_df = self.smoother.n_obs - self._spans_constant
        measures = {
            "r_squared": 1 - unexplained,
            "adjusted_r_squared": 1 - unexplained * total_df / self.smoother.df,
            "residual_std": self.noise_std,
        }
        estimable = self.statistics.factor.estimable()
        estimates = Estimates.of(
            self.terms, self.covariance, estimable, self._likelihood(), measures
        )
        return replace(estimates, root=estimates.root * self.noise_std)

    def response(self, scores: Floats) -> Response:
        return Response(scores, np.ones_like(scores), np.zeros_like(scores))

    def separated_side(self, Z: Floats) -> Floats:
        return np.zeros(len(Z))

    def gram_root(self) -> Floats:
        scaling = self.statistics.scaling
        return raw_rows(scaling, self.statistics.rows[:, : scaling.width])

    @cached_property
    def _unexplained_share(self) -> float:
        """1 − R², which compares with y's mean if the columns can make a constant, else with 0."""
        targets = self.statistics.targets
        total = targets.squares + (0 if self._spans_constant else targets.weight * targets.mean**2)
        with np.errstate(divide="ignore", invalid="ignore"):
            return (self.smoother.squares / total)[0]

    @cached_property
    def _spans_constant(self) -> bool:
        """Whether a column of ones is in the span of the design: its projection has length 1."""
        columns = self.statistics.columns
        if self.statistics.intercept:
            return True
        projection = columns.mean / self.covariance.scaling.scale @ self.covariance.root[0]
        return bool(columns.weight * np.square(projection).sum() > 1 - SUM_ROUNDING)

    def _likelihood(self) -> Likelihood:
        targets = self.statistics.targets
        n_obs = self.smoother.n_obs
        with np.errstate(divide="ignore"):
            value = -n_obs / 2 * (np.log(2 * np.pi * self.smoother.squares[0] / n_obs) + 1)
        model = "least squares"
        if not self.counts_rows:
            value += self.statistics.log_weight / 2
            model += " with precision weights"
        totals = np.hstack([targets.weight, targets.variance, targets.variance + targets.mean**2])
        return Likelihood(model, float(value), n_obs, self.rank, self.smoother.df, totals)
