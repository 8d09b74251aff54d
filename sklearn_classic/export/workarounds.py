"""Steps that have no graph, or that skl2onnx converts wrongly: each is fixed or refused."""

from collections.abc import Iterable
from copy import copy
from typing import Any

import numpy as np
from onnx import GraphProto, TensorProto, helper
from skl2onnx.operator_converters.imputer_op import convert_sklearn_imputer
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import PolynomialFeatures

from ..core.estimator import Estimator
from ..linear import LogisticClassifier
from ..local import LocallyWeightedClassifier, LocallyWeightedRegressor, LocallyWeightedRegressorCV
from .graph import FLOAT_TYPES, Graph, float_type

# skl2onnx stores the labels of these as int32, and takes unsigned ones for text.
_ENSEMBLES = (
    AdaBoostClassifier,
    BaggingClassifier,
    CalibratedClassifierCV,
    OneVsRestClassifier,
    StackingClassifier,
    VotingClassifier,
)


def _refusal(model: Any, reason: str) -> TypeError:
    return TypeError(
        f"{type(model).__name__} has no ONNX graph: {reason}. Save it with joblib or skops."
    )


def check_convertible(model: Any) -> None:
    """Raise a TypeError if the model, or an estimator within it, would get a wrong graph."""
    is_binary = len(getattr(model, "classes_", ())) == 2
    for step in (model, *model.get_params().values()):
        match step:
            case (
                LocallyWeightedClassifier()
                | LocallyWeightedRegressor()
                | LocallyWeightedRegressorCV()
            ):
                raise _refusal(
                    step, "a local model makes a new fit to the training rows for each query"
                )
            case LogisticClassifier(_has_offset_=True):
                raise TypeError(
                    f"{type(step).__name__} was fitted with an offset, and its ONNX graph has no "
                    "input for one. Pass to_onnx one number as offset, or offset=0 to leave it out "
                    "on purpose."
                )
            case FixedThresholdClassifier() | TunedThresholdClassifierCV():
                raise _refusal(step, "skl2onnx would leave out its threshold")
            case CalibratedClassifierCV(method=method) if method != "sigmoid":
                raise _refusal(step, f"method='sigmoid' converts exactly, and {method!r} does not")
            case CalibratedClassifierCV(estimator=Pipeline() as inner):
                if hasattr(inner, "decision_function") and hasattr(inner, "predict_proba"):
                    raise _refusal(
                        step,
                        "skl2onnx would calibrate its Pipeline's probabilities, not the scores",
                    )
            case StackingClassifier(stack_method=method) if method not in ("auto", "predict_proba"):
                raise _refusal(step, f"skl2onnx ignores stack_method={method!r}")
            case StackingClassifier() if is_binary:
                _require_probabilities(step, dict(step.estimators).values())
            case OneVsRestClassifier() if is_binary:
                _require_probabilities(step, [step.estimator])
            case BaggingClassifier():
                _require_probabilities(step, [step.estimator])


def _require_probabilities(ensemble: Any, members: Iterable[Any]) -> None:
    for member in members:
        final = member[-1] if isinstance(member, Pipeline) else member
        if isinstance(final, Estimator) and not hasattr(final, "predict_proba"):
            raise _refusal(
                ensemble,
                f"skl2onnx would treat the scores of {type(final).__name__} as probabilities",
            )


def with_signed_labels(model: Any) -> Any:
    """A copy of an ensemble with unsigned labels, in which they are signed; else the model."""
    if not isinstance(model, _ENSEMBLES) or model.classes_.dtype.kind not in "iu":
        return model
    if np.any(model.classes_.astype(np.int32) != model.classes_):
        raise _refusal(model, "skl2onnx would cut its labels to 32 bits")
    if model.classes_.dtype.kind == "u":
        model = copy(model)
        model.classes_ = model.classes_.astype(np.int64)
    return model


def cast_for_zipmap(graph: GraphProto) -> None:
    """Fix a finished graph in place: ZipMap takes only float32, and skl2onnx omits the cast."""
    for node in [node for node in graph.node if node.op_type == "ZipMap"]:
        cast = helper.make_node("Cast", node.input, [f"{node.name}/cast"], to=TensorProto.FLOAT)
        node.input[:] = cast.output
        graph.node.insert(list(graph.node).index(node), cast)
    for output in graph.output:
        element = output.type.sequence_type.elem_type
        if element.HasField("map_type"):
            element.map_type.value_type.tensor_type.elem_type = TensorProto.FLOAT


def _imputer_shape(operator: Any) -> None:
    operator.outputs[0].type.shape = [None, len(operator.raw_operator.get_feature_names_out())]


def _convert_imputer(scope: Any, operator: Any, container: Any) -> None:
    """ONNX's Imputer operator lacks float64, the indicator columns, and dropping empty columns."""
    imputer, dtype = operator.raw_operator, FLOAT_TYPES.get(type(operator.inputs[0].type))
    if dtype is None:
        if len(imputer.get_feature_names_out()) != imputer.n_features_in_ or imputer.add_indicator:
            raise _refusal(imputer, "it adds or drops columns of an input that is not float")
        convert_sklearn_imputer(scope, operator, container)
        return
    graph = Graph(scope, container, dtype)
    X = graph.hstack(*(variable.full_name for variable in operator.inputs))
    missing, fills = imputer.missing_values, imputer.statistics_.astype(float)
    is_sentinel = isinstance(missing, int | float | np.number) and not np.isnan(missing)
    is_missing = graph("Equal", X, missing) if is_sentinel else graph("IsNaN", X)
    # A column that was empty in `fit` has the statistic NaN, and `transform` drops it.
    result = graph.columns(graph("Where", is_missing, fills, X), np.flatnonzero(~np.isnan(fills)))
    if imputer.add_indicator:
        indicators = graph.columns(graph.cast(is_missing), imputer.indicator_.features_)
        result = graph.hstack(result, indicators)
    graph("Identity", result, into=operator.outputs[0].full_name)


def _polynomial_shape(operator: Any) -> None:
    n_terms = operator.raw_operator.n_output_features_
    operator.outputs[0].type = float_type(operator.inputs)([None, n_terms])


def _convert_polynomial(scope: Any, operator: Any, container: Any) -> None:
    """skl2onnx makes the constant term in float32, and reads only the first column of a frame."""
    powers = operator.raw_operator.powers_
    graph = Graph(scope, container, FLOAT_TYPES[float_type(operator.inputs)])
    X = graph.hstack(*(graph.cast(variable.full_name) for variable in operator.inputs))
    # With a last column of ones, every term is a product of the same number of columns.
    X = graph("Pad", X, graph.constant([0, 0, 0, 1]), 1.0)
    degrees = powers.sum(axis=1)
    powers = np.column_stack([powers, max(degrees.max(), 1) - degrees])
    columns_of_terms = np.array([np.repeat(np.arange(len(term)), term) for term in powers])
    product, *factors = (graph.columns(X, columns) for columns in columns_of_terms.T)
    for factor in factors:
        product = graph("Mul", product, factor)
    graph("Identity", product, into=operator.outputs[0].full_name)


# Arguments of `convert_sklearn`. Unlike a registered converter, they affect only our own calls.
OPTIONS: dict[str, dict[type, Any]] = {
    "custom_conversion_functions": {
        SimpleImputer: _convert_imputer,
        PolynomialFeatures: _convert_polynomial,
    },
    "custom_shape_calculators": {
        SimpleImputer: _imputer_shape,
        PolynomialFeatures: _polynomial_shape,
    },
}
