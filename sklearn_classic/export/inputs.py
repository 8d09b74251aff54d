"""The inputs of a graph: one for a matrix, or one for each column of a pandas frame.

skl2onnx joins only columns of one type, and scales integers in float32. So it is told that all
numbers are floats of one type, and the finished graph casts the inputs that are not.
"""

import json
import re
from collections.abc import Iterable, Mapping
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np
from onnx import GraphProto, ModelProto, helper
from scipy import sparse
from skl2onnx.common import data_types

from ..core.arrays import Data


class _Input(NamedTuple):
    """An input's name, the NumPy type that it is fed in, and the shape of one of its rows."""

    name: str
    dtype: np.dtype[Any]
    row_shape: tuple[int, ...]

    @property
    def is_text(self) -> bool:
        return self.dtype.kind == "O"


def input_types(X: Data, fitted_names: Iterable[str]) -> list[tuple[str, Any]]:
    """Each input's name, and the type to declare to skl2onnx.

    skl2onnx finds some columns by position, so a frame's are listed as they were in `fit`. That
    includes any which X lacks because a ColumnTransformer drops them.
    """
    inputs = _inputs(X)
    numbers = [fed.dtype for fed in inputs if not fed.is_text]
    is_float32 = np.float32 in numbers and all(np.can_cast(dtype, np.float32) for dtype in numbers)
    float_type = data_types.FloatTensorType if is_float32 else data_types.DoubleTensorType
    types = {name: float_type([None, 1]) for name in fitted_names} if is_pandas(X) else {}
    for fed in inputs:
        tensor_type = data_types.StringTensorType if fed.is_text else float_type
        types[fed.name] = tensor_type([None, *fed.row_shape])
    return list(types.items())


def match_inputs(graph: GraphProto, names: list[str], X: Data) -> None:
    """Replace the inputs `names` of a finished graph by those of X, in X's order and types."""
    declared = dict(zip(names, graph.input, strict=True))
    inputs = _inputs(X)
    del graph.input[:]
    graph.input.extend(declared[fed.name] for fed in inputs)
    for variable, fed in zip(graph.input, inputs, strict=True):
        tensor = variable.type.tensor_type
        fed_type = helper.np_dtype_to_tensor_dtype(fed.dtype)
        if fed_type == tensor.elem_type:
            continue
        cast = f"{variable.name}/cast"
        _redirect(graph, {variable.name: cast})
        graph.node.insert(0, helper.make_node("Cast", [variable.name], [cast], to=tensor.elem_type))
        tensor.elem_type = fed_type


def name_inputs(exported: ModelProto, columns: Iterable[Any]) -> None:
    """Name each input after its column, and store the mapping in the graph's metadata.

    skl2onnx spells "a b" as "a_b", even if that is the name of another column. Here no input has
    the name of another column, or that of an output.
    """
    graph = exported.graph
    columns = [str(column) for column in columns]
    taken = {name for node in graph.node for name in node.output}
    taken |= {tensor.name for tensor in graph.initializer}
    input_of = {}
    for column in columns:
        spelling = _spelling(column)
        numbered = (f"{spelling}{number}" for number in count(1))
        input_of[column] = next(
            name
            for name in chain([spelling], numbered)
            if name not in taken and (name == column or name not in columns)
        )
        taken.add(input_of[column])
    renamed = {old.name: new for old, new in zip(graph.input, input_of.values(), strict=True)}
    _redirect(graph, renamed)
    for variable in graph.input:
        variable.name = renamed[variable.name]
    exported.metadata_props.add(key="input_of_column", value=json.dumps(input_of))


def _spelling(column: str) -> str:
    """The name as skl2onnx spells it: with "_" for spaces and signs, and before a first digit."""
    name = re.sub(r"[^\w+]", "_", column)
    return f"_{name}" if re.match("[0-9]", name) else name


def _redirect(graph: GraphProto, sources: Mapping[str, str]) -> None:
    """Make every node that reads a key of `sources` read its value instead."""
    for node in graph.node:
        node.input[:] = [sources.get(name, name) for name in node.input]


def is_pandas(X: Data) -> bool:
    return hasattr(X, "iloc") and X.ndim == 2


def _inputs(X: Data) -> list[_Input]:
    if X is None:
        raise ValueError("to_onnx needs a row of X, to see its type, or else initial_types.")
    if is_pandas(X):
        return [_Input(str(name), _fed_type(dtype), (1,)) for name, dtype in X.dtypes.items()]
    X = X if sparse.issparse(X) else np.asarray(X)
    return [_Input("X", _fed_type(X.dtype), X.shape[1:])]


def _fed_type(dtype: Any) -> np.dtype[Any]:
    """Numbers keep their type, but nullable ones become float64, for NaN. The rest is text."""
    dtype = dtype.categories.dtype if dtype.name == "category" else dtype
    if dtype.kind not in "biuf":
        return np.dtype(object)
    return dtype if isinstance(dtype, np.dtype) else np.dtype(np.float64)
