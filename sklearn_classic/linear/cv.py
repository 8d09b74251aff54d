"""The linear models that choose their own k by cross-validation."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.model_selection import LeaveOneGroupOut
from sklearn.utils.metaestimators import available_if

from ..core.arrays import Data, Floats, Indices, Matrix
from ..core.candidates import SHARED_FITS, Fold
from ..core.design import Design
from ..core.estimator import Estimator, fitting
from ..core.reporting import ProgressBar, warn, without_warning
from ..core.threads import single_threaded_blas
from ..core.validation.features import check_features
from ..core.validation.labels import check_labels
from ..core.validation.parameters import BOOLEAN, NON_NEGATIVE, Rule, integer, one_of, sequence_of
from ..core.validation.targets import check_targets, check_weights
from ..model_selection.cross_validated import CV_RULES, CrossValidated, Sample
from ..model_selection.groups import Candidates
from ..model_selection.leave_one_out import LeftOutMetric, left_out_results
from ..model_selection.records import Outcome
from ..model_selection.relay import each_warning_once
from ..model_selection.scoring import Metric
from .base import PENALTY_RULES, design_for, penalty_options
from .k_range import k_range
from .least_squares.estimators import LeastSquaresRegressor
from .least_squares.leave_one_out import can_factor_rows_or_columns, leave_one_out
from .logistic.estimator import LogisticClassifier
from .removal import Removal

_RATIO = PENALTY_RULES["l1_ratio"]


def standard_errors(results: Mapping[str, Any]) -> Floats:
    """The standard error of each mean score in `cv_results_`, or NaN where there is none."""
    if "sem_test_score" in results:
        return results["sem_test_score"]
    n_splits = sum(key.startswith("split") for key in results)
    degrees_of_freedom = n_splits - 1 if n_splits > 1 else np.nan
    return results["std_test_score"] / np.sqrt(degrees_of_freedom)


def path_indices(results: Mapping[str, Any]) -> Indices:
    """The candidates in `cv_results_` that have the best one's l1_ratio, the largest k first."""
    order = np.argsort(-results["param_k"], kind="stable")
    ratios = results.get("param_l1_ratio", np.zeros(len(order)))
    best = results["rank_test_score"].argmin()
    return order[ratios[order] == ratios[best]]


def one_se_index(results: Mapping[str, Any]) -> int | None:
    """The choice of the one-standard-error rule, or None if the best score has no such error."""
    means = results["mean_test_score"]
    best = results["rank_test_score"].argmin()
    path = path_indices(results)
    within = path[means[path] >= means[best] - standard_errors(results)[best]]
    return int(within[0]) if len(within) else None


def _log_spaced(largest: float, smallest: float, n_values: int) -> Floats:
    """Values evenly spaced on a log scale. A single one lies in the middle."""
    if n_values == 1:
        return np.sqrt([largest * smallest])
    return np.geomspace(largest, smallest, n_values)


def _warn_if_at_end(best_k: float, tried: Floats) -> None:
    # One of two values is always at an end, and nothing lies beyond 0.
    if len(tried) <= 2 or best_k == 0:
        return
    if best_k == tried.max():
        end = "largest"
        meaning = "X may say little about y"
    elif best_k == tried.min():
        end = "smallest"
        meaning = "the model may need no regularisation"
    else:
        return
    warn(
        f"The best k, {best_k:.3g}, is at the end of the range: it is the {end} that was tried, so "
        f"{meaning}. Pass ks that go further."
    )


