"""Locally weighted regression that chooses its neighbourhood by leave-one-out error."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from ..core.arrays import Data, Floats
from ..core.estimator import fitting
from ..core.reporting import ProgressBar, record_stop
from ..core.validation.features import check_features
from ..core.validation.labels import check_groups
from ..core.validation.parameters import NONE, POSITIVE, Rule, sequence_of
from ..core.validation.targets import check_targets
from ..model_selection.results import cv_results
from .bandwidth.criterion import LeaveOneOut, leave_one_out
from .bandwidth.default import default_span
from .bandwidth.search import search_bandwidths
from .base import LocalRegressor
from .neighbourhood import TAU
from .smoother.direct import RunOptions, Smoother
from .smoother.sample import Rows

# Either {"tau": …} or {"span": …}.
Candidate = dict[str, Any]


@dataclass(frozen=True)
class _Scored:
    """A candidate, and its leave-one-out error in the sample's units."""

    params: Candidate
    error: LeaveOneOut


class LocallyWeightedRegressorCV(LocalRegressor):
    """Local regression whose `tau` or `span` has the least exact leave-one-out squared error.

    A row is left out together with its exact duplicates in x and y, unless rows that share an x
    commonly differ in y: then they are separate observations, left out one at a time. Nothing is
    refitted: one candidate costs about as much as predicting every row with ``surface="exact"``.

    Parameters
    ----------
    taus : sequence or None, default=None
        The candidates, each a number or one number for each column. With neither `taus` nor
        `spans`, a gradient search finds a bandwidth for each column, which then competes with the
        best span. On over 4,000 rows both are first found on a subsample; `cv_results_` lists only
        what was scored on all rows.
    spans : sequence of floats or None, default=None
        Candidates for `span`, in place of `taus`.
    degree, noise, surface, k, scaling, weights, n_jobs, verbose
        As in :class:`LocallyWeightedRegressor`. `taus` or `spans` count as a given bandwidth.
    robust_iter : int, default=0
        Robustness passes for the final fit. The candidates are scored without them.

    Attributes
    ----------
    tau_ : float, ndarray of shape (n_features,) or None
        The bandwidth chosen; None if a span is.
    span_ : float or None
        The span chosen; None if a tau is.
    scale_ : ndarray of shape (n_features,) or None
        What the span divides each column by; None with a tau.
    k_ : float
        The ridge in use.
    best_params_ : dict
        ``{"tau": tau_}`` or ``{"span": span_}``.
    best_score_ : float
        The negative mean squared leave-one-out error of those.
    cv_results_ : dict
        For each candidate tried, under `GridSearchCV`'s keys: ``"params"``, ``"param_tau"``,
        ``"param_span"`` or both, ``"mean_test_score"`` (the negative mean squared error),
        ``"std_test_score"`` (over the rows or groups) and ``"rank_test_score"``; and
        ``"sem_test_score"``, the standard error of the mean.
    n_iter_ : int
        The number of candidates tried.
    converged_ : bool
        False if the gradient search ran out of steps.
    stop_reason_ : {"candidates", "tol", "max_iter"}
        The list ended, the search stopped gaining, or it ran out of steps.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only where X has column names.

    See Also
    --------
    LocallyWeightedRegressor : The same model, with a given `tau` or `span`.

    Examples
    --------
    Only the first column matters, so the second gets a much wider bandwidth.

    >>> import numpy as np
    >>> from sklearn_classic import LocallyWeightedRegressorCV
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(0, 6, size=(300, 2))
    >>> y = np.sin(2 * X[:, 0]) + rng.normal(scale=0.2, size=300)
    >>> model = LocallyWeightedRegressorCV().fit(X, y)
    >>> bool(model.tau_[1] > 10 * model.tau_[0])
    True
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **LocalRegressor._rules,
        "taus": sequence_of(TAU) | NONE,
        "spans": sequence_of(POSITIVE) | NONE,
    }

    def __init__(
        self,
        taus: Data = None,
        *,
        spans: Data = None,
        degree: int = 1,
        robust_iter: int = 0,
        noise: str = "auto",
        surface: str = "auto",
        k: float | None = None,
        scaling: str | None = "std",
        weights: str | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            degree=degree,
            robust_iter=robust_iter,
            noise=noise,
            surface=surface,
            k=k,
            scaling=scaling,
            weights=weights,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.taus = taus
        self.spans = spans

    def _check_params(self) -> None:
        super()._check_params()
        if self.taus is not None and self.spans is not None:
            raise ValueError("Give taus or spans, not both: one search covers one kind of weight.")

    @property
    def _is_bandwidth_given(self) -> bool:
        return self.taus is not None or self.spans is not None

    @fitting
    def fit(self, X: Data, y: Data, sample_weight: Data = None, *, groups: Data = None) -> Self:
        """Score the candidates, and fit with the best.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), optional
            Each row's weight in the fits and in the mean error: see `weights`.
        groups : array-like of shape (n_samples,), optional
            A label for each row. Each row is then predicted without any row of its group, and the
            error is still a mean over the rows.

        Returns
        -------
        self
        """
        # 1. Keep the rows. Those that are scored are merged only within a group.
        X = check_features(self, X, reset=True)
        self._keep_rows(X, y, sample_weight)
        self._set_defaults()
        rows = self._rows_
        if groups is not None:
            targets = check_targets(y, len(X), multi_output=True)
            rows = self._distinct_rows(X, targets, sample_weight, check_groups(groups, len(X)))
        n_left_out = _count_left_out(rows)
        if n_left_out < 2:
            what = "X has only 1 sample" if groups is None else "groups has only one"
            raise ValueError(f"Cross-validation needs two distinct rows or groups, and {what}.")

        # 2. Score the candidates that were given, or search for some.
        listed = self._listed_candidates()
        with ProgressBar(self.verbose, "Leave-one-out", len(listed) or None, unit="fit") as bar:
            if listed:
                tried = [self._score(candidate, rows, bar) for candidate in listed]
                reason = "candidates"
            else:
                tried, reason = self._search(rows, bar)

        # 3. Fit with the best.
        self.cv_results_ = _results(tried, n_left_out, self._units_.y_scale.max())
        index = np.argmin(self.cv_results_["rank_test_score"])
        self.best_params_ = dict(tried[index].params)
        self.best_score_ = float(self.cv_results_["mean_test_score"][index])
        self.tau_ = self.best_params_.get("tau")
        self.span_ = self.best_params_.get("span")
        advice = "the search for tau ran out of steps. Pass taus, or use fewer columns."
        record_stop(self, len(tried), reason, advice if reason == "max_iter" else None)
        self._finish_fit()
        return self

    def _listed_candidates(self) -> list[Candidate]:
        if self.spans is not None:
            return [{"span": float(span)} for span in self.spans]
        if self.taus is not None:
            return [{"tau": self._checked_tau("Each of taus", tau)} for tau in self.taus]
        return []

    @property
    def _target_scales(self) -> Floats:
        return self._units_.y_scale / self._units_.y_scale.max()

    def _score(
        self, candidate: Candidate, rows: Rows, bar: ProgressBar, gradient: bool = False
    ) -> _Scored:
        span = candidate.get("span")
        units = self._units_for(candidate.get("tau"), span)
        smoother = Smoother(units.sample(rows), self._model(span))
        each = np.arange(len(rows.X))
        options = RunOptions(self.n_jobs)
        error = leave_one_out(smoother, each, self._target_scales, options, gradient)
        bar.update()
        return _Scored(candidate, error)

    def _search(self, rows: Rows, bar: ProgressBar) -> tuple[list[_Scored], str]:
        """Each tau that the gradient search tried, and the best span; and why the search ended."""
        tried = []

        def score(bandwidths: float | Floats, gradient: bool) -> LeaveOneOut:
            scored = self._score({"tau": self._tau_from(bandwidths)}, rows, bar, gradient)
            tried.append(scored)
            return scored.error

        sample = self._units_.sample(rows)
        options = RunOptions(self.n_jobs)
        converged = search_bandwidths(score, sample, self._model(), self._target_scales, options)
        span = default_span(sample, self._model(), options)
        tried.append(self._score({"span": span}, rows, bar))
        return tried, "tol" if converged else "max_iter"


def _count_left_out(rows: Rows) -> float:
    """How many groups, observations or distinct rows are left out in turn."""
    if rows.groups is not None:
        return len(np.unique(rows.groups))
    return len(rows.X) if rows.observations is None else (rows.counts / rows.observations).sum()


def _results(tried: list[_Scored], count: float, y_scale: float) -> dict[str, Any]:
    """`cv_results_`. The ranks are found in the sample's units, in which no error overflows."""
    candidates = [scored.params for scored in tried]
    means = np.array([scored.error.mean for scored in tried])
    deviations = np.array([scored.error.deviation for scored in tried])
    # Where both kinds were tried, each candidate has None in the column of the other kind.
    blanks = dict.fromkeys(name for candidate in candidates for name in candidate)
    results = cv_results(
        [blanks | candidate for candidate in candidates], -means, deviations, count
    )
    results["params"] = candidates
    with np.errstate(over="ignore"):
        for key in ("mean_test_score", "std_test_score", "sem_test_score"):
            results[key] = results[key] * y_scale * y_scale
    return results
