"""Scoring a fitted candidate as `GridSearchCV` would, with each prediction made once.

A user's own scorer gets the fitted Pipeline and the caller's rows. One from `make_scorer`, or one
given by name, sees nothing but predictions, so it is given the last step and the transformed rows.
"""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Number
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.metrics import brier_score_loss, check_scoring, get_scorer
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import get_routing_for_object

from ..core.arrays import Data, Floats
from ..core.candidates import SHARED_FITS
from ..core.classifier import winners
from ..core.leave_one_out import RESPONSE_METHODS
from ..core.reporting import WARNING_HANDLER, context_value, warn
from .metrics import FORMULAS, by_formula
from .splits import Part
from .stages import Stage

_PredictionScorer = type(get_scorer("accuracy"))
_DefaultScorer = type(check_scoring(DummyClassifier()))
# The scorers whose metric takes `labels`, to tell the class of each column of probabilities.
_LABELLED_SCORERS = {
    "neg_log_loss",
    "d2_log_loss_score",
    "d2_brier_score",
    "top_k_accuracy",
    *(f"roc_auc_{pairs}{mean}" for pairs in ("ovo", "ovr") for mean in ("", "_weighted")),
    *(["neg_brier_score"] if "labels" in inspect.signature(brier_score_loss).parameters else []),
}


def _lists_weights(scorer: Any) -> bool:
    return "sample_weight" in get_routing_for_object(scorer).score.requests


def warn_always(message: str) -> None:
    """Warn the caller, even from a quiet search."""
    with context_value(WARNING_HANDLER, None):
        warn(message)


@dataclass(frozen=True)
class Metric:
    """A scorer, the `scoring` that it was made from, and its metadata for all rows.

    `weights_optional` marks weights that the scorer did not request. If it rejects them, the score
    is unweighted, with a warning.
    """

    scoring: Any
    scorer: Callable[..., Any]
    params: Mapping[str, Any] = field(default_factory=dict)
    weights_optional: bool = False

    @classmethod
    def of(cls, estimator: Any, scoring: Any) -> "Metric":
        return cls(scoring, check_scoring(estimator, scoring))

    def weighted(self, estimator: Any, sample_weight: Data) -> "Metric":
        """This metric with the weights of the fit, if there are any and its scorer names them."""
        if sample_weight is None:
            return self
        if isinstance(self.scorer, _PredictionScorer):
            # In scikit-learn 1.6 no scorer lists its metric's arguments, so `__call__` must try.
            takes = _lists_weights(self.scorer) or not _lists_weights(get_scorer("accuracy"))
        else:
            function = estimator.score if isinstance(self.scorer, _DefaultScorer) else self.scorer
            takes = "sample_weight" in inspect.signature(function).parameters
        if takes:
            return replace(self, params={"sample_weight": sample_weight}, weights_optional=True)
        self._warn_unweighted()
        return self

    def __call__(self, *arguments: Any, **params: Any) -> Any:
        try:
            return self.scorer(*arguments, **params)
        except TypeError as error:
            if not (self.weights_optional and "keyword argument 'sample_weight'" in str(error)):
                raise
        self._warn_unweighted()
        return self.scorer(*arguments)

    def _warn_unweighted(self) -> None:
        name = getattr(self.scorer, "__name__", self.scorer)
        warn_always(f"The scoring {name} does not support sample_weight, so it is not weighted.")

    def score(
        self, stage: Stage, part: Part, responses: "Responses", pipeline: Callable[[], Any]
    ) -> Any:
        """Score a last step by its `responses`, or, if the scorer needs it, its `pipeline()`."""
        split = stage.split
        params = split.metadata(part, self.params)
        formula = self._formula_for(responses.model)
        if formula is not None:
            predicted = np.asarray(responses.respond("predict"))
            value = by_formula(formula, stage.targets(part), predicted, params.get("sample_weight"))
            if value is not None:
                return value

        if type(self.scorer) is _PredictionScorer:
            arguments = [responses, None]
        elif self._is_score_of_last_step:
            arguments = [responses.model, responses.rows()]
        else:
            arguments = [pipeline(), split.features(part, stage.pairwise)]
        if split.y is not None:
            arguments.append(split.targets(part))
        return self(*arguments, **params)

    @property
    def _is_score_of_last_step(self) -> bool:
        """A Pipeline's `score` is its last step's, unless it has metadata to route."""
        has_metadata_to_route = bool(self.params) and get_config()["enable_metadata_routing"]
        return self.scoring is None and not has_metadata_to_route

    def _formula_for(self, model: Any) -> str | None:
        """This metric's name in `FORMULAS`, if it has one and the model is one of ours."""
        if type(model) not in SHARED_FITS:
            return None
        if self._is_score_of_last_step:
            return "accuracy" if isinstance(model, ClassifierMixin) else "r2"
        if isinstance(self.scoring, str) and self.scoring in FORMULAS:
            return self.scoring
        return None


