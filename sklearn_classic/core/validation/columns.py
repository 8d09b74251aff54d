"""Checks for dates, text and categories in X, which a cast to numbers would hide."""

import datetime
from collections.abc import Iterator, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from ..arrays import Data
from ..reporting import warn

_TEMPORAL = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)
FRAME_CURE = (
    "skrub.tabular_pipeline(model) prepares a whole frame: see docs/frames.md in the manual."
)
DATE_CURE = "Turn them into numbers in a unit of your choice, such as days or Unix seconds."


def column_label(names: Sequence[str] | None, index: int) -> str:
    """How a message refers to a column: by its name where it has one."""
    return f"column {index}" if names is None else f"column {str(names[index])!r}"


def as_frame(X: Data) -> nw.DataFrame[Any] | None:
    """X as a frame of any library, or None if it is not one."""
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(
            f"X is a {type(X).__name__}, whose rows are not in memory. Pass X.collect()."
        )
    if not isinstance(frame, nw.DataFrame):
        return None
    if not frame.columns:
        raise ValueError("X is a frame with no columns, and at least one is needed.")
    return frame


def holds_dates(values: np.ndarray) -> bool:
    """Whether there are dates or durations, which NumPy would cast to an arbitrary unit."""
    if values.dtype == object:
        return any(issubclass(kind, _TEMPORAL) for kind in set(map(type, values.flat)))
    return values.dtype.kind in "mM"


def refuse_dates(X: Data, frame: nw.DataFrame[Any] | None) -> None:
    """Raise for the first column that holds dates or durations, if there is one."""
    for label, values in _other_than_numbers(X, frame):
        if holds_dates(values):
            raise TypeError(f"X has datetime or timedelta values in {label}. {DATE_CURE}")


def refuse_text(X: Data, frame: nw.DataFrame[Any] | None) -> None:
    """Raise for the first column that cannot be cast to numbers, if there is one."""
    for label, values in _other_than_numbers(X, frame):
        if values.dtype.kind == "c" or any(np.iscomplexobj(value) for value in values[:1]):
            continue
        try:
            values.astype(float)
        except (TypeError, ValueError) as error:
            raise type(error)(
                f"X has a value that is not a number in {label} ({error}). Encode text with "
                "sklearn.preprocessing.OneHotEncoder, and fill in or drop missing values. "
                f"{FRAME_CURE}"
            ) from None


def warn_of_categories(frame: nw.DataFrame[Any]) -> None:
    """Warn of numbered categories. Two of them are an indicator already, and need no encoding."""
    names = [
        repr(str(name))
        for name, dtype in frame.schema.items()
        if dtype in (nw.Categorical, nw.Enum) and frame.get_column(name).n_unique() > 2
    ]
    if names:
        warn(
            f"X has categories in column {', '.join(names)}, and their labels are used as "
            "quantities. Encode them with sklearn.preprocessing.OneHotEncoder or, if they are "
            "quantities, cast them to a numeric type."
        )


def _other_than_numbers(X: Data, frame: nw.DataFrame[Any] | None) -> Iterator[tuple[str, Any]]:
    """The label and the values of each column whose dtype is not numeric."""
    if frame is not None:
        for index, (name, dtype) in enumerate(frame.schema.items()):
            if not (dtype.is_numeric() or dtype == nw.Boolean):
                yield column_label(frame.columns, index), frame.get_column(name).to_numpy()
    elif not sparse.issparse(X):
        table = np.asarray(X)
        if table.ndim == 2 and table.dtype.kind not in "biuf":
            for index, column in enumerate(table.T):
                yield column_label(None, index), column
