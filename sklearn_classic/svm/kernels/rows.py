"""Rows of the kernel matrix as a linear operator: stored, computed on demand, or cached."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from ...core.arrays import Floats, Indices, Matrix, row_slices
from ...core.threads import ThreadMap
from .functions import Evaluator
from .tiles import TILE_BYTES, TILE_COLUMNS, augment_block, augment_rows, slices

# Picking a value out of a matrix costs as much as summing this many in a row.
_GATHER_COST = 6


class KernelRows:
    """Some rows of K."""

    def times(self, columns: Indices, weights: Floats) -> Floats:
        """K[rows][:, columns] @ weights, for at least one column."""
        raise NotImplementedError


def submatrix(matrix: Matrix, rows: Indices, columns: Indices) -> Floats:
    """matrix[rows][:, columns] as a new float64 array in C order."""
    if sparse.issparse(matrix):
        block = matrix[rows][:, columns].toarray(order="C")
    elif matrix.flags.c_contiguous:
        block = matrix.take(
            (rows * matrix.shape[1])[..., None] + columns[..., None, :], mode="wrap"
        )
    else:
        block = matrix[np.ix_(rows, columns)]
    return np.ascontiguousarray(block, dtype=np.float64)


def _sum_of_rows(matrix: Floats, rows: Indices, weights: Floats) -> Floats:
    """weights @ matrix[rows] in the type of `matrix`, which is in C order, with no copy of them."""
    selector = (weights.astype(matrix.dtype), rows, [0, len(rows)])
    return (sparse.csr_array(selector, (1, len(matrix))) @ matrix)[0]


class StoredRows(KernelRows):
    """Rows of a kernel matrix that is held whole, in any type, with sums no coarser than `dtype`.

    Row i of X is row `positions[i]` of the matrix, or i if there are no `positions`.
    """

    def __init__(
        self,
        matrix: Matrix,
        rows: Indices,
        dtype: Any = np.float32,
        positions: Indices | None = None,
    ) -> None:
        self._matrix, self._positions = matrix, positions
        self._rows = rows if positions is None else positions[rows]
        is_plain = not sparse.issparse(matrix) and matrix.flags.c_contiguous
        is_most = _GATHER_COST * len(rows) > matrix.shape[1]
        self._sums_whole_rows = is_plain and is_most and matrix.dtype in (dtype, np.float64)

    def times(self, columns: Indices, weights: Floats) -> Floats:
        matrix, rows = self._matrix, self._rows
        columns = columns if self._positions is None else self._positions[columns]
        if self._sums_whole_rows:
            return _sum_of_rows(matrix, columns, weights)[rows].astype(np.float64, copy=False)
        parts = row_slices(len(columns), len(rows))
        return np.add.reduce([weights[p] @ submatrix(matrix, columns[p], rows) for p in parts])


class LinearRows(KernelRows):
    """Goes through w = Xᵀ·weights, and so forms no kernel value."""

    def __init__(self, evaluator: Evaluator, X: Matrix, rows: Indices) -> None:
        self._evaluator, self._X = evaluator, X
        self._augmented = augment_rows(evaluator, X, rows, np.float64)

    def times(self, columns: Indices, weights: Floats) -> Floats:
        w = weights @ augment_rows(self._evaluator, self._X, columns, np.float64)
        return self._augmented @ w


class ComputedRows(KernelRows):
    """Computes the kernel values afresh for each product."""

    def __init__(
        self, evaluator: Evaluator, X: Matrix, rows: Indices, dtype: Any, threads: ThreadMap
    ) -> None:
        self._evaluator, self._X, self._dtype, self._threads = evaluator, X, dtype, threads
        self._rows, self._positions = np.unique(rows, return_inverse=True)
        augmented = augment_rows(evaluator, X, self._rows, dtype)
        step = TILE_BYTES // (TILE_COLUMNS * augmented.dtype.itemsize)
        self._tiles = [(part, augmented[part]) for part in slices(len(self._rows), step)]

    def times(self, columns: Indices, weights: Floats) -> Floats:
        total = np.zeros(len(self._rows))
        for part in slices(len(columns), TILE_COLUMNS):
            total += self._times_block(columns[part], weights[part])
        return total[self._positions]

    def _augmented(self, columns: Indices) -> Matrix:
        return augment_block(self._evaluator, self._X, columns, self._dtype)

    def _times_block(self, columns: Indices, weights: Floats) -> Floats:
        block = self._augmented(columns)
        values, weights = self._evaluator.against(block), weights.astype(block.dtype)
        threads = self._threads if len(self._tiles) > 2 else map
        return np.concatenate(list(threads(lambda tile: values(tile[1]) @ weights, self._tiles)))


class CachedRows(ComputedRows):
    """Keeps the columns that it computed, and evicts the one least recently used."""

    def __init__(
        self,
        evaluator: Evaluator,
        X: Matrix,
        rows: Indices,
        dtype: Any,
        threads: ThreadMap,
        n_slots: int,
    ) -> None:
        super().__init__(evaluator, X, rows, dtype, threads)
        n_slots = min(n_slots, len(rows))
        # The system gives this memory only as the slots are written.
        self._cache = np.empty((n_slots, len(self._rows)), dtype)
        self._slot_of = np.full(X.shape[0], -1)
        self._column_in = np.full(n_slots, -1)
        self._last_use = np.zeros(n_slots, dtype=int)

    def _times_block(self, columns: Indices, weights: Floats) -> Floats:
        now, slots = self._last_use.max() + 1, self._slot_of[columns]
        self._last_use[slots[slots >= 0]] = now
        if len(missing := np.unique(columns[slots < 0])):
            self._fill(missing, self._claim(missing, now))
        return _sum_of_rows(self._cache, self._slot_of[columns], weights)

    def _claim(self, columns: Indices, now: int) -> Indices:
        slots = np.argsort(self._last_use, kind="stable")[: len(columns)]
        evicted = self._column_in[slots][self._column_in[slots] >= 0]
        self._slot_of[evicted] = -1
        self._slot_of[columns], self._column_in[slots], self._last_use[slots] = slots, columns, now
        return slots

    def _fill(self, columns: Indices, slots: Indices) -> None:
        values: Callable[[Matrix], Floats] = self._evaluator.against(self._augmented(columns))

        def store(tile: tuple[slice, Matrix]) -> None:
            self._cache[slots, tile[0]] = values(tile[1]).T

        list(self._threads(store, self._tiles))
