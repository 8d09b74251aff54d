"""Unwrapping the final model from pipelines and searches."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.utils.validation import check_is_fitted

from .arrays import Data
from .leave_one_out import OtherRowsError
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


@contextmanager
def naming_target_encoders(preprocessing: list[Pipeline]) -> Iterator[None]:
    """Where the rows differ from those of the fit, say if a step may have made them differ."""
    try:
        yield
    except OtherRowsError as error:
        parts = [part for steps in preprocessing for part in steps.get_params().values()]
        if any(isinstance(part, TargetEncoder) for part in parts):
            raise ValueError(
                "The Pipeline's TargetEncoder cross-fits: it gave the model other columns in fit "
                "than it gives now, so the training rows cannot be made again. Use OneHotEncoder, "
                "or keep the result of the encoder's fit_transform, and fit the model to that."
            ) from error
        if preprocessing:
            error.add_note(
                "So they do after a step that is random, or whose fit_transform differs."
            )
        raise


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
