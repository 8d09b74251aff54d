"""Our estimators as skl2onnx operators: the inputs and outputs of each, and the graph between."""

from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from inspect import getattr_static
from typing import Any

import numpy as np
from skl2onnx import get_model_alias, update_registered_converter
from sklearn.base import ClassifierMixin, is_classifier, is_outlier_detector, is_regressor

from .. import leave_one_out, linear, neural, svm
from .calibrated import calibrated_logits
from .graph import FLOAT_TYPES, Graph, float_type
from .labels import classes_of, is_multilabel, label_type, labels
from .linear import linear_scores, logistic_probabilities, quadratic_features
from .neural import network_predictions, network_probabilities, network_scores
from .svm import class_scores, svm_scores

# From a graph, a fitted model and a tensor, to another tensor.
Step = Callable[[Graph, Any, str], str]

# A Pipeline hands "zipmap" to every classifier. Ours always give a matrix, never a list of maps.
_OPTIONS = {"zipmap": [True, False], "raw_scores": [True, False]}
# The methods whose answers a graph gives.
_PREDICTING = ("predict", "predict_proba", "decision_function", "transform")


@dataclass(frozen=True)
class Converter:
    """`values` makes scores, predictions or features from X; `probabilities` takes the scores."""

    values: Step
    probabilities: Step | None = None

    def parse(self, scope: Any, model: Any, inputs: list[Any], custom_parsers: Any = None) -> Any:
        """Declare the operator with its outputs, which have their final shapes."""
        widths = [variable.type.shape[-1] for variable in inputs if variable.type.shape]
        if widths and all(widths) and sum(widths) != model.n_features_in_:
            raise ValueError(
                f"{type(model).__name__} was fitted on {model.n_features_in_} features, and X "
                f"gives it {sum(widths)}."
            )
        operator = scope.declare_local_operator(_alias(type(model)), model)
        operator.inputs = inputs
        tensor_type = float_type(inputs)
        if _gives_labels(model):
            name = "probabilities" if self._gives_probabilities(scope, model) else "scores"
            n_classes = len(classes_of(model))
            has_one_score = name == "scores" and _is_binary(model) and not _is_in_ensemble(scope)
            outputs = {
                "label": label_type(model),
                name: tensor_type([None, 1 if has_one_score else n_classes]),
            }
        else:
            outputs = {"variable": tensor_type([None, _width(model)])}
        for name, kind in outputs.items():
            operator.outputs.append(scope.declare_local_variable(name, kind))
        return operator.outputs

    def convert(self, scope: Any, operator: Any, container: Any) -> None:
        """Write the operator's nodes."""
        model = operator.raw_operator
        outputs = [variable.full_name for variable in operator.outputs]
        graph = Graph(scope, container, FLOAT_TYPES[float_type(operator.inputs)])
        # A frame comes as one input for each column.
        X = graph.hstack(*(graph.cast(variable.full_name) for variable in operator.inputs))
        values = self.values(graph, model, X)
        if _gives_labels(model):
            graph("Identity", labels(graph, model, values), into=outputs[0])
            if self.probabilities and self._gives_probabilities(scope, model):
                values = self.probabilities(graph, model, values)
            elif _is_binary(model) and _is_in_ensemble(scope):
                # skl2onnx's ensembles expect a column for each class: a score s becomes (−s, s).
                values = graph("Mul", values, [-1.0, 1.0])
        graph("Identity", values, into=outputs[-1])

    def _gives_probabilities(self, scope: Any, model: Any) -> bool:
        raw = scope.get_options(model, {"raw_scores": False}, fail=False)["raw_scores"]
        return self.probabilities is not None and not raw


def _base(cls: type) -> type:
    """The nearest class with a converter: `cls` itself, unless it is a user's subclass."""
    return next(base for base in cls.__mro__ if base in _CONVERTERS)


def _alias(cls: type) -> str:
    return f"Classic{_base(cls).__name__}"


def _gives_labels(model: Any) -> bool:
    return is_classifier(model) or is_outlier_detector(model)


