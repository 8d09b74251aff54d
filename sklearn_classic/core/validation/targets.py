"""Checking the numbers that come with each row: its targets and its weight."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_array, column_or_1d

from ..arrays import Data, Floats, is_lazy
from ..design.moments import Moments, column_moments
from ..shuffles import refuse_shuffled
from ..threads import WARNING_FILTERS_LOCK
from .columns import DATE_CURE, holds_dates


class ZeroWeightsError(ValueError):
    """No row has any weight. That is an error in a first fit, and no change to a later one."""


def check_weights(sample_weight: Data, n_rows: int) -> Floats:
    """One finite weight >= 0 for each row, in a new array; ones for None."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = check_row_values(sample_weight, n_rows, "sample_weight")
    if (weights < 0).any():
        raise ValueError(f"sample_weight is negative in row {np.argmax(weights < 0)}.")
    if not weights.any():
        raise ZeroWeightsError("sample_weight is zero in every row: at least one must be non-zero.")
    return weights


def check_row_values(values: Data, n_rows: int, name: str) -> Floats:
    """One finite number for each row, in a new array. A single number serves every row."""
    numbers = as_floats(values, name).copy()
    if numbers.ndim == 0:
        numbers = np.full(n_rows, numbers)
    if numbers.shape != (n_rows,):
        raise ValueError(
            f"{name} needs one number for each of the {n_rows} rows of X; "
            f"its shape is {numbers.shape}."
        )
    return numbers


def check_targets(y: Data, n_rows: int, *, multi_output: bool) -> Floats:
    """Finite float64 targets: a vector or, with `multi_output`, a matrix if y was one."""
    targets = as_floats(required(y), "y")
    if not multi_output and targets.ndim != 1:
        targets = column_or_1d(targets, warn=True)
    if targets.ndim not in (1, 2) or targets.shape[1:] == (0,):
        raise ValueError(f"y must be a vector or a matrix; its shape is {targets.shape}.")
    check_length(targets, n_rows)
    return targets


def target_moments(targets: Floats, weights: Floats) -> Moments:
    """The moments of the targets, whose squares must fit in float64."""
    moments = column_moments(targets, weights)
    if not np.isfinite(moments.variance).all():
        raise ValueError(
            "The spread of y is outside the range 1e-140 to 1e140 that float64 can square. "
            "Rescale it."
        )
    return moments


def required(y: Data) -> Data:
    """y, which must have been given."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    return y


def check_length(y: NDArray[Any], n_rows: int) -> None:
    """Refuse a y that does not have a row for each row of X."""
    if len(y) != n_rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {n_rows} and {len(y)} rows."
        )


def in_memory(values: Data, name: str) -> Data:
    """Values that are neither lazy nor masked. A cast would expose the masked values."""
    if is_lazy(values):
        refuse_shuffled(values, name)
        values = values.compute()
    if np.ma.is_masked(values):
        row = np.nonzero(np.atleast_1d(values.mask))[0][0]
        raise ValueError(f"{name} is masked in row {row}, so it is missing (NaN). Drop those rows.")
    return values


def as_floats(values: Data, name: str) -> Floats:
    """Finite numbers in float64, of any shape."""
    values = in_memory(values, name)
    array = np.asarray(values)
    if array.dtype.kind in "biuf" and np.isfinite(array).all():
        return array.astype(np.float64, copy=False)
    if holds_dates(array):
        if any(value is None or value != value for value in array.flat):
            raise ValueError(f"{name} contains NaT (a missing value, as NaN is). Drop those rows.")
        raise TypeError(f"{name} has datetime or timedelta values. {DATE_CURE}")
    try:
        with WARNING_FILTERS_LOCK:
            return check_array(
                values, dtype=np.float64, ensure_2d=False, ensure_min_samples=0, input_name=name
            )
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name} must hold finite numbers. {error}") from None