class FoldMetric(Metric):
    """A metric for folds that may lack a rare class, in their training or their held-out rows."""

    def __call__(self, *arguments: Any, **params: Any) -> Any:
        if not (isinstance(self.scoring, str) and self.scoring in _LABELLED_SCORERS):
            return super().__call__(*arguments, **params)
        model, X, y = arguments
        is_known = np.isin(y, model.classes_)
        if not is_known.all():  # No candidate can predict a class that it never saw.
            y = np.where(is_known, y, model.classes_[0])
            params["sample_weight"] = params.get("sample_weight", 1.0) * is_known
            if not np.any(params["sample_weight"]):
                return np.nan
        # A scorer passes further arguments to its metric only under metadata routing.
        with config_context(enable_metadata_routing=True):
            return super().__call__(model, X, y, labels=model.classes_, **params)


class Responses:
    """A proxy of a fitted model for scikit-learn's scorers, which caches its predictions.

    `rows` gives the rows to predict. `held_out` is as in `Fitted`, and spares predicting them.
    """

    def __init__(
        self, model: Any, rows: Callable[[], Data], held_out: Callable[[], Floats] | None
    ) -> None:
        self.model = model
        self.rows = rows
        self._held_out = held_out
        self._scores: Floats | None = None
        self._responses: dict[str, Any] = {}

    def held_out(self) -> Floats:
        """The rows' scores, where the family has shared that work."""
        assert self._held_out is not None
        if self._scores is None:
            self._scores = self._held_out()
        return self._scores

    def respond(self, method: str) -> Any:
        """What this method of the model gives for the rows."""
        if method not in self._responses:
            self._responses[method] = self._response(method)
        return self._responses[method]

    def _response(self, method: str) -> Any:
        """From the rows' scores, where those suffice."""
        model = self.model
        if self._held_out is not None:
            if method == "decision_function" or not isinstance(model, ClassifierMixin):
                return self.held_out()
            if method == "predict" and not getattr(model, "_multilabel_", False):
                return model.classes_[winners(self.held_out())]
            if method == "predict_proba" and hasattr(model, "_probabilities_of"):
                return model._probabilities_of(self.held_out())
        return getattr(model, method)(self.rows())

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """The model's, so that a scorer's errors name it and not the proxy."""
        return type(self.model)

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self.model, name)
        if name not in RESPONSE_METHODS:
            return attribute
        return functools.wraps(attribute)(lambda X: self.respond(name))

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.model)


def as_number(score: Any, metric: Metric) -> float:
    """A scorer's result as a float."""
    if getattr(score, "size", None) == 1:
        score = score.item()
    if not isinstance(score, Number):
        raise ValueError(
            f"scoring must return a number, got {score!r} ({type(score)}) from {metric.scorer}."
        )
    return float(score)  # type: ignore[arg-type]
