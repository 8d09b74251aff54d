"""Fitting a Pipeline or a search, and keeping the rows that its last step was fitted to.

They cannot always be made again afterwards: a step's `fit_transform` may differ from its
`transform`, as that of TargetEncoder does.
"""

from typing import Any

from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from ..core.arrays import Data


def last_step(estimator: Any) -> Any:
    """The model at the end of any Pipelines and searches, which need not be fitted."""
    if isinstance(estimator, Pipeline):
        return last_step(estimator[-1])
    if _is_search(estimator) and estimator.refit:
        return last_step(estimator.estimator)
    return estimator


def fit_keeping_rows(estimator: Any, X: Data, y: Data, sample_weight: Data) -> Data:
    """Fit `estimator` in place, and return X as its last step got it."""
    if isinstance(estimator, Pipeline):
        rows = _fit_earlier_steps(estimator, X, y, sample_weight)
        return fit_keeping_rows(estimator[-1], rows, y, sample_weight)
    weights = {} if sample_weight is None else {_weight_keyword(estimator): sample_weight}
    estimator.fit(X, y, **weights)
    best = getattr(estimator, "best_estimator_", None)
    if isinstance(best, Pipeline) or _is_search(best):
        # The search kept no rows from its own refit.
        return fit_keeping_rows(best, X, y, sample_weight)
    return X


def _is_search(estimator: Any) -> bool:
    """Told by its parameters, since scikit-learn's searches have no public base class."""
    return all(hasattr(estimator, name) for name in ("estimator", "refit", "return_train_score"))


def _fit_earlier_steps(pipeline: Pipeline, X: Data, y: Data, sample_weight: Data) -> Data:
    """Fit all steps but the last. They get the weights only by request, under metadata routing."""
    if len(pipeline) == 1:
        return X
    earlier = pipeline[:-1]
    weights = {}
    if sample_weight is not None and _requests_weights(earlier):
        weights["sample_weight"] = sample_weight
    rows = earlier.fit_transform(X, y, **weights)
    # A Pipeline with a `memory` has fitted clones of its steps.
    pipeline.steps = [*earlier.steps, pipeline.steps[-1]]
    return rows


def _requests_weights(steps: Pipeline) -> bool:
    if not get_config()["enable_metadata_routing"]:
        return False
    return bool(get_routing_for_object(steps).consumes("fit_transform", ["sample_weight"]))


def _weight_keyword(estimator: Any) -> str:
    """The argument of `fit` that reaches the last step as its `sample_weight`."""
    if _is_search(estimator):
        return _weight_keyword(estimator.estimator)
    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_keyword(last)}"
    return "sample_weight"
