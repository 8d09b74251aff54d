"""The Gram matrix K of the training rows, as the blocks and products that a solver asks for."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ...core.arrays import EPSILON, Floats, Indices, Matrix, dense
from ...core.threads import ThreadMap, block_threads
from .choice import evaluator_for
from .functions import RBF, Evaluator, Kernel, Linear, Preaugmented, RBFByDifferences
from .rows import CachedRows, ComputedRows, KernelRows, LinearRows, StoredRows, submatrix
from .tiles import TILE_COLUMNS, augment_block, augment_rows, slices

# With fewer stored values a row than this, computing a kernel value beats storing it.
_WORTH_CACHING = 150
# The same for single rows of K, which are products with a vector, and so far slower.
_WORTH_STORING = 32
# Up to this many rows K is stored in float64, where it serves every need and takes 72 MB.
MOST_IN_FLOAT64 = 3000


@dataclass(frozen=True, eq=False)
class Gram:
    """K over the `rows` of X that a fit uses. Without an `evaluator`, X is K.

    `stored` may hold K whole: in float64, or in float32 for the work that needs no more. Row i of X
    is its row `positions[i]`, or i if there are no `positions`.
    """

    kernel: Kernel
    X: Matrix
    rows: Indices
    evaluator: Evaluator | None
    stored: Floats | None = None
    positions: Indices | None = None

    @classmethod
    def of(cls, kernel: Kernel, X: Matrix, rows: Indices, stored: Floats | None = None) -> "Gram":
        """The matrix for a fit that uses only `rows`. `stored` is K over all rows of X."""
        if kernel.form == "precomputed":
            return cls(kernel, X, rows, None)
        return cls(kernel, X, rows, evaluator_for(kernel, X, rows), stored)

    @property
    def allows_float32(self) -> bool:
        return self.evaluator is not None and self.evaluator.allows_float32 and not self._is_exact

    @property
    def is_costly(self) -> bool:
        """Whether a kernel value costs more to compute than to store."""
        X = self.X
        stored = X.nnz / X.shape[0] if sparse.issparse(X) else X.shape[1]
        return stored >= _WORTH_CACHING or callable(self.kernel.form)

    @property
    def has_quick_rows(self) -> bool:
        """Whether single rows of K are cheap to read or to compute."""
        return self.stored is not None or self._is_narrow_rbf

    @property
    def _is_narrow_rbf(self) -> bool:
        is_narrow = not sparse.issparse(self.X) and self.X.shape[1] <= _WORTH_STORING
        return is_narrow and self.allows_float32

    @cached_property
    def _source(self) -> tuple[Evaluator, Matrix]:
        """An evaluator, and the rows to give it. Narrow ones are augmented once for all uses."""
        assert self.evaluator is not None
        if not self._is_narrow_rbf:
            return self.evaluator, self.X
        every = np.arange(self.X.shape[0])
        return Preaugmented(self.evaluator), augment_rows(self.evaluator, self.X, every, np.float64)

    @property
    def row_type(self) -> Any:
        return np.float32 if self.stored is None else self.stored.dtype

    @property
    def _is_exact(self) -> bool:
        return self.stored is not None and self.stored.dtype == np.float64

    @cached_property
    def diagonal(self) -> Floats:
        """K(x, x) at each row of X, with 1 for a row that is not used."""
        diagonal = np.ones(self.X.shape[0])
        if self.stored is not None:
            diagonal[self.rows] = self.stored.diagonal()[self.positions_of(self.rows)]
        elif self.kernel.form != "rbf":
            # The blocks are small, as the rest of each is wasted.
            for part in slices(len(self.rows), TILE_COLUMNS // 4):
                diagonal[self.rows[part]] = self.block(self.rows[part]).diagonal()
        return diagonal

    def storing(
        self, rows: Indices, room_bytes: int, threads: ThreadMap, exact: bool = False
    ) -> "Gram":
        """The matrix of the distinct `rows`, held whole; or this one, if there is no room."""
        n = len(rows)
        dtype: Any = (
            np.float32 if self.allows_float32 and n > MOST_IN_FLOAT64 and not exact else np.float64
        )
        if n * n * np.dtype(dtype).itemsize > room_bytes:
            return self
        positions = np.zeros(self.X.shape[0], dtype=np.intp)
        positions[rows] = np.arange(n)
        K = (
            self.block(rows, threads)
            if dtype == np.float64
            else self._in_tiles(rows, dtype, threads)
        )
        return replace(self, rows=rows, stored=K, positions=positions)

    def _in_tiles(self, rows: Indices, dtype: Any, threads: ThreadMap) -> Floats:
        """K[rows][:, rows], from the tiles of one triangle."""
        evaluator = self.evaluator
        assert evaluator is not None
        augmented = augment_block(evaluator, self.X, rows, dtype)
        K, parts = np.empty((len(rows),) * 2, dtype), slices(len(rows), TILE_COLUMNS)
        tiles = [augmented[part] for part in parts]

        def fill(first: int) -> None:
            values = evaluator.against(tiles[first])
            for part, tile in zip(parts[first:], tiles[first:], strict=True):
                K[part, parts[first]] = block = values(tile)
                if part is not parts[first]:
                    K[parts[first], part] = block.T

        list((map if callable(self.kernel.form) else threads)(fill, range(len(parts))))
        return K

    def positions_of(self, rows: Indices) -> Indices:
        """Where these rows of X are in `stored`."""
        return rows if self.positions is None else self.positions[rows]

    def block(self, rows: Indices, threads: ThreadMap = map) -> Floats:
        """K[rows][:, rows] in float64, as a new array in C order."""
        if self._is_exact:
            return submatrix(self.stored, positions := self.positions_of(rows), positions)
        if self.evaluator is None:
            return submatrix(self.X, rows, rows)
        if len(rows) > 2 * TILE_COLUMNS:  # Then symmetry and threads repay the further calls.
            return self._in_tiles(rows, np.float64, threads)
        evaluator, X = self._source
        augmented = augment_block(evaluator, X, rows)
        return np.ascontiguousarray(evaluator.against(augmented)(augmented))

    def blocks(self, table: Indices, threads: ThreadMap = map) -> Floats:
        """The `block` of each row of `table`, stacked."""
        if self._is_exact:
            return submatrix(self.stored, indices := self.positions_of(table), indices)
        if len(table) == 1:
            return self.block(table[0], threads)[None]
        return np.array([self.block(rows, threads) for rows in table])

    def times(self, rows: Indices, weights: Floats) -> Floats:
        """K[rows, rows] @ weights, in float64."""
        if not (used := weights != 0).any():
            return np.zeros(len(rows))
        with block_threads() as threads:
            return self.kernel_rows(rows, np.float64, threads).times(rows[used], weights[used])

    def errors(self, table: Indices, beta: Floats) -> Floats:
        """The rounding of Σ βⱼ·K(xⱼ, x) on each list of rows, as |K(x, z)|² ≤ K(x, x)·K(z, z)."""
        roots, evaluator = np.sqrt(np.abs(self.diagonal[table])), self.evaluator
        terms = np.abs(beta) * roots
        sizes = terms.sum(axis=1, keepdims=True)
        if isinstance(evaluator, RBF | RBFByDifferences):
            # An exponent's rounding grows with the rows' spread, but differs from term to term.
            sizes += evaluator.largest_exponent * np.linalg.norm(terms, axis=1, keepdims=True)
        sizes = roots * sizes
        if isinstance(evaluator, Linear):  # A prediction sums the columns as they are.
            sizes += np.abs(self.linear_models(table, beta)[:, 1:]) @ np.abs(
                evaluator.center[:, None]
            )
        return EPSILON * sizes

    def linear_models(self, table: Indices, beta: Floats) -> Floats:
        """Under the linear kernel, for each list of rows: −center·w, and then w."""
        assert self.evaluator is not None
        used, columns = np.unique(table[beta != 0], return_inverse=True)
        starts = np.concatenate([[0], np.count_nonzero(beta, axis=1).cumsum()])
        weights = sparse.csr_array((beta[beta != 0], columns, starts), (len(beta), len(used)))
        coef = dense(weights @ self.evaluator.augment(self.X[used]))
        return np.column_stack([-coef @ self.evaluator.center, coef])

    def variance(self, rows: Indices, weights: Floats) -> float:
        """The mean squared distance of `rows` from their mean, in the kernel's feature space."""
        return float(weights @ (self.diagonal[rows] - self.times(rows, weights)))

    def kernel_rows(
        self, rows: Indices, dtype: Any, threads: ThreadMap, cache_bytes: int = 0
    ) -> KernelRows:
        """K[rows], ready for many products. `rows` may repeat."""
        if self._is_exact or (self.stored is not None and dtype == np.float32):
            return StoredRows(self.stored, rows, dtype, self.positions)
        if self.evaluator is None:
            return StoredRows(self.X, rows, np.float64)
        if callable(self.kernel.form):
            threads = map  # The caller's function need not be safe in threads.
        if isinstance(self.evaluator, Linear):
            return LinearRows(self.evaluator, self.X, rows)
        n_slots = cache_bytes // (len(rows) * np.dtype(dtype).itemsize) if self.is_costly else 0
        if n_slots >= min(TILE_COLUMNS, len(rows)):
            return CachedRows(self.evaluator, self.X, rows, dtype, threads, n_slots)
        return ComputedRows(*self._source, rows, dtype, threads)

    @cached_property
    def augmented_in_float32(self) -> Floats:
        return augment_rows(*self._source, np.arange(self.X.shape[0]), np.float32)
