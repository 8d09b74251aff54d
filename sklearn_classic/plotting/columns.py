"""Converting the columns of X to plot coordinates, and coordinates back to rows like X's."""

from dataclasses import dataclass
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from matplotlib.dates import date2num
from numpy.typing import NDArray
from sklearn.utils.validation import check_array

from ..core.arrays import Data, Floats, dense
from ..core.validation.columns import as_frame, holds_dates


@dataclass(frozen=True)
class Columns:
    """`values` holds X as numbers, and a date as Matplotlib's count of days.

    `originals` is each column as NumPy holds it, and `frame` is X if that is a frame.
    """

    values: Floats
    labels: list[str]
    originals: list[NDArray[Any]]
    frame: nw.DataFrame[Any] | None

    @classmethod
    def from_data(cls, X: Data, count: int) -> Self:
        """Read X, which must have `count` columns."""
        frame = as_frame(X)
        table: Any = frame
        if frame is None:
            table = check_array(X, accept_sparse=True, dtype=None, input_name="X")
        if table.shape[1] != count:
            raise ValueError(
                f"This picture has room for {count} column(s), and X has {table.shape[1]}. "
                "Fit the model on the columns that you want to see."
            )
        if frame is None:
            originals = list(dense(table).T)
            labels = ["x"] if count == 1 else [f"x{index}" for index in range(count)]
        else:
            originals = [column.to_numpy() for column in frame.iter_columns()]
            labels = [
                f"{name} (UTC)" if _has_zone(dtype) else str(name)
                for name, dtype in frame.schema.items()
            ]
        coordinates = [date2num(_dates(c)) if holds_dates(c) else c for c in originals]
        values = check_array(np.column_stack(coordinates), dtype=float, input_name="X")
        return cls(values, labels, originals, frame)

    @property
    def dates(self) -> tuple[bool, ...]:
        """Which columns hold dates."""
        return tuple(map(holds_dates, self.originals))

    def rows_at(self, coordinates: Floats) -> Data:
        """Rows at these coordinates, with the container, column names and date types of X."""
        columns = [
            _nearest_dates(column, original) if holds_dates(original) else column
            for column, original in zip(coordinates.T, self.originals, strict=True)
        ]
        if self.frame is None:
            return np.column_stack(columns)
        backend = self.frame.implementation
        series = {
            name: _restore_dtype(nw.new_series(name, column, backend=backend), dtype)
            for column, (name, dtype) in zip(columns, self.frame.schema.items(), strict=True)
        }
        return nw.from_dict(series).to_native()


def _has_zone(dtype: Any) -> bool:
    return isinstance(dtype, nw.Datetime) and dtype.time_zone is not None


def _dates(column: NDArray[Any]) -> NDArray[np.datetime64]:
    dates = np.array(column.tolist(), dtype="datetime64") if column.dtype == object else column
    if dates.dtype.kind != "M":
        raise TypeError("X has durations, which have no axis. Turn them into numbers first.")
    return dates


def _nearest_dates(days: Floats, original: NDArray[Any]) -> NDArray[Any]:
    """Day counts as dates in the unit of `original`, which a Pipeline's step may rely on."""
    unit = _dates(original[:1]).dtype
    # Months and years have no fixed length, so a tick is at most a day.
    origin = np.zeros((), np.promote_types(unit, "datetime64[D]"))
    tick = np.ones((), origin.dtype.str.replace("M8", "m8"))  # The timedelta of the same unit.
    ticks_per_day = np.timedelta64(1, "D") / tick
    ticks = (days - date2num(origin)) * ticks_per_day
    dates = origin + ticks.round().astype(np.int64) * tick
    return dates.astype(unit).astype(original.dtype)


def _restore_dtype(series: nw.Series[Any], dtype: Any) -> nw.Series[Any]:
    if _has_zone(dtype):
        return series.dt.replace_time_zone("UTC").dt.convert_time_zone(dtype.time_zone)
    return series.cast(dtype) if dtype == nw.Date else series
