"""The methods of `LeastSquaresRegressor` that give the uncertainty of its fit."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ....core.arrays import Data, Floats, Matrix
from ....core.reporting import warn
from ....core.shuffles import in_one_row_order
from ....core.validation.parameters import one_of
from ....core.validation.targets import check_weights, in_memory
from ....core.validation.weights import undeclared_weights_error
from ...least_squares.sufficient import SufficientStatistics
from ..covariances.root import Covariance
from ..fits.least_squares import LeastSquaresFit, Smoother
from ..hypotheses import quantile
from ..report import covariance_words, estimates_for
from ..request import Request, TrainingData
from ..summary import Summary, tabulate
from .base import Inference, warn_of_unread_data


class LeastSquaresInference(Inference):
    """Summaries, bands and influence, from the sufficient statistics that `fit` stores."""

    _k_: float
    _l1_ratio_: float
    _allows_for_bias_: bool
    # Given the caller's purpose, for the message if they were not kept.
    _sufficient_statistics: Callable[[str], SufficientStatistics]

    def predict_interval(
        self,
        X: Data,
        level: float = 0.95,
        kind: str = "confidence",
        *,
        weights: str | None = None,
        sample_weight: Data = None,
        training: tuple[Data, ...] | None = None,
    ) -> Data:
        """Give a pointwise band around each prediction.

        It is infinite at a row that breaks a dependence between the training columns, where the
        fit says nothing. A ridge's band comes from the posterior covariance σ²·(XᵀX + λI)⁻¹, so it
        allows for the bias of shrinkage. The lasso has none.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n_samples, n_features)
        level : float, default=0.95
        kind : {"confidence", "prediction"}, default="confidence"
            A band for the mean of y, or for a new observation of it.
        weights : {"frequency", "precision", "sampling"}, default=None
            What the fit's weights are: numbers of rows, inverse variances, or survey weights. It
            must be given unless all of them were 0 or 1.
        sample_weight : array-like of shape (n_samples,), default=None
            The precision of each new observation, on the scale of the fit's weights; None means 1.
            It is for ``kind="prediction"`` with ``weights="precision"``.
        training : tuple, default=None
            The fit's ``(X, y, sample_weight)``, which ``weights="sampling"`` needs.

        Returns
        -------
        bounds : array of shape (n_samples, 2) or (n_samples, n_targets, 2)
            The lower and the upper end.
        """
        check_is_fitted(self)
        request = Request.checked(level, weights=weights)
        one_of("confidence", "prediction").check("kind", kind)
        warn_of_unread_data(request, training)
        if self._k_ > 0 and self._l1_ratio_ > 0:
            raise ValueError(
                f"With l1_ratio={self._l1_ratio_:g} the fit chooses its columns by y, so the usual "
                "bands do not hold. Refit with l1_ratio=0 for predict_interval."
            )
        statistics = self._declared_statistics("predict_interval", weights)
        smoother = Smoother.of(statistics, self._k_, request.counts_rows, self._allows_for_bias_)
        noise_variances = np.square(smoother.residual_std)

        # A row's variance under `covariance`, times a target's `scale`, is that of its prediction.
        if weights == "sampling":
            covariance, _ = self._survey_covariance(request, training)
            scale: Any = 1.0
            noise_variances *= statistics.n_rows / statistics.columns.weight
        else:
            covariance = smoother.covariance
            scale = noise_variances
        parts = self._map_rows(partial(_scores_and_variances, covariance), X)

        precisions: Any = 1.0
        if sample_weight is not None and (kind, weights) == ("prediction", "precision"):
            parts = in_memory(parts, "X")
            precisions = check_weights(sample_weight, len(parts))[:, None]
        elif sample_weight is not None:
            warn("sample_weight has no effect unless kind='prediction' and weights='precision'.")
        variances = parts[:, -1:] * scale
        if kind == "prediction":
            with np.errstate(divide="ignore"):
                variances = variances + noise_variances / precisions

        half_widths = quantile(smoother.df, level) * np.sqrt(variances)
        bounds = parts[:, :-1, None] + half_widths[:, :, None] * np.array([-1, 1])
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
        weights: str | None = None,
        feature_names: Sequence[str] | None = None,
        groups: Data = None,
        method: str = "wald",
        use_t: bool | None = None,
    ) -> Summary:
        """Give the standard errors, tests and intervals of an unpenalised fit to one target.

        Parameters
        ----------
        X, y, sample_weight : default=None
            The training data, which every robust covariance needs.
        level : float, default=0.95
            The coverage of the intervals.
        cov_type : {"nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster", "CR1"}, default="nonrobust"
            The HC covariances let the variance of the noise differ between rows; ``"HC3"`` is the
            safest on few rows.
            ``"cluster"`` also lets it be correlated within `groups`. That is the bias-reduced CR2,
            with degrees of freedom for each term. ``"CR1"`` is statsmodels' and Stata's.
        weights : {"frequency", "precision", "sampling"}, default=None
            What the fit's weights are: numbers of rows, inverse variances, or survey weights. It
            must be given unless all of them were 0 or 1. ``"sampling"`` turns ``"nonrobust"``
            into ``"HC3"``.
        feature_names : sequence of str, default=None
            Names for the columns, in place of those seen by `fit`.
        groups : array-like of shape (n_samples,), default=None
            Each row's cluster, for ``"cluster"`` and ``"CR1"``.
        method : {"wald"}, default="wald"
            ``"profile"`` is for logistic regression only.
        use_t : bool, default=None
            True gives t and F tests, and False gives z and chi-square tests. None is True for least
            squares, and under every robust covariance.

        Returns
        -------
        summary : Summary
        """
        request = Request.checked(level, cov_type, weights, groups, method, use_t)
        fit = self._fit_for("summary", request)
        if method == "profile":
            raise ValueError(
                "method='profile' is for logistic regression. The t tests of least squares are "
                "likelihood-ratio tests already."
            )
        warn_of_unread_data(request, X, y, sample_weight)
        names = self._term_names(feature_names, fit.statistics.intercept)
        rows = self._requested_rows(fit, request, TrainingData(X, y, sample_weight))
        estimates = estimates_for(fit, request, rows)
        subject = f"{fit.title}; {covariance_words(request, estimates, rows)}"
        return tabulate(estimates, names, request.level, subject)

    def influence(
        self, X: Data, y: Data, sample_weight: Data = None, *, weights: str | None = None
    ) -> dict[str, Floats]:
        """Measure how much each training row decides an unpenalised fit to one target.

        Parameters
        ----------
        X, y, sample_weight
            The training data.
        weights : {"frequency", "precision", "sampling"}, default=None
            As in `summary`. Under ``"frequency"`` the measures are those of one copy of each row.
            Under the others they are those of weighted least squares.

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
        fit = self._fit_for("influence", Request.checked(weights=weights))
        rows = fit.rows(self._counted_rows(X), TrainingData(X, y, sample_weight), "influence")
        residuals = rows.leverage.residuals
        if not fit.counts_rows:
            residuals = residuals * np.sqrt(rows.design.weights)
        with np.errstate(divide="ignore", invalid="ignore"):
            standardized = residuals / fit.noise_std
        return rows.leverage.influence(standardized, rows.design.weights, fit.rank)

    def _fit_for(self, purpose: str, request: Request) -> LeastSquaresFit:
        check_is_fitted(self)
        self._check_unpenalised(self._k_, purpose)
        statistics = self._declared_statistics(purpose, request.weights)
        if len(statistics.unexplained) > 1:
            raise ValueError(f"{purpose} is of one target. Refit to one column of y at a time.")
        intercept = float(np.squeeze(self.intercept_))
        return LeastSquaresFit(statistics, self.coef_.ravel(), intercept, request.counts_rows)

    def _declared_statistics(self, purpose: str, weights: str | None) -> SufficientStatistics:
        """The fit's statistics, once the caller has said what any weights in them are."""
        statistics = self._sufficient_statistics(purpose)
        if weights is None and statistics.is_weighted:
            raise undeclared_weights_error(purpose)
        return statistics


def _scores_and_variances(covariance: Covariance, model: Any, X: Matrix) -> Floats:
    """A column for each target's prediction, and a last one for their variance."""
    return np.column_stack([X @ model.coef_.T + model.intercept_, covariance.score_variances(X)])
