"""The grid search and the random search, which share work among their candidates."""

import inspect
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Self

import sklearn
from narwhals.dependencies import is_dask_dataframe
from sklearn.base import BaseEstimator, is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import (
    GridSearchCV,
    ParameterGrid,
    ParameterSampler,
    RandomizedSearchCV,
    check_cv,
)
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import process_routing

from ..core.arrays import Data
from ..core.validation.parameters import BOOLEAN, CALLABLE, SHARED_RULES, Rule, integer, one_of
from .callbacks import holds_callbacks
from .driver import run_search
from .groups import Step
from .records import Outcome, Search
from .relay import each_warning_once
from .release import WEIGHS_SCORES
from .results import metric_names, report_failures, search_results
from .scoring import Metric
from .splits import Part, make_splits

_TEXT = Rule("a string", lambda value: isinstance(value, str))
_RULES = {
    "estimator": Rule("an object with a fit method", lambda value: hasattr(value, "fit")),
    "n_jobs": SHARED_RULES["n_jobs"],
    "refit": BOOLEAN | _TEXT | CALLABLE,
    "verbose": SHARED_RULES["verbose"],
    "pre_dispatch": integer(1) | _TEXT,
    "error_score": one_of("raise") | Rule("a number", lambda value: isinstance(value, Real)),
    "return_train_score": BOOLEAN,
}
_SET_BY_SOME_FITS = (
    "best_index_",
    "best_score_",
    "best_params_",
    "best_estimator_",
    "refit_time_",
    "feature_names_in_",
)