class _LinearCV(CrossValidated):
    """The grid over k for each l1_ratio, and the refit at the best candidate."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        **CV_RULES,
        **PENALTY_RULES,
        "rule": one_of("best", "one_se"),
        "store_path": BOOLEAN,
        "ks": integer(1) | sequence_of(NON_NEGATIVE),
        "l1_ratio": _RATIO | sequence_of(_RATIO),
    }

    def __init__(
        self,
        ks: int | Sequence[float] = 50,
        *,
        l1_ratio: float | Sequence[float] = 0.0,
        penalty_factor: Data = None,
        positive: bool = False,
        rule: str = "best",
        store_path: bool = False,
        cv: Any = None,
        scoring: str | Callable[..., float] | None = None,
        fit_intercept: bool = True,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.ks: Any = ks
        self.l1_ratio: Any = l1_ratio
        self.penalty_factor = penalty_factor
        self.positive = positive
        self.rule = rule
        self.store_path = store_path
        self.cv = cv
        self.scoring = scoring
        self.fit_intercept = fit_intercept
        self.n_jobs = n_jobs
        self.verbose = verbose

    @property
    def _takes_dask(self) -> bool:
        return False

    @property
    def best_index_(self) -> int:
        """The index in `cv_results_` of the candidate that `rule` chose."""
        index = getattr(self, "_one_se_index_", None)
        return super().best_index_ if index is None else index

    def _check_params(self) -> None:
        # Skip the plain model's own checks: they involve parameters, such as k, that this lacks.
        Estimator._check_params(self)

    def _candidates(
        self, design: Design, targets: Floats, logistic: bool
    ) -> list[dict[str, float]]:
        options = penalty_options(self, design)
        is_ratio_searched = np.ndim(self.l1_ratio) > 0
        candidates = []
        for ratio in np.atleast_1d(self.l1_ratio).astype(float).tolist():
            if np.ndim(self.ks) > 0:
                ks = np.array(self.ks, dtype=float)
            else:
                largest, smallest = k_range(design, targets, ratio, logistic, options)
                ks = _log_spaced(largest, smallest, self.ks)
            searched = {"l1_ratio": ratio} if is_ratio_searched else {}
            candidates += [{"k": k, **searched} for k in ks.tolist()]
        return candidates

    def _choose(self, cls: type[Estimator], sample: Sample, outcomes: Sequence[Outcome]) -> Self:
        """Choose a candidate by `rule`, and fit it to all rows."""
        results = self.cv_results_
        if self.rule == "one_se":
            self._one_se_index_ = one_se_index(results)
            if self._one_se_index_ is None and np.isfinite(results["mean_test_score"]).any():
                raise ValueError(
                    "rule='one_se' needs the standard error of the score, which one split does not "
                    "give, nor leave-one-out with a scoring that is no mean over rows. Pass cv=5."
                )
        self._refit(cls, sample, outcomes)
        best = self.best_params_
        self.k_ = best["k"]
        self.l1_ratio_ = float(best.get("l1_ratio", self.l1_ratio))
        tried = np.unique(results["param_k"][path_indices(results)])[::-1]
        if self.store_path:
            self.path_ks_ = tried
            self.path_coef_ = self._path(cls, sample, tried)
        best_k = results["param_k"][results["rank_test_score"].argmin()]
        _warn_if_at_end(best_k, tried)
        return self

    def _path(self, cls: type[Estimator], sample: Sample, ks: Floats) -> Floats:
        """The `coef_` of each k on all rows, from fits that share their work as a search's do."""
        models = [self._plain(cls, k=k, l1_ratio=self.l1_ratio_) for k in ks.tolist()]
        rows = self._checked_rows(sample.X)
        names = getattr(self, "feature_names_in_", None)
        no_test_rows = rows[:0]
        fold = Fold(rows, sample.y, sample.weights, no_test_rows, names)
        # A lasso's path is meant to start with no column.
        with without_warning("Every coefficient is 0"):
            shared = SHARED_FITS[cls].fit_candidates(models, [fold])
            coefs = {fitted.candidate: fitted.model.coef_ for fitted in shared}
            for index in set(range(len(ks))) - set(coefs):
                coefs[index] = models[index].fit(sample.X, sample.y, sample.weights).coef_
        return np.array([coefs[index] for index in range(len(ks))])


