"""The calibrated classifier as an ONNX graph."""

from copy import copy
from typing import Any

from sklearn.pipeline import Pipeline

from ..core.composition import unwrap
from ..core.leave_one_out import LeavesOneOut
from ..leave_one_out import CalibratedClassifierLOO
from ..leave_one_out.class_scores import has_pairs
from ..svm.soft_margin import SoftMarginClassifier
from .graph import Graph
from .linear import linear_scores
from .refusals import refusal
from .svm import scores_against_others, svm_scores


def with_earlier_steps_outside(model: Any) -> Any:
    """A calibrated Pipeline as a Pipeline that ends in the calibration; else the model."""
    if not isinstance(model, CalibratedClassifierLOO):
        return model
    preprocessing, last = unwrap(model.estimator_)
    if last is model.estimator_:
        return model
    calibrated = copy(model)
    calibrated.estimator = last
    calibrated.estimator_ = last
    calibrated.n_features_in_ = last.n_features_in_
    if not preprocessing:
        return calibrated
    steps = [step for pipeline in preprocessing for _, step in pipeline.steps]
    steps = [step for step in steps if step not in (None, "passthrough")]
    return Pipeline([(f"step{index}", step) for index, step in enumerate([*steps, calibrated])])


def calibrated_logits(graph: Graph, model: Any, X: str) -> str:
    """As `decision_function`, from the scores that `leave_one_out.class_scores` describes."""
    inner = model.estimator_
    if not isinstance(inner, LeavesOneOut):
        raise refusal(model, "within an ensemble, its estimator cannot be a Pipeline or a search")
    if has_pairs(inner):
        against_others = scores_against_others(graph, inner, X)
        least = graph.min(against_others, axis=2)
        mean = graph("Div", graph.sum(against_others, axis=2), len(model.classes_) - 1)
        of_least, of_mean = model.slopes_
        logits = graph("Add", graph("Mul", least, of_least), graph("Mul", mean, of_mean))
    else:
        scores = svm_scores if isinstance(inner, SoftMarginClassifier) else linear_scores
        logits = graph("Mul", scores(graph, inner, X), model.slopes_)
    return graph("Add", logits, model.intercepts_)
