"""The RBF kernel matrices of one fold, for every gamma, from distances that are computed once."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ...core.arrays import EPSILON, Floats, Matrix
from ...core.threads import block_threads
from ..dual.problem import Problems
from ..dual.solutions import Solutions
from ..dual.training_set import TrainingSet
from ..kernels.choice import center_of, rbf_around
from ..kernels.functions import RBF, AgainstBlock, Kernel, exponential
from ..kernels.gram import MOST_IN_FLOAT64
from ..kernels.tiles import FEWEST_THREADED, TILE_BYTES, TILE_COLUMNS, augment_rows, slices

# Two multiples of one array are in proportion to within a few roundings.
_RATIO_ROUNDING = 8 * EPSILON
# A strip has at least this many rows, or BLAS would be slow.
_FEWEST_STRIP_ROWS = TILE_COLUMNS // 4
# Held-out scores may come from a float32 kernel while its rounding is within this multiple of tol,
# beside the targets' spread. A fit's own error in them is of the order of √tol.
_ROUNDING_IN_TOLS = 10


class KernelMatrices(NamedTuple):
    """The kernel of the training rows against themselves, and against the held-out rows."""

    train: Floats
    test: Floats


class _Exponents(NamedTuple):
    """The `matrices` of −Σ gammaⱼ·(xⱼ − zⱼ)² at one `gamma`. They serve for its multiples."""

    gamma: float | Floats
    matrices: KernelMatrices


class FoldKernels:
    """Makes the `KernelMatrices` of any gamma. If there is room, it keeps the exponents."""

    def __init__(self, X: Matrix, X_test: Matrix, n_gammas: int, room_bytes: int) -> None:
        self._X = X
        self._X_test = X_test
        n_rows = X.shape[0]
        self._dtype: Any = np.float64 if n_rows <= MOST_IN_FLOAT64 else np.float32
        n_bytes = n_rows * (n_rows + X_test.shape[0]) * np.dtype(self._dtype).itemsize
        self._has_room = n_bytes <= room_bytes
        self._keeps_exponents = n_gammas > 1 and 2 * n_bytes <= room_bytes
        self._kept: _Exponents | None = None
        self._last: KernelMatrices | None = None

    def at(self, kernel: Kernel, *, overwrite: bool) -> KernelMatrices | None:
        """The matrices, or None if they would be too large or too inexact.

        With `overwrite` they take the place of the last ones, as new memory is slow to touch.
        """
        if not self._has_room:
            return None
        rbf = rbf_around(self._center, kernel, self._X, np.arange(self._X.shape[0]))
        is_accurate = rbf.allows_float32 if self._dtype == np.float32 else rbf.allows_float64
        if not is_accurate:
            return None

        # 1. Find the memory.
        if self._last is None or not overwrite:
            self._last = self._empty()
        out = self._last

        # 2. Find the exponents, but for a factor.
        exponents, factor = self._exponents_and_factor(rbf, out)

        # 3. Take their exponential.
        _by_strips(partial(_exponentiate, exponents.train, factor), out.train)
        _by_strips(partial(_exponentiate, exponents.test, factor), out.test)
        return out

    @cached_property
    def _center(self) -> Floats:
        return center_of(self._X, np.arange(self._X.shape[0]))

    def _empty(self) -> KernelMatrices:
        n_rows = self._X.shape[0]
        return KernelMatrices(
            train=np.empty((n_rows, n_rows), self._dtype),
            test=np.empty((n_rows, self._X_test.shape[0]), self._dtype),
        )

    def _exponents_and_factor(self, rbf: RBF, out: KernelMatrices) -> tuple[KernelMatrices, float]:
        """The kept exponents if those of `rbf` are a multiple of them; else its own, in `out`."""
        if self._keeps_exponents:
            if self._kept is None:
                self._kept = _Exponents(rbf.kernel.gamma, self._exponents(rbf, self._empty()))
            if factor := _common_ratio(rbf.kernel.gamma, self._kept.gamma):
                return self._kept.matrices, factor
        return self._exponents(rbf, out), 1.0

    def _exponents(self, rbf: RBF, out: KernelMatrices) -> KernelMatrices:
        with np.errstate(over="ignore"):  # A held-out row may be past the range of float32.
            train = augment_rows(rbf, self._X, np.arange(self._X.shape[0]), self._dtype)
            test = augment_rows(rbf, self._X_test, np.arange(self._X_test.shape[0]), self._dtype)
        _by_strips(partial(_multiply, rbf.exponents_against(train), train), out.train)
        _by_strips(partial(_multiply, rbf.exponents_against(test), train), out.test)
        return out


def values_from_kernel(
    K: Floats, training: TrainingSet, problems: Problems, solutions: Solutions
) -> Floats | None:
    """A column of f for each problem, from one of `KernelMatrices`; None if large or inexact."""
    n_training, n_held_out = K.shape
    if 8 * len(problems) * n_held_out > training.cache_bytes:
        return None
    typical_norm = np.linalg.norm(solutions.beta) / np.sqrt(len(problems))
    rounding = np.finfo(K.dtype).eps * typical_norm
    target_spread = problems.linear[: problems.sizes[0]].std()
    if rounding > _ROUNDING_IN_TOLS * training.tol * target_spread:
        return None

    used = np.flatnonzero(solutions.beta)
    starts = np.append(used.searchsorted(problems.starts), len(used))
    multipliers = sparse.csr_array(
        (solutions.beta[used].astype(K.dtype), problems.rows[used], starts),
        shape=(len(problems), n_training),
    )
    values = (multipliers @ K).T + solutions.intercept
    return values if np.isfinite(values).all() else None


def _common_ratio(gamma: float | Floats, other: float | Floats) -> float | None:
    """gamma / other, or None if that differs from column to column."""
    ratio = float(np.max(gamma) / np.max(other))
    return ratio if np.allclose(gamma, ratio * other, rtol=_RATIO_ROUNDING, atol=0) else None


def _multiply(against: AgainstBlock, rows: Matrix, strip: slice, out: Floats) -> None:
    out[...] = against(rows[strip])


def _exponentiate(exponents: Floats, factor: float, strip: slice, out: Floats) -> None:
    exponential(np.multiply(exponents[strip], factor, out=out))


def _by_strips(fill: Callable[[slice, Floats], None], matrix: Floats) -> None:
    """`fill(strip, matrix[strip])` on strips of rows that stay in the processor's cache."""

    def fill_quietly(strip: slice) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            fill(strip, matrix[strip])

    if not matrix.size:  # Leave-one-out has no held-out rows.
        return
    strips = slices(len(matrix), max(_FEWEST_STRIP_ROWS, 2 * TILE_BYTES // matrix[0].nbytes))
    with block_threads() as threads:
        mapper = threads if len(strips) >= FEWEST_THREADED else map
        list(mapper(fill_quietly, strips))