class _FastSearch(BaseEstimator):
    """The `fit` of both searches, which differ only in their `_run_search`."""

    @each_warning_once()
    def fit(self, X: Data, y: Data = None, **params: Any) -> Self:
        """Score every candidate on every fold, and fit the best one to all rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Or anything else that the estimator takes, such as a list of texts or a kernel matrix.
        y : array-like of shape (n_samples,) or (n_samples, n_targets), default=None
        **params : dict
            For the estimator's `fit`, the scorer and the splitter, as in ``GridSearchCV``.

        Returns
        -------
        self
        """
        for name, rule in _RULES.items():
            rule.check(name, getattr(self, name))
        if is_dask_dataframe(X):
            raise TypeError(
                f"{type(self).__name__} cannot split a Dask frame into folds. Pass X.compute(), "
                "or a sample of it."
            )
        before = vars(self).copy()
        try:
            if self._needs_callback_context():
                self._forget_best()
                super().fit(X, y, **params)
            else:
                self._fit_sharing_work(X, y, params)
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def _needs_callback_context(self) -> bool:
        """Whether a callback or a subclass needs the context that only scikit-learn's fit makes."""
        is_overridden = self._run_search.__module__ != __name__
        takes_context = "callback_ctx" in inspect.signature(self._run_search).parameters
        return (is_overridden and takes_context) or holds_callbacks(self)

    def _forget_best(self) -> None:
        for name in _SET_BY_SOME_FITS:
            self.__dict__.pop(name, None)

    def _fit_sharing_work(self, X: Data, y: Data, params: dict[str, Any]) -> None:
        X, y = indexable(X, y)
        search, split_params = self._routed_search(params)
        results, outcomes = self._run_rounds(search, X, y, split_params)
        names = metric_names(search, outcomes)
        self._check_refit_names(names)
        scorers = {name: metric.scorer for name, metric in search.metrics.items()}
        fitted: dict[str, Any] = {
            "cv_results_": results,
            "n_splits_": len(outcomes[0]),
            "multimetric_": bool(names),
            "scorer_": scorers.get(None, scorers),
        }
        if self.refit or not names:
            fitted |= self._best(results, self.refit if names else "score")
        if self.refit:
            fitted |= self._refitted(fitted["best_params_"], X, y, search.fit_params)
        self._forget_best()
        self.__dict__.update(fitted)

    def _run_rounds(
        self, search: Search, X: Data, y: Data, split_params: Mapping[str, Any]
    ) -> tuple[dict[str, Any], list[list[Outcome]]]:
        """`cv_results_`, and the outcomes of all the candidates that `_run_search` asks for."""
        default_cv = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        # A subclass's `_run_search` may read this.
        self.n_splits_ = default_cv.get_n_splits(X, y, **split_params)
        candidates: list[Mapping[str, Any]] = []
        outcomes: list[list[Outcome]] = []
        extra_columns: dict[str, list[Any]] = defaultdict(list)
        results: dict[str, Any] = {}

        def evaluate_candidates(
            candidate_params: Iterable[Mapping[str, Any]],
            cv: Any = None,
            more_results: Mapping[str, Iterable[Any]] | None = None,
            callback_ctx: Any = None,
        ) -> dict[str, Any]:
            """Run a round, and return `cv_results_` so far. The arguments are scikit-learn's."""
            nonlocal results
            new_candidates = list(candidate_params)
            if not new_candidates:
                raise ValueError("No fits were performed: the search has no candidates.")
            splits = make_splits(cv or default_cv, X, y, split_params)
            if outcomes and len(splits) != len(outcomes[0]):
                raise ValueError(
                    f"Every round of a search needs the same number of splits: the first had "
                    f"{len(outcomes[0])}, and this one has {len(splits)}."
                )
            new_outcomes = run_search(
                search,
                new_candidates,
                splits,
                n_jobs=self.n_jobs,
                verbose=self.verbose,
                pre_dispatch=self.pre_dispatch,
            )
            report_failures(new_outcomes, self.error_score)
            candidates.extend(new_candidates)
            outcomes.extend(new_outcomes)
            for key, values in (more_results or {}).items():
                extra_columns[key].extend(values)
            results = search_results(search, candidates, outcomes, extra_columns)
            return results

        self._run_search(evaluate_candidates)
        if not outcomes:
            raise ValueError("No fits were performed: _run_search evaluated no candidates.")
        return results, outcomes

    def _routed_search(self, params: dict[str, Any]) -> tuple[Search, Mapping[str, Any]]:
        """The search with the metadata of its estimator and scorers, and that of the splitter."""
        scorer = check_scoring(self.estimator, self.scoring)
        scorings: Mapping[Any, Any] = {None: self.scoring}
        if isinstance(self.scoring, Mapping):
            scorings = self.scoring
        elif isinstance(self.scoring, list | tuple | set):
            scorings = {name: name for name in self.scoring}
        self._check_refit_names([name for name in scorings if name is not None])
        metrics = {name: Metric.of(self.estimator, value) for name, value in scorings.items()}

        if sklearn.get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **params)
            fit_params = routed.estimator.fit
            split_params = routed.splitter.split
            if None in metrics:
                metrics = {None: replace(metrics[None], params=routed.scorer.score)}
            else:
                each = process_routing(scorer, "score", **routed.scorer.score)
                metrics = {key: replace(m, params=each[key].score) for key, m in metrics.items()}
        else:
            fit_params = dict(params)
            split_params = {"groups": fit_params.pop("groups", None)}
            weights = params.get("sample_weight") if WEIGHS_SCORES else None
            metrics = {name: m.weighted(self.estimator, weights) for name, m in metrics.items()}
        parts: tuple[Part, ...] = ("test", "train") if self.return_train_score else ("test",)
        return Search(self.estimator, fit_params, metrics, self.error_score, parts), split_params

    def _check_refit_names(self, names: Sequence[str]) -> None:
        if names and self.refit and not callable(self.refit) and self.refit not in names:
            raise ValueError(
                f"For multi-metric scoring, the parameter refit must be set to a scorer key (one "
                f"of {names}), a callable, or False; got {self.refit!r}."
            )

    def _best(self, results: dict[str, Any], metric: str) -> dict[str, Any]:
        if callable(self.refit):
            best = self.refit(results)
            score = {}
            if not isinstance(best, Integral):
                raise TypeError(f"best_index_ returned is not an integer: refit gave {best!r}.")
            if not 0 <= int(best) < len(results["params"]):
                raise IndexError(f"best_index_ index out of range: refit gave {best}.")
        else:
            best = results[f"rank_test_{metric}"].argmin()
            score = {"best_score_": results[f"mean_test_{metric}"][best]}
        return {"best_index_": best, "best_params_": results["params"][best], **score}

    def _refitted(
        self, best: Mapping[str, Any], X: Data, y: Data, params: Mapping[str, Any]
    ) -> dict[str, Any]:
        model = Step(None, self.estimator, best).build()
        targets = [] if y is None else [y]
        started = time.perf_counter()
        model.fit(X, *targets, **params)
        fitted = {"best_estimator_": model, "refit_time_": time.perf_counter() - started}
        if hasattr(model, "feature_names_in_"):
            fitted["feature_names_in_"] = model.feature_names_in_
        return fitted


