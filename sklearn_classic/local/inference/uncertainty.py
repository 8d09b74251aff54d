"""What is known of a surface's errors, worked out on first use.

Residuals cost a fit at every row, many times what a prediction does, so `fit` does not find them.

A fit's value is Σ lᵢ·yᵢ, so its variance is Σ lᵢ²·σᵢ². Under survey weights that sandwich is found
as Σ lᵢ² times a mean of the σᵢ², in which each row has the square of its weight, as it has in lᵢ².
So the errors hold even if the heavy rows are the noisy ones.
"""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy.special import stdtrit

from ...core.arrays import Floats
from ..smoother.direct import RunOptions
from ..surface.evaluation import Surface
from .bias import less_biased_models
from .noise import Noise
from .residuals import Residuals

# Below this leverage, dividing a residual by 1 − Lᵢᵢ at most doubles its rounding error.
_HIGH_LEVERAGE = 0.5
# A fit that leaves a smaller share of its rows' degrees of freedom nearly interpolates them, and
# its band would be many times too wide.
_LEAST_FREEDOM = 1 / 3

_VarianceField = Literal["variance", "squared_norm"]


@dataclass(frozen=True)
class Estimate:
    """Arrays (q, t): a fit's `value`, its `variance` for unit noise, σ², and the df of σ²."""

    value: Floats
    variance: Floats
    noise: Floats
    df: Floats

    @classmethod
    def side_by_side(cls, parts: list[Self]) -> Self:
        """One estimate for the targets of all parts."""
        return cls(
            value=np.hstack([part.value for part in parts]),
            variance=np.hstack([part.variance for part in parts]),
            noise=np.hstack([part.noise for part in parts]),
            df=np.hstack([part.df for part in parts]),
        )

    def interval(self, level: float, of_new_row: bool = False) -> list[Floats]:
        """The ends of Student's interval for the mean of y, or for a new observation."""
        variance = self.variance + 1 if of_new_row else self.variance
        std = np.sqrt(variance * self.noise)
        half = stdtrit(np.maximum(self.df, 1), (1 + level) / 2) * std
        return [self.value - half, self.value + half]


@dataclass(frozen=True)
class Diagnostics:
    """For each target: tr L, the residual df, σ², and the mean squared leave-one-out error."""

    effective_df: Floats
    residual_df: Floats
    noise: Floats
    loo_mse: Floats


class Uncertainty:
    """A surface's residuals and variance function, kept between calls but never in a pickle."""

    # A subclass of an estimator may have pickled this object before it had these attributes.
    allows_for_bias = False
    is_survey = False
    _fit_noise: Noise | None = None
    _population_noise: Noise | None = None

    def __init__(
        self, surface: Surface, noise: str, allows_for_bias: bool = False, is_survey: bool = False
    ) -> None:
        self.surface = surface
        self.noise = noise
        self.allows_for_bias = allows_for_bias
        self.is_survey = is_survey
        self._less_biased: Uncertainty | None = None
        self._residuals: Residuals | None = None

    def residuals(self, options: RunOptions) -> Residuals:
        if self._residuals is None:
            sample = self.surface.sample
            # ‖Lᵢ‖², which without precisions is the variance too.
            norm: _VarianceField = "variance" if sample.precisions is None else "squared_norm"
            fits = self.surface.at(sample.points, options, [norm, "leverage"])
            errors = sample.targets - fits["value"]
            leverage = sample.with_precision(fits["leverage"] * sample.robustness)
            self._residuals = Residuals(
                errors=errors,
                squares=errors**2 if self.is_survey else sample.with_precision(errors.T**2).T,
                leverage=leverage,
                row_df=1 - 2 * leverage + fits[norm],
                counts=np.where(sample.robustness > 0, sample.counts, 0),
            )
        return self._residuals

    def of_mean(self, options: RunOptions) -> "Uncertainty":
        """The uncertainty of the fit on which a band for the mean of y is built."""
        if not self.allows_for_bias:
            return self
        if self._less_biased is None:
            self._less_biased = self._find_less_biased(options)
        return self._less_biased

    def _find_less_biased(self, options: RunOptions) -> "Uncertainty":
        sample = self.surface.sample
        interpolate = self.surface.grid is not None
        for model in less_biased_models(self.surface.model, sample):
            surface = Surface.fit(sample, model, interpolate, options)
            other = Uncertainty(surface, self.noise, is_survey=self.is_survey)
            residuals = other.residuals(options)
            if residuals.df >= _LEAST_FREEDOM * residuals.counts.sum():
                break
        return other

    def at(self, queries: Floats, options: RunOptions, of_new_row: bool = False) -> Estimate:
        """The fit at each query, with the noise that is in it, or with that of a new row."""
        field: _VarianceField = "squared_norm" if self.is_survey else "variance"
        fits = self.surface.at(queries, options, [field])
        source = self._noise_of_new_row(options) if of_new_row else self._noise_in_fit(options)
        noise = source.local(queries, options) if self.noise == "local" else source.constant()
        shape = fits["value"].shape
        return Estimate(
            value=fits["value"],
            variance=np.broadcast_to(fits[field][:, None], shape),
            noise=np.broadcast_to(noise.value, shape),
            df=np.broadcast_to(noise.df, shape),
        )

    def _noise_in_fit(self, options: RunOptions) -> Noise:
        if self._fit_noise is None:
            sample = self.surface.sample
            ones = np.ones(len(sample))
            emphasis = sample.with_precision(ones) ** 2 if self.is_survey else ones
            self._fit_noise = Noise(self.surface, self.residuals(options), emphasis)
        return self._fit_noise

    def _noise_of_new_row(self, options: RunOptions) -> Noise:
        """In a survey a new row comes from the population, where each row has its plain weight."""
        if not self.is_survey:
            return self._noise_in_fit(options)
        if self._population_noise is None:
            sample = self.surface.sample
            emphasis = sample.with_precision(np.ones(len(sample)))
            self._population_noise = Noise(self.surface, self.residuals(options), emphasis)
        return self._population_noise

    def diagnostics(self, options: RunOptions) -> Diagnostics:
        sample = self.surface.sample
        n_targets = sample.targets.shape[1]
        residuals = self.residuals(options)
        errors = _leave_one_out_errors(self.surface, residuals, options)
        return Diagnostics(
            effective_df=np.full(n_targets, sample.counts @ residuals.leverage),
            residual_df=np.full(n_targets, residuals.df),
            noise=self._noise_of_new_row(options).constant().value,
            loo_mse=np.average(errors**2, axis=0, weights=sample.prior_weights),
        )


def _leave_one_out_errors(surface: Surface, residuals: Residuals, options: RunOptions) -> Floats:
    """Each row's error (n, t) under the fit that is made without it."""
    sample = surface.sample
    if len(sample) == 1:
        return np.full_like(sample.targets, np.inf)
    leverage = residuals.leverage * sample.left_out_counts
    # Dividing by 1 − Lᵢᵢ saves a solve. Without the row a span widens, and a ridge weighs a little
    # less, which is worth ignoring only on a grid.
    is_fixed = surface.model.span is None and not surface.model.has_ridge
    by_formula = (leverage < _HIGH_LEVERAGE) & (is_fixed or surface.grid is not None)
    errors = residuals.errors / np.where(by_formula, 1 - leverage, 1)[:, None]
    rows = np.flatnonzero(~by_formula)
    if len(rows):
        errors[rows] = sample.targets[rows] - surface.smoother.leaving_out(rows, options)["value"]
    return errors
