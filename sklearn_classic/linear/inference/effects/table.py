"""The caller's X, whatever holds it: read a column, take rows, or replace a column."""

from collections.abc import Iterable
from numbers import Real
from typing import Any, Protocol

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from ....core.arrays import Data, Indices, dense
from ....core.validation.columns import as_frame


class Table(Protocol):
    """Rows in memory. `names` are a frame's labels for its columns, and None for an array."""

    names: list[Any] | None
    n_rows: int
    n_columns: int

    def native(self) -> Data:
        """The rows in the container that the model takes."""

    def take(self, rows: Indices) -> "Table": ...

    def column(self, index: int) -> np.ndarray:
        """A column's values: numbers in their own dtype, and anything else as objects."""

    def declared_levels(self, index: int) -> list[Any]:
        """The categories that a column's dtype lists, in their order. Most dtypes list none."""

    def with_column(self, index: int, values: np.ndarray) -> "Table": ...


def table_of(X: Data) -> Table:
    frame = as_frame(X)
    if frame is not None:
        return _Frame(frame)
    array = dense(X)
    if array.dtype.kind in "US":
        # NumPy turns a list of both text and numbers into text.
        array = np.asarray(X, dtype=object)
    return _Array(array, sparse.issparse(X))


class _Array:
    names: list[Any] | None = None

    def __init__(self, array: np.ndarray, is_sparse: bool) -> None:
        self._shape = array.shape
        # A step for text takes a single column as a vector.
        self._array = array.reshape(len(array), -1)
        self._is_sparse = is_sparse
        self.n_rows, self.n_columns = self._array.shape

    def native(self) -> Data:
        array = self._array.reshape(self._shape)
        return sparse.csr_array(array) if self._is_sparse else array.copy()

    def take(self, rows: Indices) -> Table:
        return _Array(self._array.reshape(self._shape)[rows], self._is_sparse)

    def column(self, index: int) -> np.ndarray:
        return self._array[:, index]

    def declared_levels(self, index: int) -> list[Any]:
        return []

    def with_column(self, index: int, values: np.ndarray) -> Table:
        array = self._array.astype(np.result_type(self._array, values))
        array[:, index] = values
        return _Array(array.reshape(self._shape), self._is_sparse)


class _Frame:
    def __init__(self, frame: nw.DataFrame[Any]) -> None:
        self._frame = frame
        self._is_pandas = frame.implementation.is_pandas_like()
        self._labels = frame.columns
        self.names: list[Any] | None = self._labels
        self.n_rows, self.n_columns = frame.shape

    def native(self) -> Data:
        # A step may write to its input.
        return self._frame.clone().to_native()

    def take(self, rows: Indices) -> Table:
        return _Frame(self._frame[rows])

    def column(self, index: int) -> np.ndarray:
        series = self._series(index)
        if series.dtype.is_numeric():
            return series.to_numpy()
        if series.dtype == nw.Boolean and series.null_count() == 0:
            return series.to_numpy().astype(bool)
        return array_of(series.to_list())

    def declared_levels(self, index: int) -> list[Any]:
        series = self._series(index)
        # Polars shares the categories of `Categorical` between columns, so they say nothing.
        if series.dtype == nw.Enum or (series.dtype == nw.Categorical and self._is_pandas):
            return series.cat.get_categories().to_list()
        return []

    def with_column(self, index: int, values: np.ndarray) -> Table:
        old = self._series(index)
        if self._is_pandas:
            return self._with_pandas_column(index, values)
        if values.dtype != object:
            new = nw.new_series(old.name, values, backend=old.implementation)
        else:
            items = [None if is_blank(value) else value for value in values]
            dtype = old.dtype if old.dtype != nw.Enum or self._declares(index, values) else None
            new = nw.new_series(old.name, items, dtype, backend=old.implementation)
        return _Frame(self._frame.with_columns(new))

    def _with_pandas_column(self, index: int, values: np.ndarray) -> Table:
        frame = self._frame.to_native().copy(deep=False)
        keeps_dtype = self._series(index).dtype.is_temporal() or self._declares(index, values)
        dtype = frame.dtypes.iloc[index] if keeps_dtype else values.dtype
        pandas = nw.get_native_namespace(self._frame)
        frame[self._labels[index]] = pandas.Series(values, index=frame.index, dtype=dtype)
        return _Frame(nw.from_native(frame, eager_only=True))

    def _declares(self, index: int, values: np.ndarray) -> bool:
        """Whether the column is categorical, and can hold these values."""
        levels = set(self.declared_levels(index))
        return bool(levels) and all(is_blank(value) or value in levels for value in set(values))

    def _series(self, index: int) -> nw.Series[Any]:
        return self._frame.get_column(self._labels[index])


def array_of(values: list[Any]) -> np.ndarray:
    """Numbers or booleans in a dtype of their own, and anything else as objects."""
    kinds = set(map(type, values))
    if all(issubclass(kind, int | float | np.number | np.bool_) for kind in kinds):
        return np.array(values)
    return np.fromiter(values, dtype=object, count=len(values))


def is_blank(value: Any) -> bool:
    """Whether a value is None, NaN, NaT or pandas' NA, which is neither equal nor unequal."""
    equals_itself = value == value
    return value is None or not (equals_itself is True or equals_itself is np.True_)


def holds_numbers(values: np.ndarray) -> bool:
    if values.dtype != object:
        return values.dtype.kind in "biuf"
    return all(isinstance(value, Real | np.bool_) or is_blank(value) for value in values)


def label_of(value: Any) -> str:
    """A value as the name of an effect shows it."""
    return "missing" if is_blank(value) else str(value)


def distinct(values: Iterable[Any], declared: list[Any]) -> list[Any]:
    """The distinct values: in the `declared` order, else numbers, then text; a blank comes last."""
    positions = {label_of(level): position for position, level in enumerate(declared)}

    def order(value: Any) -> tuple[bool, int, float, str]:
        number = float(value) if isinstance(value, Real) and not is_blank(value) else np.inf
        label = label_of(value)
        return is_blank(value), positions.get(label, len(positions)), number, label

    return sorted({label_of(value): value for value in values}.values(), key=order)
