"""The methods of `LogisticClassifier` that give the uncertainty of its fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from ...core.arrays import Data, Floats
from ...core.classifier import Classifier
from ...core.design import Design
from ...core.reporting import warn
from ...core.shuffles import in_one_row_order
from ...core.validation.labels import check_labels
from ...core.validation.parameters import FRACTION
from ...core.validation.targets import check_row_values, check_weights, in_memory
from ..factorization.limits import check_n_terms
from .base import Inference, Request, other_rows_error
from .leverage import leverage_of
from .logistic import LogisticFit, TrainingRows, average_slopes
from .profile import profile_terms
from .summary import Estimates, Summary, quantile, tabulate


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
        weights: str = "frequency",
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
        cov_type : {"nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster"}, default="nonrobust"
            The sandwich covariances hold even if the model is wrong. As in statsmodels, the four
            HC types are the same here. ``"cluster"`` also lets rows be correlated within `groups`.
        weights : {"frequency", "precision"}, default="frequency"
            Whether a weight is a number of rows, or only says how much a single row counts, as a
            survey weight does. ``"precision"`` needs a robust `cov_type`.
        feature_names : sequence of str, default=None
            Names for the columns, in place of those seen by `fit`.
        groups : array-like of shape (n_samples,), default=None
            Each row's cluster, for ``cov_type="cluster"``.
        method : {"wald", "profile"}, default="wald"
            ``"profile"`` gives likelihood-ratio tests and profile intervals, for two classes. They
            are more reliable on few rows and under ``firth=True``, and cost a dozen refits a term.
        offset : array-like of shape (n_samples,), default=None
            The offset of the fit, with the training data.
        use_t : bool, default=None
            True gives t and F tests, with G − 1 degrees of freedom for G clusters, and otherwise
            the rows less the coefficients. False gives z and chi-square tests. None gives t tests
            only to least squares under its own covariance.

        Returns
        -------
        summary : Summary
        """
        request = Request(level, cov_type, weights, groups, method, use_t)
        purpose = "method='profile'" if method == "profile" else "summary"
        fit = self._unpenalised_fit(purpose, two_classes=method == "profile")
        request.check_data(X, y, sample_weight, offset)
        names = self._term_names(feature_names, fit.covariance.scaling.intercept)
        if len(self.classes_) > 2:
            names = [f"{label}: {name}" for label in self.classes_[1:] for name in names]
        rows = self._requested_rows(fit, request, X, y, sample_weight, offset)
        profile = profile_terms(fit, rows, level, names) if rows and method == "profile" else None
        subject = f"log-odds against class {self.classes_[0]}"
        return self._tabulate(fit.estimates(request, rows), names, request, subject, profile)

    def predict_interval(self, X: Data, level: float = 0.95, *, offset: Data = None) -> Data:
        """Give a pointwise confidence interval for the probability of ``classes_[1]``.

        It is Wald's interval for the log-odds, mapped to probabilities. It is 0 to 1 at a row that
        breaks a dependence between the training columns. It needs two classes and no penalty.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n_samples, n_features)
        level : float, default=0.95
        offset : array-like of shape (n_samples,), default=None
            Added to each row's score.

        Returns
        -------
        bounds : array of shape (n_samples, 2)
            The lower and the upper end.

        Examples
        --------
        >>> from sklearn_classic import LogisticClassifier
        >>> X, y, counts = [[0], [0], [1], [1]], [0, 1, 0, 1], [30, 10, 5, 20]
        >>> model = LogisticClassifier().fit(X, y, counts)
        >>> model.predict_interval([[1]]).round(2)
        array([[0.6 , 0.91]])
        """
        FRACTION.check("level", level)
        fit = self._unpenalised_fit("predict_interval")
        if "null_space" not in fit.state and not fit.estimable.all():
            raise ValueError(
                "This model has dependent columns and was fitted by release 0.1.0, which did not "
                "keep how they depend. Refit it for predict_interval."
            )
        parts = self._map_rows(lambda _, rows: fit.scores_and_variances(rows), X)
        bounds = parts[:, :1] + quantile(np.inf, level) * np.sqrt(parts[:, 1:]) * np.array([-1, 1])
        if offset is not None:
            bounds = in_memory(bounds, "X")
            bounds += check_row_values(offset, len(bounds), "offset")[:, None]
        return expit(bounds)

    def marginal_effects(
        self,
        X: Data,
        y: Data = None,
        sample_weight: Data = None,
        *,
        level: float = 0.95,
        cov_type: str = "nonrobust",
        feature_names: Sequence[str] | None = None,
        groups: Data = None,
        offset: Data = None,
    ) -> Summary:
        """Give the slope of the probability of ``classes_[1]`` by each column, averaged over X.

        Each column is taken as a quantity that moves alone, be it an indicator or an interaction.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n_samples, n_features)
            The rows to average over. A robust `cov_type` needs them to be the training rows.
        y : array-like of shape (n_samples,), default=None
            The training labels, which only a robust `cov_type` reads.
        sample_weight : array-like of shape (n_samples,), default=None
            The weights of the average.
        level, cov_type, feature_names, groups
            As in `summary`.
        offset : array-like of shape (n_samples,), default=None
            Added to each row's score.

        Returns
        -------
        effects : Summary
            A row for each column, with standard errors by the delta method.

        Examples
        --------
        >>> from sklearn_classic import LogisticClassifier
        >>> X, y, counts = [[0], [0], [1], [1]], [0, 1, 0, 1], [30, 10, 5, 20]
        >>> model = LogisticClassifier().fit(X, y, counts)
        >>> model.marginal_effects(X, sample_weight=counts).estimate.round(2)
        array([0.44])
        """
        request = Request(level, cov_type, "frequency", groups, "wald")
        fit, rows = self._unpenalised_fit("marginal_effects"), None
        names = self._term_names(feature_names, intercept=False)
        if option := request.option_needing_data:
            request.check_data(X, y)
            rows = self._rows(fit, X, y, sample_weight, offset, option)
        X, intercept = self._counted_rows(X), fit.covariance.scaling.intercept
        weights = check_weights(sample_weight, X.shape[0])
        design = Design(X, weights, intercept=intercept, standardize=False)
        scores = design.stack(lambda block: fit.scores(block.raw))
        scores += 0 if offset is None else check_row_values(offset, len(scores), "offset")
        effects = average_slopes(fit.estimates(request, rows), design, scores)
        subject = f"average marginal effects on the probability of class {self.classes_[1]}"
        return self._tabulate(effects, names, request, subject)

    def influence(
        self, X: Data, y: Data, sample_weight: Data = None, *, offset: Data = None
    ) -> dict[str, Floats]:
        """Measure how much each training row decides an unpenalised fit of two classes.

        Parameters
        ----------
        X, y, sample_weight, offset
            The training data. A weight is a number of rows, and the measures are those of one.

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
        >>> model.influence(X, y, counts)["leverage"].round(3).tolist()
        [0.025, 0.025, 0.04, 0.04]
        """
        fit = self._unpenalised_fit("influence")
        rows = self._rows(fit, X, y, sample_weight, offset, "influence")
        weights, covariance = rows.design.weights, fit.covariance
        # Only 1 − h is wanted: Pearson's residuals have their full precision already.
        leverage = leverage_of(rows.design, weights * rows.terms.state, covariance, 0 * weights)
        with np.errstate(over="ignore"):
            pearson = np.where(rows.codes, 1.0, -1.0) * np.sqrt(np.expm1(rows.terms.losses))
        return leverage.per_observation(weights).influence(
            pearson, weights, covariance.n_parameters
        )

    def _reported_scores(self, X: Data, offset: Data = None) -> Floats:
        """The log-odds that the reports describe. Under separation they are not the model's own."""
        assert self._inference_ is not None
        fit = LogisticFit(self._inference_, self.coef_, self.intercept_, self._firth_)
        scores = in_memory(self._map_rows(lambda _, rows: fit.scores(rows), X), "X")
        return scores + (0 if offset is None else check_row_values(offset, len(scores), "offset"))

    def _unpenalised_fit(self, purpose: str, two_classes: bool = True) -> LogisticFit:
        check_is_fitted(self)
        n_classes = len(self.classes_)
        if two_classes and n_classes > 2:
            raise ValueError(f"{purpose} is for two classes, and this model has {n_classes}.")
        # A penalty that was chosen for separated classes plays no part in the reports.
        k_is_chosen = self.divisors_ is not None
        self._check_unpenalised(0.0 if k_is_chosen else self.k_, purpose)
        if self._reweighted_:
            raise ValueError(
                "The model was fitted with class_weight, whose weights are not numbers of rows, so "
                f"its standard errors would be wrong. Refit with class_weight=None for {purpose}."
            )
        n_terms = (self.n_features_in_ + self.fit_intercept) * (n_classes - 1)
        check_n_terms(n_terms, purpose)
        if (state := self._inference_) is None:
            raise ValueError(
                "The classes are separated, so the coefficients have no standard errors. Refit "
                f"with firth=True, or without the columns that separate them, for {purpose}."
            )
        if not self.converged_:
            warn(f"The result of {purpose} is of a fit that did not converge.", ConvergenceWarning)
        return LogisticFit(state, self.coef_, self.intercept_, self._firth_)

    def _requested_rows(
        self,
        fit: LogisticFit,
        request: Request,
        X: Data,
        y: Data,
        sample_weight: Data,
        offset: Data,
    ) -> TrainingRows | None:
        """The training rows, if the request needs them. The weights must suit the request."""
        if request.weights == "precision" and not request.is_robust:
            raise ValueError(
                "weights='precision' is for least squares, or for a robust covariance: the "
                "likelihood of logistic regression counts rows. Pass X, y and cov_type='HC0'."
            )
        option = request.option_needing_data
        rows = self._rows(fit, X, y, sample_weight, offset, option) if option else None
        request.warn_of_fractions(rows.design.weights if rows else fit.state["class_totals"])
        return rows

    def _rows(
        self, fit: LogisticFit, X: Data, y: Data, sample_weight: Data, offset: Data, purpose: str
    ) -> TrainingRows:
        X = self._counted_rows(X)
        labels = check_labels(y, X.shape[0], sample_weight)
        if not np.array_equal(labels.classes, self.classes_):
            raise other_rows_error(purpose)
        offset = None if offset is None else check_row_values(offset, X.shape[0], "offset")
        design = Design(X, labels.weights, intercept=fit.covariance.scaling.intercept)
        return fit.rows(design, labels.codes, offset, purpose)

    def _tabulate(
        self,
        estimates: Estimates,
        names: list[str],
        request: Request,
        subject: str,
        profile: Floats | None = None,
    ) -> Summary:
        method = "Firth's logistic regression" if self._firth_ else "Logistic regression"
        uncorrected = " (the same as HC0)" * (request.cov_type in ("HC1", "HC2", "HC3"))
        return tabulate(estimates, names, request, f"{method}, {subject}", profile, uncorrected)
