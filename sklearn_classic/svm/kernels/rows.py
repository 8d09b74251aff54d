"""Rows of the kernel matrix as a linear operator: stored, computed on demand, or cached."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ...core.arrays import Floats, Indices, Matrix, row_slices
from ...core.threads import ThreadMap
from .functions import Evaluator
from .tiles import FEWEST_THREADED, TILE_BYTES, TILE_COLUMNS, augment_block, augment_rows, slices

# Picking a value out of a matrix costs as much as summing this many in a row.
_GATHER_COST = 6
# In the tables of the cache: a column that has no slot, or a slot that holds no column.
_NONE = -1


class KernelRows:
    """Some rows of K."""

    def times(self, columns: Indices, weights: Floats) -> Floats:
        """K[rows][:, columns] @ weights, for at least one column."""
        raise NotImplementedError


def submatrix(matrix: Matrix, rows: Indices, columns: Indices) -> Floats:
    """matrix[rows][:, columns] as a new float64 array in C order.

    For a dense matrix in C order, `rows` and `columns` may be stacks of lists, for as many blocks.
    """
    if sparse.issparse(matrix):
        block = matrix[rows][:, columns].toarray(order="C")
    elif matrix.flags.c_contiguous:
        entries = (rows * matrix.shape[1])[..., None] + columns[..., None, :]
        block = matrix.take(entries, mode="wrap")  # The default mode checks each index.
    else:
        block = matrix[np.ix_(rows, columns)]
    return np.ascontiguousarray(block, dtype=np.float64)


def _sum_of_rows(matrix: Floats, rows: Indices, weights: Floats) -> Floats:
    """weights @ matrix[rows] in the type of `matrix`, which is in C order, with no copy of them."""
    row_starts = [0, len(rows)]
    selector = sparse.csr_array(
        (weights.astype(matrix.dtype), rows, row_starts), shape=(1, len(matrix))
    )
    return (selector @ matrix)[0]


def suits_whole_rows(matrix: Matrix, n_wanted: int, dtype: Any) -> bool:
    """Whether to sum whole rows of `matrix` in its own type, where some columns are wanted."""
    is_contiguous = not sparse.issparse(matrix) and matrix.flags.c_contiguous
    is_gathering_slower = _GATHER_COST * n_wanted > matrix.shape[1]
    is_precise_enough = matrix.dtype in (dtype, np.float64)
    return is_contiguous and is_gathering_slower and is_precise_enough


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
        self._matrix = matrix
        self._positions = positions
        self._rows = rows if positions is None else positions[rows]
        self._sums_whole_rows = suits_whole_rows(matrix, len(rows), dtype)

    def times(self, columns: Indices, weights: Floats) -> Floats:
        # K is symmetric, so its rows, which are contiguous, are read in place of its columns.
        if self._positions is not None:
            columns = self._positions[columns]
        if self._sums_whole_rows:
            sums = _sum_of_rows(self._matrix, columns, weights)
            return sums[self._rows].astype(np.float64, copy=False)
        parts = [
            weights[part] @ submatrix(self._matrix, columns[part], self._rows)
            for part in row_slices(len(columns), len(self._rows))
        ]
        return np.add.reduce(parts)


class LinearRows(KernelRows):
    """Goes through w = Xᵀ·weights, and so forms no kernel value."""

    def __init__(self, evaluator: Evaluator, X: Matrix, rows: Indices) -> None:
        self._evaluator = evaluator
        self._X = X
        self._augmented = augment_rows(evaluator, X, rows, np.float64)

    def times(self, columns: Indices, weights: Floats) -> Floats:
        w = weights @ augment_rows(self._evaluator, self._X, columns, np.float64)
        return self._augmented @ w


class _Tile(NamedTuple):
    """Some consecutive `rows` among the distinct ones, and their `augmented` form."""

    rows: slice
    augmented: Matrix


class ComputedRows(KernelRows):
    """Computes the kernel values afresh for each product."""

    def __init__(
        self, evaluator: Evaluator, X: Matrix, rows: Indices, dtype: Any, threads: ThreadMap
    ) -> None:
        self._evaluator = evaluator
        self._X = X
        self._dtype = dtype
        self._threads = threads
        # A regression has two variables for each row, and the row's values are computed once.
        self._distinct, self._positions = np.unique(rows, return_inverse=True)
        augmented = augment_rows(evaluator, X, self._distinct, dtype)
        tile_rows = TILE_BYTES // (TILE_COLUMNS * augmented.dtype.itemsize)
        parts = slices(len(self._distinct), tile_rows)
        self._tiles = [_Tile(part, augmented[part]) for part in parts]

    def times(self, columns: Indices, weights: Floats) -> Floats:
        total = np.zeros(len(self._distinct))
        for part in slices(len(columns), TILE_COLUMNS):
            total += self._times_block(columns[part], weights[part])
        return total[self._positions]

    def _augmented(self, columns: Indices) -> Matrix:
        return augment_block(self._evaluator, self._X, columns, self._dtype)

    def _times_block(self, columns: Indices, weights: Floats) -> Floats:
        """`times` on the distinct rows, for at most `TILE_COLUMNS` columns."""
        block = self._augmented(columns)
        values = self._evaluator.against(block)
        weights = weights.astype(block.dtype)
        # A block of few columns fills only part of each tile.
        n_numbers = len(self._distinct) * (len(columns) + block.shape[1])
        n_full_tiles = math.ceil(n_numbers * block.dtype.itemsize / TILE_BYTES)
        threads = self._threads if min(n_full_tiles, len(self._tiles)) >= FEWEST_THREADED else map
        sums = threads(lambda tile: values(tile.augmented) @ weights, self._tiles)
        return np.concatenate(list(sums))


class CachedRows(ComputedRows):
    """Keeps `n_slots` columns, and evicts the one least recently used, as LIBSVM's cache does."""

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
        self._cache = np.empty((n_slots, len(self._distinct)), dtype)
        self._slot_of = np.full(X.shape[0], _NONE)
        self._column_in = np.full(n_slots, _NONE)
        self._last_use = np.zeros(n_slots, dtype=int)

    def _times_block(self, columns: Indices, weights: Floats) -> Floats:
        # The columns that are present are marked first, so that none of them is evicted.
        now = self._last_use.max() + 1
        slots = self._slot_of[columns]
        is_present = slots != _NONE
        self._last_use[slots[is_present]] = now
        if not is_present.all():
            missing = np.unique(columns[~is_present])
            self._fill(missing, self._claim_slots(missing, now))
        return _sum_of_rows(self._cache, self._slot_of[columns], weights)

    def _claim_slots(self, columns: Indices, now: int) -> Indices:
        """Give the slots that were least recently used to these `columns`."""
        slots = np.argsort(self._last_use, kind="stable")[: len(columns)]
        evicted = self._column_in[slots]
        self._slot_of[evicted[evicted != _NONE]] = _NONE
        self._slot_of[columns] = slots
        self._column_in[slots] = columns
        self._last_use[slots] = now
        return slots

    def _fill(self, columns: Indices, slots: Indices) -> None:
        values = self._evaluator.against(self._augmented(columns))

        def store(tile: _Tile) -> None:
            self._cache[slots, tile.rows] = values(tile.augmented).T

        list(self._threads(store, self._tiles))
