"""The base of the estimators that choose parameters by cross-validation, and then refit."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from narwhals.dependencies import is_into_dataframe
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer_names
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)

from ..core.arrays import Data, Floats, Indices, Matrix, is_lazy
from ..core.candidates import Model
from ..core.estimator import Estimator
from ..core.reporting import warn
from ..core.validation.labels import Labels, check_labels
from ..core.validation.parameters import CALLABLE, NONE, Rule, integer, one_of, our_defaults
from ..core.validation.targets import check_weights
from .driver import run_search
from .groups import Candidates
from .leave_one_out import LeftOutMetric, left_out_results, scores_by_name
from .records import Outcome, Search
from .results import cv_results_of_splits
from .scoring import FoldMetric, Metric
from .splits import Part, Split, make_splits

_SPLITS = Rule(
    "a splitter, or a list of (train, test) indices",
    lambda value: (
        not isinstance(value, str) and (hasattr(value, "split") or isinstance(value, Iterable))
    ),
)
_SCORER_NAME = Rule(
    "one of sklearn.metrics.get_scorer_names()",
    lambda value: isinstance(value, str) and value in get_scorer_names(),
)
CV_RULES: Mapping[str, Rule] = {
    "cv": integer(2) | one_of("loo") | _SPLITS | NONE,
    "scoring": _SCORER_NAME | CALLABLE | NONE,
}
_CURE_FOR_FOLDS = "See that each fold of cv holds out enough rows, and of every class."


@dataclass(frozen=True)
class Sample:
    """The arguments of `fit`, after their checks. `weights` may be None."""

    X: Data
    y: Data
    weights: Floats | None

    @classmethod
    def of(
        cls, X: Data, rows: Matrix, y: Data, sample_weight: Data, checked: Labels | Floats
    ) -> "Sample":
        """The caller's frame and series, which a scorer may need, or else their checked forms."""
        n_rows = rows.shape[0]
        weights = None if sample_weight is None else check_weights(sample_weight, n_rows)
        if isinstance(checked, Labels):
            # Checked labels leave out the classes that have no weight.
            labels = checked if checked.weights.all() else check_labels(y, n_rows)
            checked = labels.classes[labels.codes]
        # scikit-learn's splitters and metrics refuse numbers that are held as objects.
        keeps_y = hasattr(y, "iloc") and not is_lazy(y) and y.shape == checked.shape
        keeps_y = keeps_y and (np.asarray(y).dtype != object or checked.dtype == object)
        return cls(X if is_into_dataframe(X) else rows, y if keeps_y else checked, weights)

    @property
    def counts(self) -> Floats:
        """The weights, or 1 for each row."""
        return np.ones(len(self.y)) if self.weights is None else self.weights


