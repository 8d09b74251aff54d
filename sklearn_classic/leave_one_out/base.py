"""What the estimators share that fit another one once, and learn from its leave-one-out scores."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from ..core.arrays import Data, Floats, Matrix, is_lazy
from ..core.composition import unwrap
from ..core.estimator import Estimator
from ..core.validation.parameters import Rule
from .composite import fit_keeping_rows, last_step
from .predict import refuse_dask, require_leave_one_out

_ESTIMATOR = Rule("an instance of an estimator", lambda value: isinstance(value, BaseEstimator))


class LeaveOneOutWrapper(Estimator):
    """It passes X to `estimator` unchecked, since a Pipeline may take text or missing values."""

    _rules: ClassVar[Mapping[str, Rule]] = {"estimator": _ESTIMATOR}

    estimator: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = replace(get_tags(self.estimator).input_tags)
        return tags

    def _check_params(self) -> None:
        super()._check_params()
        self._check_model(last_step(self.estimator))

    def _check_model(self, model: Any) -> None:
        """Refuse a last step that has no leave-one-out scores, or is of the wrong kind."""
        require_leave_one_out(model)
        kind = get_tags(self).estimator_type
        if get_tags(model).estimator_type != kind:
            raise TypeError(
                f"{type(self).__name__} needs a {kind} as its estimator; got "
                f"{type(model).__name__}."
            )

    def _fit_estimator(self, X: Data, y: Data, sample_weight: Data) -> tuple[Any, Matrix]:
        """Set `estimator_`. Return its last step, and the checked rows that it was fitted to."""
        refuse_dask(X)
        self.estimator_ = clone(self.estimator)
        rows = fit_keeping_rows(self.estimator_, X, y, sample_weight)
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(self.estimator_, name):
                setattr(self, name, getattr(self.estimator_, name))
        _, model = unwrap(self.estimator_)
        self._check_model(model)  # A search may have put another model in the last step.
        return model, model._checked_rows(rows)

    def _map_rows(self, function: Callable[[Any, Data], Any], X: Data) -> Data:
        """`function(self, X)`. It is `estimator_` that checks the rows and bounds the memory."""
        check_is_fitted(self)
        if is_lazy(X):
            raise TypeError(
                f"{type(self).__name__} needs its rows in memory, and X is a Dask collection. "
                "Pass X.compute(), or predict one block at a time."
            )
        return function(self, X)


def require_finite(model: Any, scores: Floats, weights: Floats) -> None:
    """Refuse leave-one-out scores that are not finite in a row that has weight."""
    is_finite = np.isfinite(scores).reshape(len(scores), -1).all(axis=1)
    rows = np.flatnonzero(~is_finite & (weights > 0))
    if len(rows):
        raise ValueError(
            f"{type(model).__name__} has no finite leave-one-out score for row {rows[0]}. "
            "Regularise it more, or drop that row."
        )