def _is_binary(model: Any) -> bool:
    return len(classes_of(model)) == 2 and not is_multilabel(model)


def _is_in_ensemble(scope: Any) -> bool:
    """Whether the graph holds a classifier that is not ours, and so wraps ours."""
    models = (operator.raw_operator for operator in scope.operators.values())
    ours = tuple(_CONVERTERS)
    return any(isinstance(m, ClassifierMixin) and not isinstance(m, ours) for m in models)


def _width(model: Any) -> int:
    """The number of columns that a transformer or a regressor gives."""
    if not is_regressor(model):
        return len(model.get_feature_names_out())
    return np.size(model.intercepts_[-1] if hasattr(model, "intercepts_") else model.intercept_)


def _set_output_type(operator: Any) -> None:
    """Give the last output the inputs' final type, which skl2onnx only guesses while parsing."""
    output = operator.outputs[-1]
    output.type = float_type(operator.inputs)(output.type.shape)


_CONVERTERS = {
    linear.LeastSquaresRegressor: Converter(linear_scores),
    linear.LeastSquaresRegressorCV: Converter(linear_scores),
    linear.LeastSquaresClassifier: Converter(linear_scores),
    linear.PerceptronClassifier: Converter(linear_scores),
    linear.LogisticClassifier: Converter(linear_scores, logistic_probabilities),
    linear.LogisticClassifierCV: Converter(linear_scores, logistic_probabilities),
    linear.QuadraticFeatures: Converter(quadratic_features),
    svm.HardMarginSVM: Converter(class_scores),
    svm.SoftMarginSVM: Converter(class_scores),
    svm.SoftMarginSVMCV: Converter(class_scores),
    svm.SVMOutlierDetector: Converter(svm_scores),
    svm.SVMRegressor: Converter(svm_scores),
    svm.SVMRegressorCV: Converter(svm_scores),
    neural.NeuralNetClassifier: Converter(network_scores, network_probabilities),
    neural.NeuralNetRegressor: Converter(network_predictions),
    leave_one_out.CalibratedClassifierLOO: Converter(calibrated_logits, logistic_probabilities),
}


def _subclasses(cls: type) -> Iterator[type]:
    subclasses: list[type] = cls.__subclasses__()
    for subclass in subclasses:
        yield subclass
        yield from _subclasses(subclass)


def _is_registered(cls: type) -> bool:
    try:
        get_model_alias(cls)
    except RuntimeError:  # This is skl2onnx's answer for a class that it does not know.
        return False
    return True


def _overridden(cls: type) -> list[str]:
    """The methods by which a subclass predicts in its own way."""
    return [
        method
        for method in _PREDICTING
        if getattr_static(cls, method, None) is not getattr_static(_base(cls), method, None)
    ]


def check_subclasses(model: Any, custom_converters: Container[type]) -> None:
    """Raise a TypeError for a subclass that has no converter, even after `register`."""
    for step in (model, *model.get_params().values()):
        cls = type(step)
        has_converter = (
            _is_registered(cls) or cls in custom_converters or hasattr(cls, "onnx_converter")
        )
        if issubclass(cls, tuple(_CONVERTERS)) and not has_converter:
            raise TypeError(
                f"{cls.__name__} has no ONNX graph: that of {_base(cls).__name__} would leave out "
                f"its own {' and '.join(_overridden(cls))}. Save it with joblib or skops."
            )


def register() -> None:
    """Make our estimators known to skl2onnx, and the subclasses that predict as they do.

    A subclass keeps any converter that its author has registered.
    """
    subclasses = [
        subclass
        for cls in _CONVERTERS
        for subclass in _subclasses(cls)
        if not _is_registered(subclass) and not _overridden(subclass)
    ]
    for cls in (*_CONVERTERS, *subclasses):
        converter = _CONVERTERS[_base(cls)]
        update_registered_converter(
            cls,
            _alias(cls),
            _set_output_type,
            converter.convert,
            parser=converter.parse,
            options=_OPTIONS,
        )
