"""`cv="loo"`: each candidate is fitted once, and scored on its leave-one-out predictions.

To the driver this is a search with one split, in which all rows are both fitted and held out.
"""

from collections.abc import Callable, Mapping, Sequence
from inspect import ismethod
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import accuracy_score, r2_score

from ..core.arrays import EPSILON, Data, Floats
from ..core.leave_one_out import RESPONSE_METHODS, response
from .groups import Candidates
from .records import Outcome
from .results import cv_results
from .scoring import FoldMetric, Responses, as_number
from .splits import Part
from .stages import Stage


def _errors(model: Any, y: Data) -> Floats:
    """A regressor's residuals, with a column for each target."""
    predicted = model.predict(None)
    return (np.asarray(y, dtype=np.float64) - predicted).reshape(len(predicted), -1)


def _hits(model: Any, y: Data) -> Floats:
    return (model.predict(None) == np.asarray(y).ravel()).astype(np.float64)


def _indicators(model: Any, y: Data) -> Floats:
    return (np.asarray(y).reshape(-1, 1) == model.classes_).astype(np.float64)


def _log_likelihoods(model: Any, y: Data) -> Floats:
    """As in scikit-learn's `log_loss`, no probability counts as less than rounding."""
    of_own_class = (model.predict_proba(None) * _indicators(model, y)).sum(axis=1)
    return np.log(np.maximum(of_own_class, EPSILON))


def _negative_brier_scores(model: Any, y: Data) -> Floats:
    """As in scikit-learn's `brier_score_loss`, two classes count as one."""
    squares = np.square(model.predict_proba(None) - _indicators(model, y)).sum(axis=1)
    return -squares / 2 if len(model.classes_) == 2 else -squares


# The scorers that are a mean over the rows, by name. Each function gives every row's score.
_ROW_SCORES: Mapping[str, Callable[[Any, Data], Floats]] = {
    "accuracy": _hits,
    "neg_log_loss": _log_likelihoods,
    "neg_brier_score": _negative_brier_scores,
    "neg_mean_squared_error": lambda model, y: -np.square(_errors(model, y)).mean(axis=1),
    "neg_mean_absolute_error": lambda model, y: -np.abs(_errors(model, y)).mean(axis=1),
}


class _LeftOutModel(Responses):
    """A proxy whose predictions are all the rows' leave-one-out ones, whatever X it is given.

    The model's other methods are hidden, as they would speak of rows that it has seen.
    """

    def __init__(self, model: Any, X: Data, scores: Floats) -> None:
        super().__init__(model, lambda: X, lambda: scores)

    def _response(self, method: str) -> Any:
        return response(self.model, self.held_out(), method)

    def __getattr__(self, name: str) -> Any:
        attribute = super().__getattr__(name)
        if ismethod(attribute) and name not in (*RESPONSE_METHODS, "get_params"):
            raise AttributeError(f"Under leave-one-out a scorer has only predictions, not {name}.")
        return attribute

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        metric = accuracy_score if is_classifier(self.model) else r2_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))


class LeftOutMetric(FoldMetric):
    """A metric of all the leave-one-out predictions at once: R² has no meaning on one row.

    It gives the "mean" score, and its "deviation" over the rows if it is a mean over them.
    """

    def score(
        self, stage: Stage, part: Part, responses: Responses, pipeline: Callable[[], Any]
    ) -> dict[str, float]:
        return self.of_scores(responses.model, responses.held_out(), stage.split.X, stage.split.y)

    def of_scores(self, model: Any, scores: Floats, X: Data, y: Data) -> dict[str, float]:
        """The result for a model's `_leave_one_out_scores`."""
        proxy = _LeftOutModel(model, X, scores)
        if not self._is_mean_over_rows:
            return {"mean": as_number(self(proxy, X, y, **self.params), self)}
        with np.errstate(over="ignore", invalid="ignore"):
            row_scores = _ROW_SCORES[self.scoring](proxy, y)
            weights = self._weights(len(row_scores))
            used = weights > 0
            mean = np.average(row_scores[used], weights=weights[used])
            variance = np.average(np.square(row_scores[used] - mean), weights=weights[used])
        return {"mean": float(mean), "deviation": float(np.sqrt(variance))}

    @property
    def _is_mean_over_rows(self) -> bool:
        return isinstance(self.scoring, str) and self.scoring in _ROW_SCORES

    def _weights(self, n_rows: int) -> Floats:
        given = self.params.get("sample_weight")
        return np.ones(n_rows) if given is None else np.asarray(given, dtype=np.float64)


def left_out_results(
    candidates: Candidates, scores: Sequence[Mapping[str, float]], weights: Floats
) -> dict[str, Any]:
    """`cv_results_`, from each candidate's result of a `LeftOutMetric` and the rows' `weights`."""
    means = np.array([score["mean"] for score in scores])
    if "deviation" not in scores[0]:
        return cv_results(candidates, means, np.full(len(means), np.nan))
    deviations = np.array([score["deviation"] for score in scores])
    # A weight above 1 counts observations. One below it still needs a row of its own.
    n_observations = np.maximum(weights, weights > 0).sum()
    return cv_results(candidates, means, deviations, n_observations)


def scores_by_name(outcome: Outcome) -> dict[str, float]:
    """What a `LeftOutMetric` gave, from the driver's record of it."""
    return {str(name): value for (_, name), value in outcome.scores.items()}
