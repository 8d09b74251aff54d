"""The parameter `gamma`: its checks, and the values that None, "scale" and "auto" stand for."""

import operator
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from ..core.arrays import Floats, Matrix
from ..core.design.moments import Moments, column_moments
from ..core.design.ranges import Ranges
from ..core.design.storage import stored_rows
from ..core.units import column_units
from ..core.validation.parameters import NON_NEGATIVE, NONE, POSITIVE, Rule, one_of, sequence_of

# Whatever the caller may give for gamma.
Gamma: TypeAlias = float | str | Sequence[float] | Floats | None

_FOR_EACH_COLUMN = Rule(
    "a finite number >= 0 for each column, not all of them 0",
    lambda value: sequence_of(NON_NEGATIVE).accepts(value) and np.ndim(value) == 1 and any(value),
)
GAMMA = POSITIVE | one_of("scale", "auto") | NONE | _FOR_EACH_COLUMN


def plain_gamma(gamma: Gamma) -> float | str | Floats | None:
    """A checked gamma as None, a string, a float, or a new array of floats."""
    if gamma is None:
        return None
    if isinstance(gamma, str):
        return str(gamma)
    values = np.array(gamma, dtype=np.float64)
    return values if values.ndim else float(values)


def gamma_value(given: Gamma, kernel: str, X: Matrix, weights: Floats) -> float | Floats:
    """The number, or the number for each column, that `given` means under "rbf" or "poly"."""
    gamma = plain_gamma(given)
    if isinstance(gamma, np.ndarray):
        _check_columns(gamma, kernel, X.shape[1])
        return gamma
    if isinstance(gamma, float):
        return gamma
    if gamma == "auto":
        return float(1 / X.shape[1])
    if gamma is None and kernel == "rbf":
        return _default_gamma(X, weights)
    return _scale_gamma(stored_rows(X).fold(column_moments, [weights], operator.add))


def _check_columns(gamma: Floats, kernel: str, n_columns: int) -> None:
    if kernel != "rbf":
        raise ValueError(
            f"A gamma for each column needs kernel='rbf'. Under kernel={kernel!r}, give one number."
        )
    if len(gamma) != n_columns:
        raise ValueError(
            f"gamma has {len(gamma)} values, and X has {n_columns} columns. Give one number, or "
            "one for each column."
        )


def _default_gamma(X: Matrix, weights: Floats) -> float | Floats:
    """The value of "scale": on X if its columns share a scale, or else on divided, centred ones."""
    units = column_units(X, weights)
    if units.shared:
        return _scale_gamma(units.columns)
    variances = units.columns.variance / units.divisors**2
    gamma = 1 / variances.sum() / units.divisors**2
    # A constant column has no spread against which a new value in it could be measured.
    return np.where(variances > 0, gamma, 0.0)


def _scale_gamma(columns: Moments | Ranges) -> float:
    """1 / (columns × the variance of all entries of X), which `gamma="scale"` stands for."""
    with np.errstate(over="ignore", invalid="ignore"):
        variance = columns.variance.mean() + columns.mean.var()
    if not np.isfinite(variance):
        raise ValueError("X has values too large or too small to square in float64. Rescale it.")
    return float(1 / (len(columns.mean) * variance)) if variance > 0 else 1.0
