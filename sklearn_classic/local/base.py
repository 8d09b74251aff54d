"""What the two local regressors share: everything but the choice of the neighbourhood."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import MultiOutputMixin
from sklearn.utils.validation import check_is_fitted

from ..core.arrays import Data, Floats, Indices, Matrix
from ..core.regressor import Regressor
from ..core.reporting import warn
from ..core.validation.parameters import FRACTION, NON_NEGATIVE, NONE, Rule, integer, one_of
from ..core.validation.targets import check_targets, check_weights
from ..core.validation.weights import WEIGHTS, is_weighted, undeclared_weights_error
from .inference.uncertainty import Estimate, Uncertainty
from .interpolation.refinement import MOST_EXACT_ROWS
from .leave_one_out.observations import find_observations
from .leave_one_out.refits import left_out_values
from .neighbourhood import LocalEstimator
from .smoother.direct import Smoother
from .smoother.duplicates import distinct_rows
from .smoother.fits import Fits
from .smoother.sample import Rows, Units
from .smoother.weights import LocalModel
from .surface.evaluation import Surface
from .surface.robustness import robust_surface

# On d columns each cell of a grid needs 9ᵈ fits, so a grid takes no more columns than these.
_MOST_GRID_COLUMNS = 2


class LocalRegressor(MultiOutputMixin, Regressor, LocalEstimator):
    """There is one surface for all targets; or, with robustness passes, one for each."""

    _rules: ClassVar[dict[str, Rule]] = {
        **LocalEstimator._rules,
        "robust_iter": integer(0),
        "noise": one_of("auto", "constant", "local"),
        "k": NON_NEGATIVE | NONE,
        "surface": one_of("auto", "exact", "interpolate"),
        "weights": WEIGHTS,
    }
    # What the weights of the fit are; None if that matters and was not said. The value here serves
    # an old pickle of a subclass whose `__setstate__` skips the migrations.
    _weight_kind_: str | None = "frequency"

    def __init__(
        self, *, robust_iter: int, noise: str, surface: str, weights: str | None, **shared: Any
    ) -> None:
        super().__init__(**shared)
        self.robust_iter = robust_iter
        self.noise = noise
        self.surface = surface
        self.weights = weights

    def _plain_state(self, state: dict[str, Any]) -> dict[str, Any]:
        """Only what the fit decided. Indexes, factorisations and residuals are found again."""
        if "_uncertainties_" in state:
            state["_rows_"] = vars(state["_rows_"])
            state["_units_"] = vars(state["_units_"])
            state["_surfaces_"] = [surface.state() for surface in state["_surfaces_"]]
            uncertainty = state.pop("_uncertainties_")[0]
            state["_noise_"] = uncertainty.noise
            state["_allows_for_bias_"] = uncertainty.allows_for_bias
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        plain = vars(self)
        if "_rows_" in plain:
            self._rows_ = Rows(**plain["_rows_"])
            self._units_ = Units(**plain["_units_"])
            samples = self._units_.sample(self._rows_).by_target(len(plain["_surfaces_"]))
            self._surfaces_ = list(map(Surface.from_state, samples, plain["_surfaces_"]))
            noise = self.__dict__.pop("_noise_")
            allows_for_bias = self.__dict__.pop("_allows_for_bias_")
            self._set_uncertainties(noise, allows_for_bias)

    def _set_uncertainties(self, noise: str, allows_for_bias: bool) -> None:
        is_survey = self._weight_kind_ == "sampling" and self._rows_.precisions is not None
        self._uncertainties_ = [
            Uncertainty(surface, noise, allows_for_bias, is_survey) for surface in self._surfaces_
        ]

    def predict(self, X: Data, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """Fit a polynomial around each row of X, and return its value there.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
        return_std : bool, default=False
            Also return the standard error of each value: that of the confidence band.
            The first such call estimates the noise, which costs a fit at every training row.

        Returns
        -------
        y : ndarray of shape (n_queries,) or (n_queries, n_targets)
        std : ndarray of the same shape, only if `return_std`
        """
        queries = self._queries(X)
        if not return_std:
            return self._predictions(self._values(queries))
        self._require_weight_kind("The standard error")
        mean = self._estimate(self._uncertainties_of_mean(), queries)
        # An error that allows for bias comes from another fit, whose values are not the model's.
        values = self._values(queries) if self._uncertainties_[0].allows_for_bias else mean.value
        std = np.sqrt(mean.variance * mean.noise) * self._units_.y_scale
        return self._predictions(values), self._shaped(std)

    def predict_interval(self, X: Data, level: float = 0.95, kind: str = "confidence") -> Floats:
        """Give a pointwise band at each row of X.

        Where the model chose its bandwidth, the band allows for the bias of smoothing. It holds the
        prediction, but need not be centred on it. With a given `tau` or `span` it is centred, and
        leaves that bias out, as R's ``loess`` does.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
        level : float, default=0.95
            The probability that each interval covers what it is for.
        kind : {"confidence", "prediction"}, default="confidence"
            An interval for the mean of y, or for one new observation of it. Under
            ``weights="precision"`` that observation has the rows' mean precision; under
            ``"sampling"`` it is drawn from the population.

        Returns
        -------
        ndarray of shape (n_queries, 2) or (n_queries, n_targets, 2)
            The lower and the upper end.
        """
        FRACTION.check("level", level)
        one_of("confidence", "prediction").check("kind", kind)
        queries = self._queries(X)
        self._require_weight_kind("The band")
        mean = self._estimate(self._uncertainties_of_mean(), queries)
        # The band is the narrowest that holds all of these.
        held = mean.interval(level)
        allows_for_bias = self._uncertainties_[0].allows_for_bias
        if kind == "prediction":
            # The fit's own residuals hold its bias, so their variance already allows for it.
            own = mean
            if allows_for_bias or self._weight_kind_ == "sampling":
                own = self._estimate(self._uncertainties_, queries, of_new_row=True)
            held += own.interval(level, of_new_row=True)
        elif allows_for_bias:
            held.append(self._values(queries))
        lower = self._units_.restored(np.min(held, axis=0))
        upper = self._units_.restored(np.max(held, axis=0))
        return self._shaped(np.stack([lower, upper], axis=-1))

    def local_slopes(self, X: Data) -> Floats:
        """Give the gradient of each row's local polynomial, in units of y for each unit of x.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)

        Returns
        -------
        ndarray of shape (n_queries, n_features) or (n_queries, n_targets, n_features)
            Zero for `degree=0`, and in a constant column.
        """
        queries = self._queries(X)
        units = self._units_
        parts = [s.at(queries, self._options, ["slopes"])["slopes"] for s in self._surfaces_]
        slopes = np.zeros((len(queries), len(units.y_scale), self.n_features_in_))
        slopes[..., units.columns] = np.hstack(parts) * units.y_scale[:, None] / units.length
        return self._shaped(slopes)

    def diagnostics(self) -> dict[str, Any]:
        """Measure the fit on its own rows.

        Returns
        -------
        dict
            Of numbers, or for several targets of arrays with one number for each:

            - ``"effective_df"``: the trace of the smoother, its count of parameters.
            - ``"residual_df"``: the degrees of freedom left for the noise.
            - ``"residual_std"``: the estimate of the noise's standard deviation. Under
              precision weights it is that at weight 1.
            - ``"loo_mse"``: the mean squared leave-one-out error.
        """
        check_is_fitted(self)
        self._require_weight_kind("The noise in diagnostics()")
        parts = [uncertainty.diagnostics(self._options) for uncertainty in self._uncertainties_]
        residual_df = np.hstack([part.residual_df for part in parts])
        _warn_of_no_freedom(residual_df)
        y_scale = self._units_.y_scale
        noise = np.hstack([part.noise for part in parts])
        if self._weight_kind_ != "sampling":
            noise = noise * self._rows_.mean_precision
        with np.errstate(over="ignore"):
            loo_mse = np.hstack([part.loo_mse for part in parts]) * y_scale * y_scale
        figures = {
            "effective_df": np.hstack([part.effective_df for part in parts]),
            "residual_df": residual_df,
            "residual_std": np.sqrt(noise) * y_scale,
            "loo_mse": loo_mse,
        }
        if self._is_vector_:
            return {name: float(values[0]) for name, values in figures.items()}
        return figures

    def _leave_one_out_scores(self, X: Matrix, y: Data, sample_weight: Data) -> Floats:
        """See `core.leave_one_out`. Under precisions or survey weights a row is one observation."""
        targets = check_targets(y, len(X), multi_output=True).reshape(len(X), -1)
        weights = check_weights(sample_weight, len(X))
        has_weight = weights > 0
        given = Rows(X[has_weight], targets[has_weight], counts=weights[has_weight])
        if self._rows_.precisions is not None:
            given = replace(given, counts=np.ones_like(given.counts), precisions=given.counts)
        observations = find_observations(self._rows_, given, sample_weight=given.counts)
        parts = [left_out_values(s, observations, self._options) for s in self._surfaces_]
        values = np.empty(targets.shape)
        values[has_weight] = np.hstack(parts)
        if not has_weight.all():
            values[~has_weight] = self._values(self._units_.points(X[~has_weight]))
        return self._predictions(values)

    def _require_weight_kind(self, purpose: str) -> None:
        if self._weight_kind_ is None:
            raise undeclared_weights_error(purpose, "Fit the model again with")

    def _neighbour_weights(self, query: Data) -> tuple[Floats, Floats]:
        """The distinct training rows, and their weights in the first target's fit at one row."""
        return self._rows_.X.copy(), self._surfaces_[0].smoother.weights(self._queries(query))

    def _keep_rows(self, X: Floats, y: Data, sample_weight: Data) -> None:
        """Store the distinct rows of a checked X, and their units."""
        y = check_targets(y, len(X), multi_output=True)
        self._is_vector_ = y.ndim == 1
        self._weight_kind_ = self.weights
        if self.weights is None and not is_weighted(check_weights(sample_weight, len(X))):
            self._weight_kind_ = "frequency"
        self._set_rows(self._distinct_rows(X, y, sample_weight))
        if self.robust_iter:
            self._refuse_two_valued_targets()
        n_varying = len(self._units_.columns)
        if self.surface == "interpolate" and n_varying > _MOST_GRID_COLUMNS:
            raise ValueError(
                f"surface='interpolate' takes one or two columns, and {n_varying} columns of X "
                "vary. Use surface='exact'."
            )

    def _distinct_rows(
        self, X: Floats, y: Floats, sample_weight: Data, groups: Indices | None = None
    ) -> Rows:
        as_precisions = self.weights in ("precision", "sampling") and sample_weight is not None
        weights = check_weights(sample_weight, len(X))
        return distinct_rows(X, y.reshape(len(y), -1), weights, as_precisions, groups)

    def _finish_fit(self) -> None:
        super()._finish_fit()
        sample = self._units_.sample(self._rows_)
        model = self._model(self.span_)
        options = self._options
        if self.robust_iter:
            self._surfaces_ = [
                robust_surface(part, model, self._interpolates, self.robust_iter, options)
                for part in sample.by_target(sample.targets.shape[1])
            ]
        else:
            self._surfaces_ = [Surface.fit(sample, model, self._interpolates, options)]
        noise = self.noise
        if noise == "auto":
            is_textbook = self._is_bandwidth_given and self._weight_kind_ != "sampling"
            noise = "constant" if is_textbook else "local"
        self._set_uncertainties(noise, allows_for_bias=not self._is_bandwidth_given)

    def _refuse_two_valued_targets(self) -> None:
        if any(len(np.unique(y)) == 2 for y in self._rows_.y.T):
            raise ValueError(
                f"y takes only two values, so robust_iter={self.robust_iter} would discard the "
                "rarer one as outliers. For the probability of each, use "
                "LocallyWeightedClassifier. Or set robust_iter=0."
            )

    @property
    def _predicts_directly(self) -> bool:
        return not (self.robust_iter or self._interpolates)

    def _fits_of(self, models: Sequence[LocalModel], units: Units, X: Floats) -> Fits:
        smoother = Smoother(units.sample(self._rows_), models[0])
        return smoother.fits_of(models, units.points(X), self._options)

    def _response(self, fits: Fits) -> Floats:
        return self._predictions(fits["value"])

    @property
    def _interpolates(self) -> bool:
        if self.surface != "auto":
            return self.surface == "interpolate"
        is_large = len(self._rows_.X) > MOST_EXACT_ROWS
        return is_large and len(self._units_.columns) <= _MOST_GRID_COLUMNS

    def _queries(self, X: Data) -> Floats:
        rows = self._checked_rows(X)
        return self._units_.points(rows)

    def _predictions(self, values: Floats) -> Floats:
        """Fitted values as `predict` returns them."""
        values = self._units_.restored(values)
        self._warn_of_wild_values(values)
        return self._shaped(values)

    def _warn_of_wild_values(self, values: Floats) -> None:
        low = self._rows_.y.min(axis=0)
        high = self._rows_.y.max(axis=0)
        with np.errstate(over="ignore"):
            overshoot = np.maximum(values.max(axis=0) - high, low - values.min(axis=0))
            is_wild = overshoot > high - low
        if is_wild.any():
            has_ridge = self._surfaces_[0].model.has_ridge
            cure = f"{'A larger k' if has_ridge else 'A ridge such as k=0.003'} restrains it."
            warn(
                "A prediction lies further outside the range of y than that range is wide: the "
                f"local polynomial extrapolates there. {cure}"
            )

    def _shaped(self, values: Floats) -> Floats:
        return values[:, 0] if self._is_vector_ else values

    def _values(self, queries: Floats) -> Floats:
        return np.hstack([s.at(queries, self._options)["value"] for s in self._surfaces_])

    def _uncertainties_of_mean(self) -> list[Uncertainty]:
        return [part.of_mean(self._options) for part in self._uncertainties_]

    def _estimate(
        self, uncertainties: list[Uncertainty], queries: Floats, of_new_row: bool = False
    ) -> Estimate:
        """The estimates of all targets, side by side."""
        parts = [part.at(queries, self._options, of_new_row) for part in uncertainties]
        estimate = Estimate.side_by_side(parts)
        _warn_of_no_freedom(estimate.df)
        return estimate


def _warn_of_no_freedom(residual_df: Floats) -> None:
    if (residual_df == 0).any():
        warn(
            "The fit leaves no degrees of freedom for the noise, so its estimate is infinite. "
            "Widen tau or span, or lower degree. Frequency weights count rows, so weights "
            "that sum to 1 need scaling up, or weights='precision' or 'sampling'."
        )
