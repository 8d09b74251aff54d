"""The RBF kernel matrices of one fold, for every gamma, from distances that are computed once."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import EPSILON, Floats, Matrix
from ...core.threads import block_threads
from ..kernels.choice import evaluator_for
from ..kernels.functions import RBF, Kernel, exponential
from ..kernels.gram import MOST_IN_FLOAT64
from ..kernels.tiles import TILE_BYTES, TILE_COLUMNS, augment_rows, slices

# Two multiples of one array are in proportion to within a few roundings.
_RATIO_ROUNDING = 8 * EPSILON


class KernelMatrices(NamedTuple):
    """The kernel of the training rows against themselves, and against the held-out rows."""

    train: Floats
    test: Floats


class FoldKernels:
    """Makes the `KernelMatrices` of any gamma. It keeps the distances if there is room for them."""

    def __init__(self, X: Matrix, X_test: Matrix, n_gammas: int, room_bytes: int) -> None:
        self._rows = X, X_test
        n_rows, n_held_out = X.shape[0], X_test.shape[0]
        self._dtype: Any = np.float64 if n_rows <= MOST_IN_FLOAT64 else np.float32
        n_bytes = n_rows * (n_rows + n_held_out) * np.dtype(self._dtype).itemsize
        self._fits = n_bytes <= room_bytes
        self._keeps_distances = n_gammas > 1 and 2 * n_bytes <= room_bytes
        # The first gamma, with its exponents −Σ gammaⱼ·(xⱼ − zⱼ)². They serve for its multiples.
        self._first: tuple[float | Floats, KernelMatrices] | None = None
        self._last: KernelMatrices | None = None

    def at(self, kernel: Kernel, *, overwrite: bool) -> KernelMatrices | None:
        """The matrices, or None if they would be too large or too inexact.

        With `overwrite` they take the place of the last ones, as new memory is slow to touch.
        """
        if not self._fits:
            return None
        X = self._rows[0]
        evaluator = evaluator_for(kernel, X, np.arange(X.shape[0]))
        if not isinstance(evaluator, RBF):
            return None
        if self._dtype == np.float32 and not evaluator.allows_float32:
            return None
        self._last = out = self._last if overwrite and self._last else self._empty()
        if self._first is None and self._keeps_distances:
            self._first = kernel.gamma, self._exponents(evaluator, self._empty())
        if self._first and (factor := _common_ratio(kernel.gamma, self._first[0])):
            exponents = self._first[1]
        else:
            factor = 1.0
            exponents = self._exponents(evaluator, out)
        for source, target in zip(exponents, out, strict=True):
            _by_strips(partial(_exponentiate, source, factor), target)
        return out

    def _empty(self) -> KernelMatrices:
        shapes = ((self._rows[0].shape[0], X.shape[0]) for X in self._rows)
        return KernelMatrices(*(np.empty(shape, self._dtype) for shape in shapes))

    def _exponents(self, evaluator: RBF, out: KernelMatrices) -> KernelMatrices:
        with np.errstate(over="ignore"):  # A held-out row may be past the range of float32.
            augmented = [
                augment_rows(evaluator, X, np.arange(X.shape[0]), self._dtype) for X in self._rows
            ]
        for others, target in zip(augmented, out, strict=True):
            against = evaluator.exponents_against(others)
            _by_strips(partial(_multiply, against, augmented[0]), target)
        return out


def _common_ratio(gamma: float | Floats, other: float | Floats) -> float | None:
    """gamma / other, or None if that differs from column to column."""
    ratio = float(np.max(gamma) / np.max(other))
    return ratio if np.allclose(gamma, ratio * other, rtol=_RATIO_ROUNDING, atol=0) else None


def _multiply(against: Callable[[Matrix], Floats], rows: Matrix, strip: slice, out: Floats) -> None:
    out[...] = against(rows[strip])


def _exponentiate(exponents: Floats, factor: float, strip: slice, out: Floats) -> None:
    exponential(np.multiply(exponents[strip], factor, out=out))


def _by_strips(fill: Callable[[slice, Floats], None], matrix: Floats) -> None:
    def fill_quietly(strip: slice) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            fill(strip, matrix[strip])

    # A strip stays in the processor's cache until its exponential, if BLAS gets enough rows.
    strips = slices(len(matrix), max(TILE_COLUMNS // 4, 2 * TILE_BYTES // matrix[0].nbytes))
    with block_threads() as threads:
        list((threads if len(strips) > 2 else map)(fill_quietly, strips))