class CrossValidated(Estimator):
    """A subclass's `fit` stores `cv_results_`, by `_cross_validate` or itself, then `_refit`s."""

    # As for scikit-learn's splitters, groups need no request under metadata routing.
    __metadata_request__fit: ClassVar[Mapping[str, bool]] = {"groups": True}

    # Whether leave-one-out keeps the candidates' models, so that the best need not be fitted again.
    # They must be small, and lack nothing that a fit on its own has.
    _keeps_models: ClassVar[bool] = False

    cv: Any
    scoring: Any
    n_jobs: int | None
    verbose: Any
    cv_results_: dict[str, Any]

    @property
    def best_index_(self) -> int:
        """The index in `cv_results_` of the candidate that was chosen: the first of the best."""
        return int(self.cv_results_["rank_test_score"].argmin())

    @property
    def best_params_(self) -> dict[str, Any]:
        """The parameters that were chosen."""
        return dict(self.cv_results_["params"][self.best_index_])

    def get_metadata_routing(self) -> MetadataRouter:
        """Route the metadata of `fit` to the splitter and the scorer, as they request.

        Returns
        -------
        routing : MetadataRouter
        """
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        router.add(
            splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split")
        )
        if self._scorer_has_requests():
            mapping = MethodMapping().add(caller="fit", callee="score")
            router.add(scorer=self.scoring, method_mapping=mapping)
        return router

    def _scorer_has_requests(self) -> bool:
        requests = get_routing_for_object(self.scoring).score.requests
        return any(request is not None for request in requests.values())

    def _plain(self, cls: type[Model], **params: Any) -> Model:
        """An estimator of `cls` with the parameters that it has in common with this one."""
        shared = our_defaults(cls).keys() & our_defaults(type(self)).keys()
        return cls(**{name: getattr(self, name) for name in shared} | params)

    def _route(
        self, default: Metric, sample: Sample, groups: Data, params: Mapping[str, Any]
    ) -> tuple[Metric, Mapping[str, Any]]:
        """The metric, which is `default` unless `scoring` is set, and the splitter's metadata."""
        if groups is not None and isinstance(self.cv, str):
            raise ValueError(
                "cv='loo' leaves out one row at a time, so the others of its group would give it "
                "away. With groups, pass a splitter such as GroupKFold."
            )
        metric = default if self.scoring is None else FoldMetric.of(self, self.scoring)
        weights = sample.weights
        split_params = {"groups": groups}
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", sample_weight=weights, groups=groups, **params)
            split_params = routed.splitter.split
            if self._scorer_has_requests():
                return replace(metric, params=routed.scorer.score), split_params
        elif params:
            raise TypeError(
                f"{type(self).__name__}.fit got the unexpected arguments {list(params)}. To pass "
                "them to the scorer or the splitter, set enable_metadata_routing=True."
            )
        if not metric.params:
            metric = metric.weighted(self, weights)
        return metric, split_params

    def _cross_validate(
        self,
        model: Estimator,
        candidates: Candidates,
        sample: Sample,
        cv: Any,
        metric: Metric,
        split_params: Mapping[str, Any],
    ) -> list[Outcome]:
        """Store `cv_results_` for these settings of `model`, and give the outcomes of all fits."""
        if isinstance(cv, str):
            return self._leave_one_out(model, candidates, sample, metric)
        cv = check_cv(cv, sample.y, classifier=is_classifier(self))
        splits = _splits_with_weight(
            make_splits(cv, sample.X, sample.y, split_params), sample, metric
        )
        if is_classifier(self):
            _require_two_classes(splits, sample)
            _require_a_known_class(splits, sample)
        search = Search(model, {"sample_weight": sample.weights}, {None: metric}, quiet=True)
        table = run_search(search, candidates, splits, n_jobs=self.n_jobs, verbose=self.verbose)
        if any(("test", None) not in outcome.scores for row in table for outcome in row):
            raise ValueError("scoring must return one number. FastGridSearchCV takes several.")
        scores = np.array([[outcome.scores["test", None] for outcome in row] for row in table])
        self.cv_results_ = cv_results_of_splits(candidates, scores)
        return [outcome for row in table for outcome in row]

    def _leave_one_out(
        self, model: Estimator, candidates: Candidates, sample: Sample, metric: Metric
    ) -> list[Outcome]:
        """`_cross_validate` for cv="loo"."""
        every_row = np.arange(len(sample.y))
        split = Split(0, sample.X, sample.y, train=every_row, test=every_row)
        metrics: dict[str | None, Metric] = {None: LeftOutMetric(**vars(metric))}
        fit_params = {"sample_weight": sample.weights}
        search = Search(
            model,
            fit_params,
            metrics,
            quiet=True,
            leaves_one_out=True,
            keeps_models=self._keeps_models,
        )
        table = run_search(search, candidates, [split], n_jobs=self.n_jobs, verbose=self.verbose)
        outcomes = [outcome for (outcome,) in table]
        scores = [scores_by_name(outcome) for outcome in outcomes]
        self.cv_results_ = left_out_results(candidates, scores, sample.counts)
        return outcomes

    def _refit(self, cls: type[Estimator], sample: Sample, outcomes: Sequence[Outcome]) -> None:
        """Copy the attributes of the best `cls` on all rows. Fit it, unless the search kept it."""
        self.best_score_ = float(self.cv_results_["mean_test_score"][self.best_index_])
        if np.isnan(self.best_score_):
            raise ValueError(
                f"scoring={self.scoring!r} is NaN on some fold for every candidate, so none can be "
                f"chosen. {_CURE_FOR_FOLDS}"
            )
        # Only leave-one-out keeps models, and it has one outcome for each candidate.
        model = outcomes[self.best_index_].model if self._keeps_models else None
        if model is None:
            model = self._plain(cls, **self.best_params_).fit(sample.X, sample.y, sample.weights)
        self.__dict__.update({name: v for name, v in vars(model).items() if name.endswith("_")})
        self._report_nonconvergence(outcomes)

    def _report_nonconvergence(self, outcomes: Sequence[Outcome]) -> None:
        unconverged = [outcome.nonconvergence for outcome in outcomes if outcome.nonconvergence]
        if not unconverged or not getattr(self, "converged_", True):
            return
        last = unconverged[-1]
        if hasattr(self, "converged_"):
            self.converged_ = False
            self.stop_reason_ = last.stop_reason
        count = f"{len(unconverged)} of the {len(outcomes)}"
        warn(f"In {count} fits of the search, {last.message}", ConvergenceWarning)


def _splits_with_weight(splits: list[Split], sample: Sample, metric: Metric) -> list[Split]:
    """Drop the splits that would have nothing to fit or to score without the rows of weight 0."""
    given: dict[Part, Data] = {"train": sample.weights, "test": metric.params.get("sample_weight")}
    for part, weights in given.items():
        if weights is None:
            continue
        has_weight = np.asarray(weights) > 0
        if not has_weight.all():
            splits = [split for split in splits if has_weight[split.indices(part)].any()]
    if not splits:
        raise ValueError("No fold of cv has a weight above 0 in both its training and test rows.")
    return splits


def _weighted_labels(sample: Sample, rows: Indices) -> NDArray[Any]:
    """The labels of those of these rows that have a weight above 0."""
    if sample.weights is not None:
        rows = rows[sample.weights[rows] > 0]
    return np.asarray(sample.y).ravel()[rows]


def _require_two_classes(splits: Iterable[Split], sample: Sample) -> None:
    for split in splits:
        labels = _weighted_labels(sample, split.indices("train"))
        if (labels == labels[:1]).all():
            raise ValueError(
                "A fold of cv leaves fewer than two classes with a weight above 0 to train on. "
                "Use fewer folds, or shuffled and stratified ones."
            )


def _require_a_known_class(splits: Iterable[Split], sample: Sample) -> None:
    """Refuse folds on which every prediction must be wrong, whatever the candidate and scorer."""
    for split in splits:
        trained = _weighted_labels(sample, split.indices("train"))
        held_out = np.asarray(split.targets("test")).ravel()
        if not set(trained).isdisjoint(held_out):
            return
    raise ValueError(
        "Every fold holds out only classes that it does not train on. No candidate can predict "
        f"those, so none can be chosen. {_CURE_FOR_FOLDS}"
    )