class LeastSquaresRegressorCV(_LinearCV, LeastSquaresRegressor):
    """`LeastSquaresRegressor` with the k that scores best in cross-validation.

    For ridge regression the default is exact leave-one-out, from one factorisation for all k.

    Parameters
    ----------
    ks : int or sequence of float, default=50
        The values of k to try, or how many to space evenly on a log scale, over a range
        that follows the units of X. A best value at either end gives a warning.
    l1_ratio : float or sequence of float, default=0.0
        As in `LeastSquaresRegressor`. Several values are searched too.
    penalty_factor, positive
        As in `LeastSquaresRegressor`.
    rule : {"best", "one_se"}, default="best"
        ``"one_se"`` takes the largest k whose mean score is within one standard error of the
        best, at the best one's `l1_ratio`.
    store_path : bool, default=False
        Also fit every k to all rows, at the chosen `l1_ratio`.
    cv : int, "loo", splitter or iterable, default=None
        The folds, as in ``GridSearchCV``. None leaves out one observation at a time, at the same
        k; or one group, if `fit` is given groups; or else a fifth of the rows, if `l1_ratio` is
        above 0 or `positive` is set. ``"loo"`` fits each k once, to all rows, and scores what
        `leave_one_out_predict` gives, for the lasso too. That keeps the total penalty, not k.
    scoring : str or callable, default=None
        The score to maximise, as in ``GridSearchCV``. None is minus the mean squared error. Under
        leave-one-out a scorer is called once, with a model whose `predict` gives every row's
        held-out prediction.
    fit_intercept : bool, default=True
    n_jobs : int, default=None
        How many workers to search the folds with.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    k_, l1_ratio_ : float
        The values chosen. Of equal scores the first in `cv_results_` wins.
    best_params_ : dict
        The same as parameters of `LeastSquaresRegressor`.
    best_score_ : float
    path_ks_, path_coef_ : ndarray
        Only with `store_path`: the values of k, the largest first, and the `coef_` of each.
    cv_results_ : dict of arrays
        ``params``, ``param_k``, ``mean_test_score``, ``std_test_score``, ``rank_test_score``, and
        ``split0_test_score`` and so on. Leave-one-out has the standard error ``sem_test_score`` in
        place of the splits.
    coef_, intercept_, rank_, ...
        All attributes of `LeastSquaresRegressor`, from the fit to all rows.

    See Also
    --------
    LeastSquaresRegressor : The model at a given k.
    FastGridSearchCV : Searches a whole Pipeline, whose scaler it fits anew for each fold.

    References
    ----------
    The documentation of `sklearn.linear_model.RidgeCV`, for efficient leave-one-out.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn_classic import LeastSquaresRegressorCV
    >>> model = LeastSquaresRegressorCV([1e-3, 1e-5, 1e-7]).fit(*load_diabetes(return_X_y=True))
    >>> model.k_, round(model.best_score_)
    (1e-05, -3000)
    """

    # Choosing k needs all the rows at once.
    partial_fit = available_if(lambda self: False)(LeastSquaresRegressor.partial_fit)

    @fitting
    @each_warning_once()
    def fit(
        self, X: Data, y: Data, sample_weight: Data = None, groups: Data = None, **params: Any
    ) -> Self:
        """Score every k, and fit the best one to all rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), default=None
            It weighs the scores too, if the scorer takes weights.
        groups : array-like of shape (n_samples,), default=None
            For a splitter such as ``GroupKFold``.
        **params : dict
            Under metadata routing, whatever else the scorer and the splitter request.

        Returns
        -------
        self
        """
        rows = check_features(self, X, reset=True)
        checked = check_targets(y, rows.shape[0], multi_output=True)
        sample = Sample.of(X, rows, y, sample_weight, checked)
        targets = checked.reshape(len(checked), -1)
        with single_threaded_blas():
            design = design_for(self, rows, check_weights(sample_weight, len(targets)))
            candidates = self._candidates(design, targets, logistic=False)
        default = Metric.of(self, "neg_mean_squared_error")
        metric, split_params = self._route(default, sample, groups, params)
        cv = self.cv
        if cv is None and groups is not None:
            cv = LeaveOneGroupOut()
            split_params = {"groups": groups}
        is_ridge = not (np.any(self.l1_ratio) or self.positive)
        is_loo = isinstance(cv, str)
        if is_ridge and (cv is None or (is_loo and can_factor_rows_or_columns(design))):
            removal = Removal(design, np.minimum(design.weights, 1), keeps_total_penalty=is_loo)
            self._score_ridges(removal, checked, candidates, sample, metric)
            return self._choose(LeastSquaresRegressor, sample, [])
        model = self._plain(LeastSquaresRegressor)
        outcomes = self._cross_validate(model, candidates, sample, cv, metric, split_params)
        return self._choose(LeastSquaresRegressor, sample, outcomes)

    def _score_ridges(
        self, removal: Removal, y: Floats, candidates: Candidates, sample: Sample, metric: Metric
    ) -> None:
        """Store `cv_results_` of exact leave-one-out, from one factorisation for all k."""
        ks = [candidate["k"] for candidate in candidates]
        factors = penalty_options(self, removal.design).l2
        with ProgressBar(self.verbose, "Leave-one-out", len(candidates), unit="k") as bar:
            residuals = leave_one_out(removal, y.reshape(len(y), -1), ks, factors)
            bar.update(len(candidates))
        score = LeftOutMetric(**vars(metric)).of_scores
        predictions = (y - each.reshape(y.shape) for each in residuals)
        scores = [score(self, each, sample.X, sample.y) for each in predictions]
        self.cv_results_ = left_out_results(candidates, scores, sample.counts)


