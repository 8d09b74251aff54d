"""What a family supplies so that its models predict each training row as if it were left out.

- The total penalty stays as it is: C, or k·Σs. So does whatever else the fit chose from the data,
  such as gamma, a bandwidth, or the factors of `class_weight="balanced"`.
- Weights count rows. A row loses one observation: a weight of 1, or all its weight if that is less.
  So a row of weight 0 gets its ordinary score. A local model may be told that its weights are not
  counts, and then leaves out the whole row.
"""

from typing import Any, Protocol, runtime_checkable

import numpy as np
from sklearn.base import is_classifier

from .arrays import Data, Floats, Matrix
from .classifier import logistic_log_probabilities, logistic_probabilities, winners
from .validation.targets import check_weights

# The most free support vectors, or active coefficients. Their square matrix then takes 800 MB.
MOST_ACTIVE = 10_000
RESPONSE_METHODS = "predict", "decision_function", "predict_proba", "predict_log_proba"


@runtime_checkable
class LeavesOneOut(Protocol):
    """A model that knows, from its one fit, what it would say of a row that it had not seen."""

    def _leave_one_out_scores(self, X: Matrix, y: Data, sample_weight: Data) -> Floats:
        """A classifier's `decision_function`, or a regressor's `predict`, for each training row.

        X has passed `check_features`, and is in memory. `y` and `sample_weight` are as `fit` got
        them. Other data than those of the fit raise an `OtherRowsError`. If the model has
        probabilities, they must be the sigmoid or the softmax of its scores.
        """


def response(model: Any, scores: Floats, method: str) -> Data:
    """What one of the model's `RESPONSE_METHODS` gives for rows that have these scores."""
    if method == "predict_proba":
        return logistic_probabilities(scores)
    if method == "predict_log_proba":
        return logistic_log_probabilities(scores)
    if method == "predict" and is_classifier(model):
        return model.classes_[winners(scores)]
    return scores


class OtherRowsError(ValueError):
    """The rows that were given are not those of the fit."""


def other_rows_error(purpose: str, offset: bool = False) -> ValueError:
    rest = ", sample_weight and offset" if offset else " and sample_weight"
    return OtherRowsError(
        f"{purpose} needs the same X, y{rest} that the model was fitted to. These differ from them."
    )


def require_same(is_same: Any) -> None:
    """Refuse leave-one-out, unless all of these comparisons with the fit's data hold."""
    if not np.all(is_same):
        raise other_rows_error("Leave-one-out")


def shares_left_out(sample_weight: Data, n_rows: int) -> Floats:
    """The share of each row's weight that is one observation."""
    return 1 / np.maximum(check_weights(sample_weight, n_rows), 1)


def check_active(count: int, what: str) -> None:
    """Refuse a model that has too many of `what`, such as "free support vectors"."""
    if count > MOST_ACTIVE:
        raise ValueError(
            f"Leave-one-out needs a square matrix of the {what}. This model has {count:,} of them, "
            f"and the limit is {MOST_ACTIVE:,}. Use folds: cv=5, or cross_val_predict."
        )
