"""The kernel matrix K of the training rows, as the blocks and products that a solver asks for.

K is held whole only if the caller gave it, or a search has room for it within `cache_size`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ..core.arrays import FAR, Floats, Indices, Matrix, row_slices, shifted
from ..core.threads import ThreadMap, block_threads
from .kernels import Evaluator, Kernel, Linear, evaluator_for, squared_norms

# A tile of kernel values this large stays in the processor's cache from its product to its sum.
_TILE_BYTES = 2**20
# The number of columns in a tile.
_BLOCK = 256
# With fewer stored values a row than this, computing a kernel value beats storing it.
_WORTH_CACHING = 150


def center_and_radius(X: Matrix, rows: Indices) -> tuple[Floats, float]:
    """A point amid `rows` that leaves sparse rows sparse, and the largest ‖x − center‖²."""
    with np.errstate(over="ignore", invalid="ignore"):
        if sparse.issparse(X):
            part = X[rows].astype(np.float64)
            mean, square = part.mean(axis=0), part.multiply(part).mean(axis=0)
            center = np.where(mean**2 > FAR**2 * (square - mean**2), mean, 0)
            return center, float(squared_norms(shifted(part, center)).max())
        blocks = [rows[part] for part in row_slices(len(rows), X.shape[1], _TILE_BYTES)]
        center = np.sum([X[b].sum(axis=0, dtype=np.float64) for b in blocks], axis=0) / len(rows)
        return center, float(max(squared_norms(shifted(X[b], center)).max() for b in blocks))


def slices(length: int, step: int) -> list[slice]:
    """Cut a range into equal parts of at most `step`."""
    count = -(-length // step)
    return [slice(i * length // count, (i + 1) * length // count) for i in range(count)]


def lift_rows(evaluator: Evaluator, X: Matrix, rows: Indices, dtype: Any) -> Matrix:
    """The lifted form of some rows of X, with no other copy of them all."""
    if sparse.issparse(X):
        return evaluator.lift(X[rows], dtype)
    lifted = np.empty((len(rows), evaluator.lift(X[:1]).shape[1]), dtype)
    for part in row_slices(len(rows), X.shape[1], _TILE_BYTES):
        lifted[part] = evaluator.lift(X[rows[part]], dtype)
    return lifted


def centred_sum(evaluator: Evaluator, X: Matrix, rows: Indices, weights: Floats) -> Floats:
    """Σ weightᵢ·(xᵢ − center), which is w under the linear kernel."""
    used = weights != 0
    return weights[used] @ lift_rows(evaluator, X, rows[used], np.float64)


def tiles_of(lifted: Matrix) -> list[tuple[slice, Matrix]]:
    """Lifted rows in runs that make one tile each, with their places."""
    step = _TILE_BYTES // (_BLOCK * lifted.dtype.itemsize)
    return [(part, lifted[part]) for part in slices(lifted.shape[0], step)]


def kernel_product(
    evaluator: Evaluator, tiles: list[Matrix], block: Matrix, weights: Floats, threads: ThreadMap
) -> Floats:
    """K(tiles, block) @ weights, one tile at a time."""
    values, weights = evaluator.against(block), weights.astype(block.dtype)
    if len(tiles) <= 2:
        threads = map
    return np.concatenate(list(threads(lambda tile: values(tile) @ weights, tiles)))


@dataclass(frozen=True)
class Gram:
    """K over the rows of X. Without an `evaluator`, X is K.

    `table` may hold all of K in float32, for the products that need no more than that.
    """

    kernel: Kernel
    X: Matrix
    evaluator: Evaluator | None
    table: Floats | None = None

    @classmethod
    def of(cls, kernel: Kernel, X: Matrix, rows: Indices) -> "Gram":
        """The matrix for a fit that uses only `rows`."""
        if kernel.form == "precomputed":
            return cls(kernel, X, None)
        return cls(kernel, X, evaluator_for(kernel, *center_and_radius(X, rows)))

    @property
    def allows_float32(self) -> bool:
        return self.evaluator is not None and self.evaluator.allows_float32

    @property
    def is_costly(self) -> bool:
        """Whether a kernel value costs more to compute than to store."""
        X = self.X
        stored = X.nnz / X.shape[0] if sparse.issparse(X) else X.shape[1]
        return stored >= _WORTH_CACHING or callable(self.kernel.form)

    def block(self, rows: Indices) -> Floats:
        """K[rows][:, rows] in float64."""
        if self.evaluator is None:
            block = self.X[np.ix_(rows, rows)]
            return (block.toarray() if sparse.issparse(block) else block).astype(np.float64)
        return self.evaluator.among(self.evaluator.lift(self.X[rows]))

    def times(self, rows: Indices, weights: Floats) -> Floats:
        """K[rows, rows] @ weights, in float64."""
        used = weights != 0
        with block_threads() as threads:
            return self.panel(rows, np.float64, threads).times(rows[used], weights[used])

    def variance(self, rows: Indices, shares: Floats) -> float:
        """The mean squared distance of `rows` from their mean, in the kernel's feature space."""
        squares = [self.block(rows[part]).diagonal().copy() for part in slices(len(rows), 128)]
        return float(shares @ (np.concatenate(squares) - self.times(rows, shares)))

    def panel(self, rows: Indices, dtype: Any, threads: ThreadMap, cache_bytes: int = 0) -> "Panel":
        """K[rows], ready for many products. `rows` may repeat."""
        if self.evaluator is None:
            return _StoredPanel(self.X, rows)
        if self.table is not None and dtype == np.float32:
            return _StoredPanel(self.table, rows)
        if callable(self.kernel.form):
            threads = map  # The caller's function need not be safe in threads.
        if isinstance(self.evaluator, Linear):
            return _LinearPanel(self.evaluator, self.X, rows)
        n_slots = cache_bytes // (len(rows) * np.dtype(dtype).itemsize) if self.is_costly else 0
        if n_slots >= min(_BLOCK, len(rows)):
            return _CachedPanel(self.evaluator, self.X, rows, dtype, threads, n_slots)
        return _ComputedPanel(self.evaluator, self.X, rows, dtype, threads)


