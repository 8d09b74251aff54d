"""Mends for the steps of scikit-learn's own that skl2onnx converts wrongly."""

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
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import PolynomialFeatures

from .graph import FLOAT_TYPES, Graph, float_type
from .refusals import refusal

# skl2onnx stores the labels of these as int32, and takes unsigned ones for text.
_ENSEMBLES = (
    AdaBoostClassifier,
    BaggingClassifier,
    CalibratedClassifierCV,
    OneVsRestClassifier,
    StackingClassifier,
    VotingClassifier,
)


def with_signed_labels(model: Any) -> Any:
    """A copy of an ensemble with unsigned labels, in which they are signed; else the model."""
    if not isinstance(model, _ENSEMBLES) or model.classes_.dtype.kind not in "iu":
        return model
    if np.any(model.classes_.astype(np.int32) != model.classes_):
        raise refusal(model, "skl2onnx would cut its labels to 32 bits")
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
    imputer = operator.raw_operator
    dtype = FLOAT_TYPES.get(type(operator.inputs[0].type))
    if dtype is None:  # Text or integers, which that operator does take.
        if len(imputer.get_feature_names_out()) != imputer.n_features_in_ or imputer.add_indicator:
            raise refusal(imputer, "it adds or drops columns of an input that is not float")
        convert_sklearn_imputer(scope, operator, container)
        return
    graph = Graph(scope, container, dtype)
    X = graph.hstack(*(variable.full_name for variable in operator.inputs))
    missing = imputer.missing_values
    fills = imputer.statistics_.astype(float)
    is_sentinel = isinstance(missing, int | float | np.number) and not np.isnan(missing)
    is_missing = graph("Equal", X, missing) if is_sentinel else graph("IsNaN", X)
    filled = graph("Where", is_missing, fills, X)
    # A column that was empty in `fit` has the statistic NaN, and `transform` drops it.
    result = graph.columns(filled, np.flatnonzero(~np.isnan(fills)))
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
    pads = graph.constant([0, 0, 0, 1])  # Rows and columns before X, and then those after it.
    X = graph("Pad", X, pads, 1.0)
    degrees = powers.sum(axis=1)
    n_factors = max(degrees.max(), 1)
    powers = np.column_stack([powers, n_factors - degrees])
    # For each term, the column of each of its factors.
    factor_columns = np.array([np.repeat(np.arange(len(term)), term) for term in powers])
    product, *factors = (graph.columns(X, columns) for columns in factor_columns.T)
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
