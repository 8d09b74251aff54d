"""Columns that are linearly dependent but for the rounding of their values.

The fit to such columns is exact for the numbers given, but it follows their rounding errors. Values
that were ever stored as float32 keep that rounding, so it is read from them, not from their type.
"""

import numpy as np
from scipy import sparse

from ...core.arrays import EPSILON, Floats, Indices, Mask
from ...core.design import Design
from ...core.design.blocks import Block, Scaling
from ...core.design.moments import Moments

_FLOAT32_EPS = float(np.finfo(np.float32).eps)
# A combination of columns is noise if one ulp in each of them explains this share of its length.
_NOISE = 0.5
# A column takes part in it if it has this share of the largest coefficient.
_LEAST_SHARE = 0.01
# Exact float32 values, such as 0.5, have their last eight bits clear; rounded ones rarely do.
_LAST_BITS = 0xFF
# A spread below this share of a column's size is what float64's arithmetic leaves in a constant.
_FLOAT64_SPREAD = 16 * EPSILON


def constant_up_to_rounding(design: Design, columns: Moments) -> Mask:
    """The columns with these moments that are constant, or as nearly so as 0.1 * 3 and 0.3 are."""
    spreads = np.sqrt(columns.variance)
    sizes = np.abs(columns.mean)
    in_float64 = spreads <= _FLOAT64_SPREAD * sizes
    in_float32 = _NOISE * spreads <= _FLOAT32_EPS * sizes
    if (in_float32 == in_float64).all():
        return in_float64
    return np.where(_was_float32(design), in_float32, in_float64)


def rounded_constants(design: Design, columns: Moments, is_free: Mask, coef: Floats) -> Indices:
    """The unpenalised columns whose row of `coef` fits only the rounding of a constant."""
    is_fitted = is_free & coef.any(axis=1)
    if not (design.scaling.intercept and is_fitted.any()):
        return np.empty(0, np.intp)
    return np.flatnonzero(is_fitted & constant_up_to_rounding(design, columns))


def dependent_up_to_rounding(design: Design, scaling: Scaling, T: Floats) -> Indices:
    """The columns of X that combine to rounding error, where T whitens them on `scaling`."""
    combinations = T[int(scaling.intercept) :]
    sizes = np.where(scaling.constant, 0, np.hypot(1, scaling.center / scaling.scale))

    def is_noise(precision: Floats | float) -> Mask:
        return np.linalg.norm((precision * sizes)[:, None] * combinations, axis=0) > _NOISE

    if not is_noise(_FLOAT32_EPS).any():
        return np.empty(0, np.intp)
    precisions = np.where(_was_float32(design), _FLOAT32_EPS, EPSILON)
    parts = np.abs(combinations[:, is_noise(precisions)])
    takes_part = (parts > _LEAST_SHARE * parts.max(axis=0)).any(axis=1)
    # A column that is noise on its own draws innocent ones into its combination.
    is_noise_alone = takes_part & (precisions * sizes > _NOISE)
    return np.flatnonzero(is_noise_alone if is_noise_alone.any() else takes_part)


def _was_float32(design: Design) -> Mask:
    """The columns whose values have been rounded to float32."""
    n_double, n_rounded = design.reduce(_count_roundings, design.weights)
    return (n_double == 0) & (n_rounded > 0)


def _count_roundings(block: Block, weights: Floats) -> tuple[Indices, Indices]:
    """In each column, the values that float32 cannot hold, and those that it seems to round."""
    entries = sparse.coo_array(block.raw[weights > 0].astype(np.float64))
    with np.errstate(over="ignore", invalid="ignore"):
        single = entries.data.astype(np.float32)
        # A whole number is taken as exact where float32 can hold every whole number.
        is_whole = (single == np.round(single)) & (np.abs(np.spacing(single)) <= 1)
    uses_last_bits = (single.view(np.uint32) & _LAST_BITS) > 0
    is_rounded = uses_last_bits & ~is_whole
    n_columns = entries.shape[1]
    return (
        np.bincount(entries.col[single != entries.data], minlength=n_columns),
        np.bincount(entries.col[is_rounded], minlength=n_columns),
    )