class Panel:
    """Some rows of K."""

    # Whether a product would be much cheaper on fewer rows.
    worth_narrowing = True

    def times(self, columns: Indices, weights: Floats) -> Floats:
        """K[rows][:, columns] @ weights, for at least one column."""
        raise NotImplementedError


def sum_of_rows(table: Matrix, rows: Indices, weights: Floats) -> Floats:
    """weights @ table[rows], with no copy of those rows."""
    if sparse.issparse(table):
        return weights @ table[rows]
    selector = sparse.csr_array(
        (weights.astype(table.dtype), rows, [0, len(rows)]), (1, len(table))
    )
    return (selector @ table)[0]


class _StoredPanel(Panel):
    def __init__(self, table: Matrix, rows: Indices) -> None:
        self._table, self._rows = table, rows

    def times(self, columns: Indices, weights: Floats) -> Floats:
        return sum_of_rows(self._table, columns, weights)[self._rows]


class _LinearPanel(Panel):
    """Goes through w = Xᵀ·weights, and so forms no kernel value."""

    def __init__(self, evaluator: Evaluator, X: Matrix, rows: Indices) -> None:
        self._evaluator, self._X = evaluator, X
        self._lifted = lift_rows(evaluator, X, rows, np.float64)

    def times(self, columns: Indices, weights: Floats) -> Floats:
        return self._lifted @ centred_sum(self._evaluator, self._X, columns, weights)


class _ComputedPanel(Panel):
    def __init__(
        self, evaluator: Evaluator, X: Matrix, rows: Indices, dtype: Any, threads: ThreadMap
    ) -> None:
        self._evaluator, self._X, self._dtype, self._threads = evaluator, X, dtype, threads
        self._rows, self._places = np.unique(rows, return_inverse=True)
        self._tiles = tiles_of(lift_rows(evaluator, X, self._rows, dtype))

    def times(self, columns: Indices, weights: Floats) -> Floats:
        total = np.zeros(len(self._rows))
        for part in slices(len(columns), _BLOCK):
            total += self._times_block(columns[part], weights[part])
        return total[self._places]

    def _lifted(self, columns: Indices) -> Matrix:
        return self._evaluator.lift(self._X[columns], self._dtype)

    def _times_block(self, columns: Indices, weights: Floats) -> Floats:
        tiles = [tile for _, tile in self._tiles]
        return kernel_product(self._evaluator, tiles, self._lifted(columns), weights, self._threads)


class _CachedPanel(_ComputedPanel):
    """Keeps the columns that it computed, and gives up the one least recently used."""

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
        self.worth_narrowing = False

    def _times_block(self, columns: Indices, weights: Floats) -> Floats:
        now, slots = self._last_use.max() + 1, self._slot_of[columns]
        self._last_use[slots[slots >= 0]] = now
        if len(missing := np.unique(columns[slots < 0])):
            self._fill(missing, self._claim(missing, now))
        return sum_of_rows(self._cache, self._slot_of[columns], weights)

    def _claim(self, columns: Indices, now: int) -> Indices:
        slots = np.argsort(self._last_use, kind="stable")[: len(columns)]
        evicted = self._column_in[slots][self._column_in[slots] >= 0]
        # A narrower panel starts with an empty cache, which pays only once this one overflows.
        self.worth_narrowing |= len(evicted) > 0
        self._slot_of[evicted] = -1
        self._slot_of[columns], self._column_in[slots], self._last_use[slots] = slots, columns, now
        return slots

    def _fill(self, columns: Indices, slots: Indices) -> None:
        values: Callable[[Matrix], Floats] = self._evaluator.against(self._lifted(columns))

        def store(placed: tuple[slice, Matrix]) -> None:
            self._cache[slots, placed[0]] = values(placed[1]).T

        list(self._threads(store, self._tiles))
