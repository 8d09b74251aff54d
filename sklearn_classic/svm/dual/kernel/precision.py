"""Kernel columns in float32 while that is enough to select by, with gaps confirmed in float64."""

from typing import Any

import numpy as np

from ....core.arrays import Floats, Mask
from ...kernels.stack import KernelStack
from ..certificate import Certificate, certify, dot, kernel_point
from ..stack import Stack
from ..tolerances import ROUGH_GAP
from .conditions import Conditions

# The error that float32 columns leave in a gap, for each unit that the typical variable has moved.
_FLOAT32_GAP = 3e-6
# float32 resolves a tolerance that is this many times its error.
_RESOLVED = 3
# Scores this near the margin are computed again, and so are those within so many of their errors.
_FIRST_BAND = 1e-2
_BAND_PER_ERROR = 16


class Precision:
    """The `dtype` of a stack's kernel columns, which becomes float64 if float32 proves too rough.

    Unless it `always_confirms`, a gap that float32 resolves is taken as it is.
    """

    def __init__(
        self, stack: Stack, kernels: KernelStack, in_float32: bool, always_confirms: bool
    ) -> None:
        self.dtype: Any = np.float32 if in_float32 else np.float64
        self._stack = stack
        self._kernels = kernels
        self._always_confirms = always_confirms
        # The β at which the values were last exact.
        self._confirmed = np.zeros_like(stack.linear)

    def confirm(self, found: Certificate, tol: float) -> Certificate:
        """`found`, from values in float64 wherever its gap may be within `tol`."""
        if self.dtype == np.float64:
            return found
        beta = found.point.beta
        moves = np.abs(beta - self._confirmed)
        gap_errors = _FLOAT32_GAP * dot(moves, moves) / moves.sum(axis=1)
        is_due = found.gap <= np.maximum(tol, gap_errors)
        if not self._always_confirms:
            is_due &= gap_errors >= tol / _RESOLVED

        if (gap_errors[is_due] > ROUGH_GAP).any():
            self.dtype = np.float64
            return certify(self._stack, kernel_point(beta, self._kernels.times(beta, np.float64)))
        self._confirmed = np.where(is_due[:, None], beta, self._confirmed)
        return self._recomputed(found, is_due)

    def _recomputed(self, found: Certificate, is_due: Mask) -> Certificate:
        """Compute afresh each value that the gap can depend on.

        A variable at 0 whose row is well outside the margin adds exactly nothing to either side.
        "Well outside" is a band that widens with the errors that are found.
        """
        beta = found.point.beta
        is_unconfirmed = is_due[:, None] & self._stack.is_real
        band = _FIRST_BAND
        while is_unconfirmed.any():
            wanted = is_unconfirmed & self._may_count(found, band)
            if not wanted.any():
                break
            old_values: Floats = found.point.values
            values = self._kernels.exact_values(beta, wanted, old_values)
            band = max(band, _BAND_PER_ERROR * np.abs(values - old_values).max())
            found = certify(self._stack, kernel_point(beta, values))
            is_unconfirmed &= ~wanted
        return found

    def _may_count(self, found: Certificate, band: float) -> Mask:
        """The variables that add to the gap, or would if their scores were off by `band`."""
        return (found.point.beta != 0) | (Conditions.at(self._stack, found).violations >= -band)
