"""Unwrapping the final model from pipelines and searches."""

from collections.abc import Sequence
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .arrays import Data
from .reporting import warn


def unwrap(estimator: Any) -> tuple[list[Pipeline], Any]:
    """The fitted preprocessing steps, and the model itself."""
    check_is_fitted(estimator)
    preprocessing = []
    while True:
        if hasattr(estimator, "best_estimator_"):
            estimator = estimator.best_estimator_
        elif isinstance(estimator, Pipeline):
            if len(estimator) > 1:
                preprocessing.append(estimator[:-1])
            estimator = estimator[-1]
        else:
            return preprocessing, estimator


def transform(preprocessing: list[Pipeline], X: Data) -> Data:
    """The rows as the model after `preprocessing` sees them."""
    for steps in preprocessing:
        X = steps.transform(X)
    return X


def names_out(preprocessing: list[Pipeline]) -> Sequence[str] | None:
    """The names of the columns that `transform` gives, or None if no step gives them."""
    names = None
    try:
        for steps in preprocessing:
            names = steps.get_feature_names_out(names)
    except AttributeError as error:
        warn(
            f"The columns are named x0, x1, …, since a step does not name its columns ({error}) "
            "Give a FunctionTransformer its feature_names_out, or pass a summary feature_names."
        )
        return None
    return names