class FastGridSearchCV(_FastSearch, GridSearchCV):
    """A ``GridSearchCV`` that does less work for the same result.

    A Pipeline's earlier steps are fitted once for each fold and each setting of their own
    parameters. Candidates of this package's estimators that differ only in `k`, `C`, `gamma`,
    `epsilon`, `l1_ratio`, `tau`, `span` or `eta` are fitted together. Any other estimator or
    parameter is fitted the usual way. So is every candidate if the search, or an estimator within
    it, has scikit-learn's callbacks.

    Parameters
    ----------
    estimator : estimator
    param_grid : dict or list of dicts
    scoring, n_jobs, refit, cv, pre_dispatch, error_score, return_train_score
        As in ``GridSearchCV``.
    verbose : int, default=0
        Above 0, show a progress bar.

    Attributes
    ----------
    cv_results_ : dict of arrays
        As in ``GridSearchCV``. Time that candidates share is divided evenly among them.
    best_estimator_, best_score_, best_params_, best_index_, scorer_, n_splits_, refit_time_, ...
        As in ``GridSearchCV``.

    See Also
    --------
    sklearn.model_selection.GridSearchCV : The same search, one fit at a time.
    FastRandomizedSearchCV : Draws its candidates at random.
    LeastSquaresRegressorCV, LogisticClassifierCV, SoftMarginSVMCV : Take their grid from the data.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.pipeline import Pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from sklearn_classic import FastGridSearchCV, SoftMarginSVM
    >>> model = Pipeline([("scale", StandardScaler()), ("svm", SoftMarginSVM(kernel="rbf"))])
    >>> grid = {"svm__C": [0.01, 1], "svm__gamma": [0.01, 0.1]}
    >>> FastGridSearchCV(model, grid).fit(*load_wine(return_X_y=True)).best_params_
    {'svm__C': 1, 'svm__gamma': 0.1}
    """

    def _run_search(
        self, evaluate_candidates: Callable[..., Any], *, callback_ctx: Any = None
    ) -> None:
        """Evaluate all candidates in one round. A subclass may override this."""
        if callback_ctx is None:
            evaluate_candidates(ParameterGrid(self.param_grid))
        else:
            super()._run_search(evaluate_candidates, callback_ctx=callback_ctx)


class FastRandomizedSearchCV(_FastSearch, RandomizedSearchCV):
    """A ``RandomizedSearchCV`` that does less work for the same result.

    It shares among its candidates what `FastGridSearchCV` does.

    Parameters
    ----------
    estimator : estimator
    param_distributions : dict or list of dicts
        For each parameter, a list of values or a distribution with an ``rvs`` method.
    n_iter : int, default=10
        How many candidates to draw.
    scoring, n_jobs, refit, cv, pre_dispatch, error_score, return_train_score
        As in ``RandomizedSearchCV``.
    verbose : int, default=0
        Above 0, show a progress bar.
    random_state : int, RandomState or None, default=None
        The same value gives the same candidates as in ``RandomizedSearchCV``.

    Attributes
    ----------
    cv_results_ : dict of arrays
        As in ``RandomizedSearchCV``. Time that candidates share is divided evenly among them.
    best_estimator_, best_score_, best_params_, best_index_, scorer_, n_splits_, refit_time_, ...
        As in ``RandomizedSearchCV``.

    See Also
    --------
    sklearn.model_selection.RandomizedSearchCV : The same search, one fit at a time.
    FastGridSearchCV : Tries every combination of the values given.

    Examples
    --------
    >>> from scipy.stats import loguniform
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_classic import FastRandomizedSearchCV, SoftMarginSVM
    >>> ranges = {"C": loguniform(0.1, 100), "gamma": loguniform(0.01, 1)}
    >>> search = FastRandomizedSearchCV(SoftMarginSVM(kernel="rbf"), ranges, random_state=0)
    >>> print(f"{search.fit(*load_iris(return_X_y=True)).best_score_:.2f}")
    0.99
    """

    def _run_search(
        self, evaluate_candidates: Callable[..., Any], *, callback_ctx: Any = None
    ) -> None:
        """Evaluate all candidates in one round. A subclass may override this."""
        integer(1).check("n_iter", self.n_iter)
        if callback_ctx is None:
            draws = ParameterSampler(
                self.param_distributions, self.n_iter, random_state=self.random_state
            )
            evaluate_candidates(draws)
        else:
            super()._run_search(evaluate_candidates, callback_ctx=callback_ctx)
