"""The methods of `LogisticClassifier` that give the uncertainty of its fit."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from ....core.arrays import Data, Floats, Matrix
from ....core.classifier import Classifier
from ....core.reporting import warn
from ....core.shuffles import in_one_row_order
from ....core.validation.targets import check_row_values, in_memory
from ....core.validation.weights import undeclared_weights_error
from ...factorization.limits import check_n_terms
from ..covariances.root import Covariance
from ..fits.logistic import LogisticFit, LogisticRows
from ..fits.logistic_record import LogisticRecord
from ..fits.profile import profile_terms
from ..hypotheses import quantile
from ..report import covariance_words, estimates_for
from ..request import Request, TrainingData
from ..summary import Summary, tabulate
from .base import Inference, warn_of_unread_data


class LogisticInference(Classifier, Inference):
    """Summaries, intervals and influence, from the Fisher information that `fit` stores."""

    k_: float
    divisors_: Floats | None
    _firth_: bool
    _reweighted_: bool
    _inference_: dict[str, Any] | None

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
        offset: Data = None,
        use_t: bool | None = None,
    ) -> Summary:
        """Give the standard errors, tests and intervals of the log-odds against `classes_[0]`.

        Parameters
        ----------
        X, y, sample_weight : default=None
            The training data, which a robust `cov_type` and ``method="profile"`` need.
        level : float, default=0.95
            The coverage of the intervals.
        cov_type : {"nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster", "CR1"}, default="nonrobust"
            The HC covariances let the variance of the noise differ between rows. As in statsmodels,
            the four are the same here, but for two classes under ``weights="sampling"``.
            ``"cluster"`` also lets it be correlated within `groups`. That is the bias-reduced CR2,
            with degrees of freedom for each term. ``"CR1"`` is statsmodels' and Stata's.
        weights : {"frequency", "precision", "sampling"}, default=None
            What the fit's weights are: numbers of rows, inverse variances, or survey weights. It
            must be given unless all of them were 0 or 1. ``"sampling"`` turns ``"nonrobust"``
            into ``"HC3"``. ``"precision"`` needs a robust `cov_type`.
        feature_names : sequence of str, default=None
            Names for the columns, in place of those seen by `fit`.
        groups : array-like of shape (n_samples,), default=None
            Each row's cluster, for ``"cluster"`` and ``"CR1"``.
        method : {"wald", "profile"}, default="wald"
            ``"profile"`` gives likelihood-ratio tests and profile intervals, for two classes. They
            are more reliable on few rows and under ``firth=True``, and cost a dozen refits a term.
        offset : array-like of shape (n_samples,), default=None
            The offset of the fit, with the training data.
        use_t : bool, default=None
            True gives t and F tests, and False gives z and chi-square tests. None is True for least
            squares, and under every robust covariance.

        Returns
        -------
        summary : Summary
        """
        request = Request.checked(level, cov_type, weights, groups, method, use_t)
        if method == "profile":
            fit = self._fit_for("method='profile'", request)
        else:
            fit = self._fit_of_any_classes("summary", request)
        warn_of_unread_data(request, X, y, sample_weight, offset)
        names = self._term_names(feature_names, fit.covariance.scaling.intercept)
        if len(self.classes_) > 2:
            names = [f"{label}: {name}" for label in self.classes_[1:] for name in names]
        rows = self._requested_rows(fit, request, TrainingData(X, y, sample_weight, offset))
        estimates = estimates_for(fit, request, rows)
        profile = None
        if method == "profile":
            assert isinstance(rows, LogisticRows)
            profile = profile_terms(fit, rows, request.level, names)
        subject = (
            f"{fit.title}, log-odds against class {self.classes_[0]}; "
            f"{covariance_words(request, estimates, rows)}"
        )
        return tabulate(estimates, names, request.level, subject, profile)

    def predict_interval(
        self,
        X: Data,
        level: float = 0.95,
        *,
        offset: Data = None,
        weights: str | None = None,
        training: tuple[Data, ...] | None = None,
    ) -> Data:
        """Give a pointwise confidence interval for the probability of ``classes_[1]``.

        It is Wald's interval for the log-odds, mapped to probabilities. It is 0 to 1 at a row that
        breaks a dependence between the training columns. It needs two classes and no penalty.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n_samples, n_features)
        level : float, default=0.95
        offset : array-like of shape (n_samples,), default=None
            Added to each row's score. A model that was fitted with one needs one.
        weights : {"frequency", "sampling"}, default=None
            As in `summary`.
        training : tuple, default=None
            The fit's ``(X, y, sample_weight)`` and any offset, which ``weights="sampling"`` needs.

        Returns
        -------
        bounds : array of shape (n_samples, 2)
            The lower and the upper end.

        Examples
        --------
        >>> from sklearn_classic import LogisticClassifier
        >>> X, y, counts = [[0], [0], [1], [1]], [0, 1, 0, 1], [30, 10, 5, 20]
        >>> model = LogisticClassifier().fit(X, y, counts)
        >>> model.predict_interval([[1]], weights="frequency").round(2)
        array([[0.6 , 0.91]])
        """
        request = Request.checked(level, weights=weights)
        fit = self._fit_for("predict_interval", request)
        self._check_offset(offset, "predict_interval")
        warn_of_unread_data(request, training)
        covariance = fit.covariance
        df = np.inf
        if weights == "sampling":
            covariance, df = self._survey_covariance(request, training)
        parts = self._map_rows(partial(_scores_and_variances, fit, covariance), X)
        bounds = parts[:, :1] + quantile(df, level) * np.sqrt(parts[:, 1:]) * np.array([-1, 1])
        if offset is not None:
            bounds = in_memory(bounds, "X")
            bounds += check_row_values(offset, len(bounds), "offset")[:, None]
        return expit(bounds)

    def influence(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        *,
        offset: Data = None,
        weights: str | None = None,
    ) -> dict[str, Floats]:
        """Measure how much each training row decides an unpenalised fit of two classes.

        Parameters
        ----------
        X, y, sample_weight, offset
            The training data.
        weights : {"frequency", "sampling"}, default=None
            As in `summary`. Under ``"frequency"`` the measures are those of one copy of each row.
            Survey weights are scaled to a mean of 1.

        Returns
        -------
        measures : dict of arrays of shape (n_samples,)
            ``leverage``, ``studentized_residual`` (Pearson's) and ``cooks_distance`` (by one Newton
            step). The residual is NaN at a weight of 0.

        Examples
        --------
        >>> from sklearn_classic import LogisticClassifier
        >>> X, y, counts = [[0], [0], [1], [1]], [0, 1, 0, 1], [30, 10, 5, 20]
        >>> model = LogisticClassifier().fit(X, y, counts)
        >>> model.influence(X, y, counts, weights="frequency")["leverage"].round(3).tolist()
        [0.025, 0.025, 0.04, 0.04]
        """
        fit = self._fit_for("influence", Request.checked(weights=weights))
        data = TrainingData(X, y, sample_weight, offset)
        rows = fit.rows(self._counted_rows(X), data, "influence")
        row_weights = rows.design.weights
        leverage = fit.leverage(rows)
        with np.errstate(over="ignore"):
            pearson = np.where(rows.codes, 1.0, -1.0) * np.sqrt(np.expm1(rows.terms.losses))
        if fit.counts_rows:
            leverage = leverage.per_observation(row_weights)
        else:
            pearson *= np.sqrt(row_weights * rows.n_weighted / fit.columns.weight)
        return leverage.influence(pearson, row_weights, fit.covariance.n_parameters)

    def _reported_scores(self, X: Data, offset: Data) -> Floats:
        """The log-odds that the reports describe. Under separation they are not the model's own."""
        fit = self._stored_fit(weights=None)
        scores = in_memory(self._map_rows(lambda _, rows: fit.scores(rows), X), "X")
        return scores + (0 if offset is None else check_row_values(offset, len(scores), "offset"))

    def _fit_for(self, purpose: str, request: Request) -> LogisticFit:
        check_is_fitted(self)
        if len(self.classes_) > 2:
            raise ValueError(
                f"{purpose} is for two classes, and this model has {len(self.classes_)}."
            )
        return self._fit_of_any_classes(purpose, request)

    def _fit_of_any_classes(self, purpose: str, request: Request) -> LogisticFit:
        check_is_fitted(self)
        # A penalty that was chosen for separated classes plays no part in the reports.
        k_is_chosen = self.divisors_ is not None
        self._check_unpenalised(0.0 if k_is_chosen else self.k_, purpose)
        if self._reweighted_:
            raise ValueError(
                "The model was fitted with class_weight, whose weights are not numbers of rows, so "
                f"its standard errors would be wrong. Refit with class_weight=None for {purpose}."
            )
        n_terms = (self.n_features_in_ + self.fit_intercept) * (len(self.classes_) - 1)
        check_n_terms(n_terms, purpose)
        if self._inference_ is None:
            raise ValueError(
                "The classes are separated, so the coefficients have no standard errors. Refit "
                f"with firth=True, or without the columns that separate them, for {purpose}."
            )
        if not self.converged_:
            warn(f"The result of {purpose} is of a fit that did not converge.", ConvergenceWarning)
        fit = self._stored_fit(request.weights)
        if request.weights is None and fit.record.is_weighted:
            raise undeclared_weights_error(purpose)
        if request.weights == "precision" and not request.is_robust:
            raise ValueError(
                "weights='precision' is for least squares, or for a robust covariance: the "
                "likelihood of logistic regression counts rows. Use weights='sampling', or in a "
                "summary pass X, y and cov_type='HC0'."
            )
        return fit

    def _stored_fit(self, weights: str | None) -> LogisticFit:
        assert self._inference_ is not None
        record = LogisticRecord.from_state(self._inference_)
        return LogisticFit(
            record, self.coef_, self.intercept_, self.classes_, self._firth_, weights
        )


def _scores_and_variances(fit: LogisticFit, covariance: Covariance, _: Any, X: Matrix) -> Floats:
    """A column of log-odds, and one of their variances."""
    return np.column_stack([fit.scores(X), covariance.score_variances(X)])