class LogisticClassifierCV(_LinearCV, LogisticClassifier):
    """`LogisticClassifier` with the k that scores best in cross-validation.

    On each fold the fits follow a path from the largest k, each starting from the one before.

    Parameters
    ----------
    ks : int or sequence of float, default=20
        The values of k to try, or how many to space evenly on a log scale, over a range
        that follows the units of X. A best value at either end gives a warning.
    l1_ratio : float or sequence of float, default=0.0
        As in `LogisticClassifier`. Several values are searched too.
    penalty_factor, positive
        As in `LogisticClassifier`.
    rule : {"best", "one_se"}, default="best"
        ``"one_se"`` takes the largest k whose mean score is within one standard error of the
        best, at the best one's `l1_ratio`.
    store_path : bool, default=False
        Also fit every k to all rows, at the chosen `l1_ratio`.
    cv : int, "loo", splitter or iterable, default=5
        The folds, as in ``GridSearchCV``. A number gives stratified ones, not shuffled. ``"loo"``
        fits each k once, to all rows, and scores what `leave_one_out_predict` gives.
    scoring : str or callable, default=None
        The score to maximise, as in ``GridSearchCV``. None is minus the mean log-loss, weighted as
        in the fit: by `class_weight` too. Under ``cv="loo"`` a scorer is called once, with a model
        that gives every row's held-out prediction.
    fit_intercept, class_weight, tol, max_iter, verbose
        As in `LogisticClassifier`.
    n_jobs : int, default=None
        How many workers to search with.

    Attributes
    ----------
    k_, l1_ratio_ : float
        The values chosen. Of equal scores the first in `cv_results_` wins.
    best_params_ : dict
        The same as parameters of `LogisticClassifier`.
    best_score_ : float
    path_ks_, path_coef_ : ndarray
        Only with `store_path`: the values of k, the largest first, and the `coef_` of each.
    cv_results_ : dict of arrays
        ``params``, ``param_k``, ``split0_test_score`` and so on, ``mean_test_score``,
        ``std_test_score`` and ``rank_test_score``. Leave-one-out has no splits, and has the
        standard error ``sem_test_score`` if the score is a mean over rows.
    converged_ : bool
        Whether every fit, of the search too, reached `tol`.
    classes_, coef_, intercept_, n_iter_, ...
        All attributes of `LogisticClassifier`, from the fit to all rows.

    See Also
    --------
    LogisticClassifier : The model at a given k.
    FastGridSearchCV : Searches a whole Pipeline, whose scaler it fits anew for each fold.

    References
    ----------
    scikit-learn's user guide, "Tuning the hyper-parameters of an estimator",
    https://scikit-learn.org/stable/modules/grid_search.html.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn_classic import LogisticClassifierCV
    >>> LogisticClassifierCV([1, 1e-4, 1e-9]).fit(*load_wine(return_X_y=True)).best_params_
    {'k': 0.0001}
    """

    firth = False
    _keeps_models: ClassVar[bool] = True

    def __init__(
        self,
        ks: int | Sequence[float] = 20,
        *,
        l1_ratio: float | Sequence[float] = 0.0,
        penalty_factor: Data = None,
        positive: bool = False,
        rule: str = "best",
        store_path: bool = False,
        cv: Any = 5,
        scoring: str | Callable[..., float] | None = None,
        fit_intercept: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
        tol: float = 1e-8,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        super().__init__(
            ks=ks,
            l1_ratio=l1_ratio,
            penalty_factor=penalty_factor,
            positive=positive,
            rule=rule,
            store_path=store_path,
            cv=cv,
            scoring=scoring,
            fit_intercept=fit_intercept,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter

    @fitting
    @each_warning_once()
    def fit(
        self, X: Data, y: Data, sample_weight: Data = None, groups: Data = None, **params: Any
    ) -> Self:
        """Score every k on every fold, and fit the best one to all rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            It weighs the scores too, if the scorer takes weights.
        groups : array-like of shape (n_samples,), default=None
            For a splitter such as ``GroupKFold``.
        **params : dict
            Under metadata routing, whatever else the scorer and the splitter request.

        Returns
        -------
        self
        """
        rows = check_features(self, X, reset=True)
        labels = check_labels(y, rows.shape[0], sample_weight, self.class_weight)
        sample = Sample.of(X, rows, y, sample_weight, labels)
        indicators = (labels.codes[:, None] == np.arange(len(labels.classes))).astype(float)
        with single_threaded_blas():
            design = design_for(self, rows, labels.weights)
            candidates = self._candidates(design, indicators, logistic=True)
        # Leave-one-out knows the named scorer as a mean over rows, which has a standard error.
        scoring = "neg_log_loss" if isinstance(self.cv, str) else _negative_log_loss
        default = Metric.of(self, scoring).weighted(self, labels.weights)
        metric, split_params = self._route(default, sample, groups, params)
        model = self._plain(LogisticClassifier, verbose=False)
        outcomes = self._cross_validate(model, candidates, sample, self.cv, metric, split_params)
        return self._choose(LogisticClassifier, sample, outcomes)


def _negative_log_loss(
    model: LogisticClassifier, X: Matrix, y: Data, sample_weight: Floats
) -> float:
    """Rows of a class that the fold never saw are left out: their loss is infinite at any k."""
    y = np.asarray(y).ravel()
    classes = model.classes_
    codes = classes.searchsorted(y).clip(max=len(classes) - 1)
    weights = sample_weight * (classes[codes] == y)
    if not weights.any():
        return np.nan
    log_likelihoods = model.predict_log_proba(X)[np.arange(len(y)), codes]
    return float(np.average(log_likelihoods, weights=weights))
