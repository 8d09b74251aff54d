"""Writing ONNX nodes as expressions, in one floating-point type."""

from math import prod
from typing import Any

import numpy as np
from onnx.checker import MAXIMUM_PROTOBUF
from onnx.helper import np_dtype_to_tensor_dtype, tensor_dtype_to_np_dtype
from onnx.numpy_helper import from_array
from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType

# The oldest operator set in which every operator that we use, Relu included, takes float64.
OLDEST_OPSET = 14
FLOAT_TYPES: dict[type, Any] = {FloatTensorType: np.float32, DoubleTensorType: np.float64}


def float_type(inputs: list[Any]) -> Any:
    """The tensor type to compute in: float32 only if every input has that type."""
    is_float32 = all(isinstance(variable.type, FloatTensorType) for variable in inputs)
    return FloatTensorType if is_float32 else DoubleTensorType


class Graph:
    """The part of a graph that belongs to one estimator. A tensor is known by its name."""

    def __init__(self, scope: Any, container: Any, dtype: type[np.floating[Any]]) -> None:
        if container.target_opset < OLDEST_OPSET:
            raise ValueError(
                f"target_opset must be {OLDEST_OPSET} or later; got {container.target_opset}."
            )
        self._scope = scope
        self._container = container
        self.dtype = dtype

    def __call__(self, operator: str, *inputs: Any, into: str = "", **attributes: Any) -> str:
        """Add a node, and give its output. An input that is not a name is a real constant."""
        names = [x if isinstance(x, str) else self.constant(x, self.dtype) for x in inputs]
        output = into or self._scope.get_unique_variable_name(operator.lower())
        name = self._scope.get_unique_operator_name(operator)
        self._container.add_node(
            operator, names, [output], name=name, op_version=OLDEST_OPSET, **attributes
        )
        return output

    def constant(self, values: Any, dtype: Any = np.int64) -> str:
        """Add an initializer, and give its name. The default type suits indices."""
        self.check_size(np.size(values), dtype)
        name = self._scope.get_unique_variable_name("constant")
        tensor = from_array(np.asarray(values, dtype), name)
        # skl2onnx gives back the name of an equal tensor, if it has one.
        stored = self._container.add_initializer(name, None, None, tensor)
        return stored if isinstance(stored, str) else name

    def check_size(self, n_values: int, dtype: Any = None) -> None:
        """Refuse `n_values` more numbers if the graph would then pass protobuf's limit."""
        bytes_so_far = sum(
            prod(tensor.dims) * tensor_dtype_to_np_dtype(tensor.data_type).itemsize
            for tensor in self._container.initializers
        )
        n_bytes = bytes_so_far + n_values * np.dtype(dtype or self.dtype).itemsize
        if n_bytes > MAXIMUM_PROTOBUF:
            raise ValueError(
                f"The ONNX graph would take at least {n_bytes:,} bytes, and protobuf's limit is "
                "2 GB. Use a smaller model, such as a linear one, or save it with joblib or skops."
            )

    def cast(self, x: str, dtype: Any = None) -> str:
        """x in another type: by default the graph's own."""
        return self("Cast", x, to=np_dtype_to_tensor_dtype(np.dtype(dtype or self.dtype)))

    def affine(self, x: str, weights: Any, intercept: Any) -> str:
        """x @ weights + intercept."""
        return self("Add", self("MatMul", x, weights), intercept)

    def columns(self, x: str, indices: Any) -> str:
        """x[:, indices]."""
        return self("Gather", x, self.constant(indices), axis=1)

    def column_range(self, x: str, start: int, end: int) -> str:
        """x[:, start:end]."""
        starts = self.constant([start])
        ends = self.constant([end])
        axes = self.constant([1])
        return self("Slice", x, starts, ends, axes)

    def sum(self, x: str, axis: int, keepdims: bool = False) -> str:
        return self("ReduceSum", x, self.constant([axis]), keepdims=int(keepdims))

    def min(self, x: str, axis: int) -> str:
        """Not by ReduceMin, whose arguments depend on the operator set."""
        least = self("GatherElements", x, self("ArgMin", x, axis=axis), axis=axis)
        return self("Squeeze", least, self.constant([axis]))

    def hstack(self, *parts: str) -> str:
        """The parts as the columns of one matrix."""
        return self("Concat", *parts, axis=1)
