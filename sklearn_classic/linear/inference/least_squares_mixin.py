"""The methods of `LeastSquaresRegressor` that give the uncertainty of its fit."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ...core.arrays import Data, Floats
from ...core.design import Design
from ...core.reporting import warn
from ...core.shuffles import in_one_row_order
from ...core.validation.parameters import FRACTION, one_of
from ...core.validation.targets import check_targets, check_weights, in_memory
from ..least_squares.sufficient import SufficientStatistics
from .base import WEIGHTS, Inference, Request
from .covariance import scores_and_variances
from .least_squares import LeastSquaresFit
from .leverage import Leverage
from .summary import Estimates, Summary, quantile, tabulate


class LeastSquaresInference(Inference):
    """Summaries, bands and influence, from the sufficient statistics that `fit` stores."""

    _k_: float
    _l1_ratio_: float
    # Given the caller's purpose, for the message if they were not kept.
    _sufficient_statistics: Callable[[str], SufficientStatistics]

    def predict_interval(
        self,
        X: Data,
        level: float = 0.95,
        kind: str = "confidence",
        *,
        weights: str = "frequency",
        sample_weight: Data = None,
    ) -> Data:
        """Give a pointwise band around each prediction.

        It leaves out the bias of a ridge, and is refused for the lasso. It is infinite at a row
        that breaks a dependence between the training columns, where the fit says nothing.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n_samples, n_features)
        level : float, default=0.95
        kind : {"confidence", "prediction"}, default="confidence"
            A band for the mean of y, or for a new observation of it.
        weights : {"frequency", "precision"}, default="frequency"
            Whether a weight of the fit was a number of rows, or an inverse variance as in WLS.
        sample_weight : array-like of shape (n_samples,), default=None
            The precision of each new observation, on the scale of the fit's weights; None means 1.
            It is for ``kind="prediction"`` with ``weights="precision"``.

        Returns
        -------
        bounds : array of shape (n_samples, 2) or (n_samples, n_targets, 2)
            The lower and the upper end.
        """
        check_is_fitted(self)
        FRACTION.check("level", level)
        one_of("confidence", "prediction").check("kind", kind)
        WEIGHTS.check("weights", weights)
        if self._k_ > 0 and self._l1_ratio_ > 0:
            raise ValueError(
                f"With l1_ratio={self._l1_ratio_:g} the fit chooses its columns by y, so the usual "
                "bands do not hold. Refit with l1_ratio=0 for predict_interval."
            )
        statistics = self._sufficient_statistics("predict_interval")
        fit = LeastSquaresFit(statistics, self._k_, weights == "precision")
        # For each row and target: the prediction, and its variance under noise of variance 1.
        parts = self._map_rows(partial(scores_and_variances, fit.covariance), X)
        noise: Any = float(kind == "prediction")
        if sample_weight is not None and (kind, weights) == ("prediction", "precision"):
            parts = in_memory(parts, "X")
            with np.errstate(divide="ignore"):
                noise = 1 / check_weights(sample_weight, len(parts))[:, None, None]
        elif sample_weight is not None:
            warn("sample_weight has no effect unless kind='prediction' and weights='precision'.")
        deviations = np.sqrt(parts[:, -1:, None] + noise)
        critical = quantile(fit.df, level)
        bounds = parts[:, :-1, None] + deviations * np.outer(
            fit.residual_std, [-critical, critical]
        )
        return bounds[:, 0] if self.coef_.ndim == 1 else bounds

    @in_one_row_order
    def summary(
        self,
        X: Data = None,
        y: Data = None,
        sample_weight: Data = None,
        *,
        level: float = 0.95,
        cov_type: str = "nonrobust",
        weights: str = "frequency",
        feature_names: Sequence[str] | None = None,
        groups: Data = None,
        method: str = "wald",
        use_t: bool | None = None,
    ) -> Summary:
        """Give the standard errors, tests and intervals of an unpenalised fit to one target.

        Parameters
        ----------
        X, y, sample_weight : default=None
            The training data, which every `cov_type` but the default needs.
        level : float, default=0.95
            The coverage of the intervals.
        cov_type : {"nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster"}, default="nonrobust"
            The HC covariances let the variance of the noise differ between rows; ``"HC3"`` is the
            safest on few rows. ``"cluster"`` also lets it be correlated within `groups`. All of
            these use z tests, unless `use_t`.
        weights : {"frequency", "precision"}, default="frequency"
            Whether a weight is a number of rows, or an inverse variance as in WLS. Survey weights
            need ``"precision"`` and a robust `cov_type`.
        feature_names : sequence of str, default=None
            Names for the columns, in place of those seen by `fit`.
        groups : array-like of shape (n_samples,), default=None
            Each row's cluster, for ``cov_type="cluster"``.
        method : {"wald"}, default="wald"
            ``"profile"`` is for logistic regression only.
        use_t : bool, default=None
            True gives t and F tests, with G − 1 degrees of freedom for G clusters, and otherwise
            the rows less the coefficients. False gives z and chi-square tests. None gives t tests
            only to least squares under its own covariance.

        Returns
        -------
        summary : Summary
        """
        request = Request(level, cov_type, weights, groups, method, use_t)
        fit = self._unpenalised_fit("summary", weights)
        if method == "profile":
            raise ValueError(
                "method='profile' is for logistic regression. The t tests of least squares are "
                "likelihood-ratio tests already."
            )
        request.check_data(X, y, sample_weight)
        names = self._term_names(feature_names, fit.statistics.intercept)
        estimates = self._estimates(fit, request, X, y, sample_weight)
        return tabulate(estimates, names, request, "Least squares")

    def _estimates(
        self, fit: LeastSquaresFit, request: Request, X: Data, y: Data, sample_weight: Data
    ) -> Estimates:
        purpose = request.option_needing_data
        rows = self._rows(fit, X, y, sample_weight, purpose) if purpose else None
        request.warn_of_fractions(rows[0].weights if rows else fit.n_obs)
        terms = np.append(self.intercept_, self.coef_)[-fit.covariance.scaling.width :]
        return fit.estimates(terms, request, rows)

    def influence(
        self, X: Data, y: Data, sample_weight: Data = None, *, weights: str = "frequency"
    ) -> dict[str, Floats]:
        """Measure how much each training row decides an unpenalised fit to one target.

        Parameters
        ----------
        X, y, sample_weight
            The training data.
        weights : {"frequency", "precision"}, default="frequency"
            Whether a weight is a number of rows, and the measures those of one such row; or an
            inverse variance, as in WLS.

        Returns
        -------
        measures : dict of arrays of shape (n_samples,)
            ``leverage``, ``studentized_residual`` (internally studentized) and ``cooks_distance``.
            The residual is NaN at a weight of 0, and the last two at a leverage of exactly 1.

        Examples
        --------
        >>> from sklearn_classic import LeastSquaresRegressor
        >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
        >>> LeastSquaresRegressor().fit(X, y).influence(X, y)["leverage"].round(2).tolist()
        [0.7, 0.3, 0.3, 0.7]
        """
        WEIGHTS.check("weights", weights)
        fit = self._unpenalised_fit("influence", weights)
        design, leverage = self._rows(fit, X, y, sample_weight, "influence")
        residuals = leverage.residuals * np.sqrt(design.weights if fit.precision else 1)
        with np.errstate(divide="ignore", invalid="ignore"):
            standardized = residuals / fit.residual_std
        return leverage.influence(standardized, design.weights, fit.covariance.n_parameters)

    def _unpenalised_fit(self, purpose: str, weights: str) -> LeastSquaresFit:
        check_is_fitted(self)
        self._check_unpenalised(self._k_, purpose)
        statistics = self._sufficient_statistics(purpose)
        if len(statistics.unexplained) > 1:
            raise ValueError(f"{purpose} is of one target. Refit to one column of y at a time.")
        return LeastSquaresFit(statistics, 0.0, weights == "precision")

    def _rows(
        self, fit: LeastSquaresFit, X: Data, y: Data, sample_weight: Data, purpose: str
    ) -> tuple[Design, Leverage]:
        """The training rows on the scaling of the fit, with their leverage and residuals."""
        X = self._counted_rows(X)
        targets = check_targets(y, X.shape[0], multi_output=True).reshape(X.shape[0], -1)
        weights = check_weights(sample_weight, len(targets))
        design = Design(X, weights, intercept=fit.statistics.intercept)
        coef, intercept = self.coef_.ravel(), float(np.squeeze(self.intercept_))
        leverage = fit.leverage(design, targets, coef, intercept, purpose)
        return design.rescaled(fit.covariance.scaling), leverage
