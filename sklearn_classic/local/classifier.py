"""Locally weighted logistic regression."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import log_expit
from sklearn.exceptions import ConvergenceWarning

from ..core.arrays import Data, Floats, Matrix
from ..core.classifier import Classifier, logistic_log_probabilities, logistic_probabilities
from ..core.leave_one_out import require_same
from ..core.reporting import warn
from ..core.validation.labels import Labels, check_labels
from ..core.validation.targets import check_weights
from .bandwidth.default import Neighbourhood, default_logistic_tau
from .leave_one_out.observations import find_observations
from .leave_one_out.refits import left_out_fits
from .neighbourhood import GivenNeighbourhood
from .smoother.direct import RunOptions
from .smoother.duplicates import distinct_rows
from .smoother.fits import Fields, Fits, empty_fits
from .smoother.logistic import LogisticSmoother
from .smoother.sample import Rows, Sample, Units
from .smoother.weights import LocalModel


class LocallyWeightedClassifier(Classifier, GivenNeighbourhood):
    """Fit, for each query, a logistic regression to the rows around it, and read it there.

    At a query x the log-odds are a polynomial that minimises the weighted mean log-loss plus
    ``k·‖c‖²``, over its coefficients c other than the constant. The weights and the units of c are
    those of :class:`LocallyWeightedRegressor`. Three or more classes are fitted one against the
    rest, and their probabilities are normalised. Each fit's probability stays 1e-12 from 0 and 1.

    Newton's method runs when predicting, and one `ConvergenceWarning` counts the queries at which
    it stopped short.

    Parameters
    ----------
    tau : float, array-like of shape (n_features,) or None, default=None
        The bandwidth, in the columns' units. With neither `tau` nor `span`, it is chosen by
        leave-one-out log-loss on a sample of the rows, as one multiple of each column's spread.
    span : float or None, default=None
        In place of `tau`: the share of the rows, counted by weight, that get tricube weights.
    degree : {0, 1, 2}, default=1
        Of the local polynomial. 0 gives the weighted share of each class.
    k : float, default=1e-3
        The ridge, and not a count of neighbours, which `span` sets. Distances are in units of tau
        or of the span's radius. At 0, a neighbourhood whose classes are separated has no optimum.
    scaling : {"std", "trimmed"} or None, default="std"
        What `span` divides each column by: its standard deviation, its trimmed one, or nothing.
    class_weight : dict, "balanced" or None, default=None
        Multiplies `sample_weight`, in a span too.
    n_jobs : int or None, default=None
        The number of joblib workers that share the queries. None uses as many threads as BLAS.
    verbose : bool, default=False
        Show a progress bar when predicting.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    tau_ : float, ndarray of shape (n_features,) or None
        The bandwidth in use; None with `span`.
    span_ : float or None
        The span in use.
    scale_ : ndarray of shape (n_features,) or None
        What the span divides each column by; None with a tau.
    k_ : float
        The ridge in use.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only where X has column names.

    See Also
    --------
    LogisticClassifier : One logistic regression for all queries.
    sklearn.neighbors.KNeighborsClassifier : The class shares among a fixed number of rows.

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> from sklearn_classic import LocallyWeightedClassifier
    >>> X, y = make_circles(300, noise=0.15, factor=0.5, random_state=0)
    >>> model = LocallyWeightedClassifier(tau=0.3).fit(X, y)
    >>> model.predict([[0, 0], [1, 0], [-1, 0]])
    array([1, 0, 0])
    """

    _predicts_directly = True

    def __init__(
        self,
        tau: Data = None,
        *,
        span: float | None = None,
        degree: int = 1,
        k: float = 1e-3,
        scaling: str | None = "std",
        class_weight: Mapping[Any, float] | str | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(degree=degree, k=k, scaling=scaling, n_jobs=n_jobs, verbose=verbose)
        self.tau = tau
        self.span = span
        self.class_weight = class_weight

    def predict_proba(self, X: Data) -> Floats:
        """Give the probability of each class.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)

        Returns
        -------
        ndarray of shape (n_queries, n_classes)
        """
        return self._probabilities_of(self.decision_function(X))

    def predict_log_proba(self, X: Data) -> Floats:
        """Give the logarithms of `predict_proba`, which stay finite where it underflows.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)

        Returns
        -------
        ndarray of shape (n_queries, n_classes)
        """
        return logistic_log_probabilities(self.decision_function(X))

    # With this, a search gets probabilities too from the scores that its candidates share.
    _probabilities_of = staticmethod(logistic_probabilities)

    def _keep_rows(self, X: Floats, y: Data, sample_weight: Data) -> None:
        labels = check_labels(y, len(X), sample_weight, self.class_weight)
        self.classes_ = labels.classes
        self._set_rows(distinct_rows(X, _indicators(labels), labels.weights))

    def _default_neighbourhood(self, options: RunOptions) -> Neighbourhood:
        sample = self._sample(self._units_)
        return Neighbourhood(tau=default_logistic_tau(sample, self._model(), options))

    def _finish_fit(self) -> None:
        super()._finish_fit()
        self._smoother_ = self._smoother(self._units_, self._model(self.span_))

    def _smoother(self, units: Units, model: LocalModel) -> LogisticSmoother:
        return LogisticSmoother(self._sample(units), model)

    def _sample(self, units: Units) -> Sample:
        """The rows in these units, but with their targets still 0 and 1."""
        return replace(units.sample(self._rows_), targets=self._rows_.y)

    def _map_rows(self, function: Callable[[Any, Matrix], Any], X: Data) -> Data:
        """All at once, for one warning and one progress bar. The smoother bounds the memory."""
        return function(self, self._checked_rows(X))

    def _scores(self, X: Matrix) -> Floats:
        queries = self._units_.points(X)
        return self._response(self._smoother_.at(queries, self._options, ["converged"]))

    def _leave_one_out_scores(self, X: Matrix, y: Data, sample_weight: Data) -> Floats:
        """See `core.leave_one_out`."""
        labels = check_labels(y, len(X), sample_weight, self.class_weight)
        require_same(np.array_equal(labels.classes, self.classes_))
        has_weight = labels.weights > 0
        given = Rows(X[has_weight], _indicators(labels)[has_weight], labels.weights[has_weight])
        weights = check_weights(sample_weight, len(X))
        observations = find_observations(self._rows_, given, weights[has_weight])
        smoother = self._smoother_
        fields: Fields = ["converged"]
        fits = empty_fits(len(X), smoother.sample, fields)
        fits[has_weight] = left_out_fits(smoother, observations, self._options, fields)
        if not has_weight.all():
            queries = self._units_.points(X[~has_weight])
            fits[~has_weight] = smoother.at(queries, self._options, fields)
        return self._response(fits)

    def _fits_of(self, models: Sequence[LocalModel], units: Units, X: Floats) -> Fits:
        smoother = self._smoother(units, models[0])
        return smoother.fits_of(models, units.points(X), self._options, ["converged"])

    def _response(self, fits: Fits) -> Floats:
        """The log-odds; or for several classes log-probabilities, which a softmax normalises."""
        n_failed = np.count_nonzero(fits["converged"] == 0)
        if n_failed:
            warn(
                f"{type(self).__name__} did not converge at {n_failed:,} of {len(fits):,} queries: "
                "the rows around them are separated by class, or too few to determine a fit. "
                "Raise k, widen tau or span, or lower degree.",
                ConvergenceWarning,
            )
        log_odds = fits["value"]
        return log_odds[:, 0].copy() if len(self.classes_) == 2 else log_expit(log_odds)

    def _plain_state(self, state: dict[str, Any]) -> dict[str, Any]:
        if isinstance(state.get("_smoother_"), LogisticSmoother):
            state["_rows_"] = vars(state["_rows_"])
            state["_units_"] = vars(state["_units_"])
            state["_smoother_"] = vars(state["_smoother_"].model)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        plain = vars(self)
        if "_smoother_" in plain:
            self._rows_ = Rows(**plain["_rows_"])
            self._units_ = Units(**plain["_units_"])
            self._smoother_ = self._smoother(self._units_, LocalModel(**plain["_smoother_"]))


def _indicators(labels: Labels) -> Floats:
    """A column for each class that is fitted. Two classes need only one fit, of the second."""
    fitted_classes = [1] if len(labels.classes) == 2 else np.arange(len(labels.classes))
    return (labels.codes[:, None] == fitted_classes).astype(np.float64)
