"""The Gram matrix K of the training rows, as the blocks and products that a solver asks for."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ...core.arrays import EPSILON, Floats, Indices, Matrix, dense
from ...core.threads import ThreadMap, block_threads
from .choice import evaluator_for
from .functions import RBF, Evaluator, Kernel, Linear, Preaugmented, Precomputed, RBFByDifferences
from .rows import (
    CachedRows,
    ComputedRows,
    KernelRows,
    LinearRows,
    StoredRows,
    submatrix,
    suits_whole_rows,
)
from .tiles import TILE_COLUMNS, augment_block, augment_rows, slices

# With fewer stored values a row than this, computing a kernel value beats storing it.
_WORTH_CACHING = 150
# The same for single rows of K, which are products with a vector, and so far slower.
_WORTH_STORING = 32
# Up to this many rows K is stored in float64, where it serves every need and takes 72 MB.
MOST_IN_FLOAT64 = 3000
# The diagonal is read from blocks of this many rows. They are small, as the rest of each is wasted.
_DIAGONAL_BLOCK = TILE_COLUMNS // 4
# On a block of more rows than this, symmetry and threads repay the further calls of tiles.
_LARGEST_UNTILED = 2 * TILE_COLUMNS


class LinearModels(NamedTuple):
    """Each problem's w under the linear kernel, and −center·w, which its intercept gains."""

    coef: Floats
    intercept_shift: Floats


@dataclass(frozen=True, eq=False)
class Gram:
    """K over the `rows` of X that a fit uses. Under a `Precomputed` evaluator, X is K.

    `stored` may hold K whole: in float64, or in float32 for the work that needs no more. Row i of X
    is its row `positions[i]`, or i if there are no `positions`.

    A `table` has a line of indices into X for each problem of a stack.
    """

    kernel: Kernel
    X: Matrix
    rows: Indices
    evaluator: Evaluator
    stored: Floats | None = None
    positions: Indices | None = None

    @classmethod
    def of(cls, kernel: Kernel, X: Matrix, rows: Indices, stored: Floats | None = None) -> "Gram":
        """The matrix for a fit that uses only `rows`. `stored` is K over all rows of X."""
        return cls(kernel, X, rows, evaluator_for(kernel, X, rows), stored)

    @property
    def allows_float32(self) -> bool:
        """Whether kernel values in float32 are accurate enough, and would save any work."""
        return self.evaluator.allows_float32 and not self._is_stored_in_float64

    @property
    def is_costly(self) -> bool:
        """Whether a kernel value costs more to compute than to store."""
        X = self.X
        values_in_a_row = X.nnz / X.shape[0] if sparse.issparse(X) else X.shape[1]
        return values_in_a_row >= _WORTH_CACHING or callable(self.kernel.form)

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
        if not self._is_narrow_rbf:
            return self.evaluator, self.X
        every = np.arange(self.X.shape[0])
        return Preaugmented(self.evaluator), augment_rows(self.evaluator, self.X, every, np.float64)

    @property
    def row_type(self) -> Any:
        """The type of the rows of K that SMO reads."""
        return np.float32 if self.stored is None else self.stored.dtype

    @property
    def _is_stored_in_float64(self) -> bool:
        return self.stored is not None and self.stored.dtype == np.float64

    @cached_property
    def diagonal(self) -> Floats:
        """K(x, x) at each row of X, with 1 for a row that is not used."""
        diagonal = np.ones(self.X.shape[0])
        if self.stored is not None:
            diagonal[self.rows] = self.stored.diagonal()[self.positions_of(self.rows)]
        elif self.kernel.form != "rbf":
            for part in slices(len(self.rows), _DIAGONAL_BLOCK):
                diagonal[self.rows[part]] = self.block(self.rows[part]).diagonal()
        return diagonal

    def storing(
        self, rows: Indices, room_bytes: int, threads: ThreadMap, exact: bool = False
    ) -> "Gram":
        """The matrix of the distinct `rows`, held whole; or this one, if there is no room."""
        n = len(rows)
        in_float32 = self.allows_float32 and n > MOST_IN_FLOAT64 and not exact
        dtype: Any = np.float32 if in_float32 else np.float64
        if n * n * np.dtype(dtype).itemsize > room_bytes:
            return self
        positions = np.zeros(self.X.shape[0], dtype=np.intp)
        positions[rows] = np.arange(n)
        K = self._in_tiles(rows, dtype, threads) if in_float32 else self.block(rows, threads)
        return replace(self, rows=rows, stored=K, positions=positions)

    def _in_tiles(self, rows: Indices, dtype: Any, threads: ThreadMap) -> Floats:
        """K[rows][:, rows], from the tiles of one triangle."""
        augmented = augment_block(self.evaluator, self.X, rows, dtype)
        parts = slices(len(rows), TILE_COLUMNS)
        augmented_parts = [augmented[part] for part in parts]
        K = np.empty((len(rows), len(rows)), dtype)

        def fill_column(j: int) -> None:
            values = self.evaluator.against(augmented_parts[j])
            for i in range(j, len(parts)):
                tile = values(augmented_parts[i])
                K[parts[i], parts[j]] = tile
                if i != j:
                    K[parts[j], parts[i]] = tile.T

        list(self.kernel.safe_map(threads)(fill_column, range(len(parts))))
        return K

    def positions_of(self, rows: Indices) -> Indices:
        """Where these rows of X are in `stored`."""
        return rows if self.positions is None else self.positions[rows]

    def _stored_block(self, rows: Indices) -> Floats:
        positions = self.positions_of(rows)
        return submatrix(self.stored, positions, positions)

    def block(self, rows: Indices, threads: ThreadMap = map) -> Floats:
        """K[rows][:, rows] in float64, as a new array in C order."""
        if self._is_stored_in_float64:
            return self._stored_block(rows)
        if isinstance(self.evaluator, Precomputed):
            return submatrix(self.X, rows, rows)
        if len(rows) > _LARGEST_UNTILED:
            return self._in_tiles(rows, np.float64, threads)
        evaluator, X = self._source
        augmented = augment_block(evaluator, X, rows)
        return np.ascontiguousarray(evaluator.against(augmented)(augmented))

    def against(self, columns: Indices) -> Callable[[Indices], Floats]:
        """The function from some rows to K[rows][:, columns], in float64."""
        if self._is_stored_in_float64:
            positions = self.positions_of(columns)
            return lambda rows: submatrix(self.stored, self.positions_of(rows), positions)
        if isinstance(self.evaluator, Precomputed):
            return lambda rows: submatrix(self.X, rows, columns)
        evaluator, X = self._source
        values = evaluator.against(augment_block(evaluator, X, columns))

        def block(rows: Indices) -> Floats:
            if not (len(rows) and len(columns)):  # A caller's function may refuse no rows.
                return np.zeros((len(rows), len(columns)))
            return values(augment_block(evaluator, X, rows))

        return block

    def blocks(self, table: Indices, threads: ThreadMap = map) -> Floats:
        """The `block` of each line of `table`, stacked."""
        if self._is_stored_in_float64:
            return self._stored_block(table)
        if len(table) == 1:  # A single block may be large, and is not copied.
            return self.block(table[0], threads)[None]
        return np.array([self.block(rows, threads) for rows in table])

    def times(self, rows: Indices, weights: Floats) -> Floats:
        """K[rows, rows] @ weights, in float64."""
        used = weights != 0
        if not used.any():
            return np.zeros(len(rows))
        with block_threads() as threads:
            return self.kernel_rows(rows, np.float64, threads).times(rows[used], weights[used])

    def sums_whole_rows(self, n_rows: int, dtype: Any) -> bool:
        """Whether `stored_times` suits problems on this many rows, with sums in `dtype`."""
        return self.stored is not None and suits_whole_rows(self.stored, n_rows, dtype)

    def stored_times(self, table: Indices, weights: Floats) -> Floats:
        """K @ weights for each line of the `table`, in one pass over the stored rows.

        Each row is read once, for all the problems in which it has a weight.
        """
        assert self.stored is not None
        positions = self.positions_of(table)
        lines, columns = weights.nonzero()
        selector = sparse.csc_array(
            (weights[lines, columns].astype(self.stored.dtype), (lines, positions[lines, columns])),
            shape=(len(table), len(self.stored)),
        )
        return np.take_along_axis(selector @ self.stored, positions, axis=1)

    def errors(self, table: Indices, beta: Floats) -> Floats:
        """A bound on the rounding of Σ βⱼ·K(xⱼ, x), at each x of the `table`."""
        # By Cauchy and Schwarz, a term is at most |βⱼ|·‖xⱼ‖·‖x‖, with norms in the feature space.
        evaluator = self.evaluator
        norms = np.sqrt(np.abs(self.diagonal[table]))
        terms = np.abs(beta) * norms
        totals = terms.sum(axis=1, keepdims=True)
        if isinstance(evaluator, RBF | RBFByDifferences):
            # An exponent's rounding grows with the rows' spread. It differs from term to term, so
            # these errors add up as a root of squares.
            totals += evaluator.largest_exponent * np.linalg.norm(terms, axis=1, keepdims=True)
        sizes = norms * totals
        if isinstance(evaluator, Linear):
            # The norms are of centred rows, but `predict` multiplies w by the raw ones.
            coef = self.linear_models(table, beta).coef
            sizes += np.abs(coef) @ np.abs(evaluator.center[:, None])
        return EPSILON * sizes

    def linear_models(self, table: Indices, beta: Floats) -> LinearModels:
        """w = Σ βⱼ·(xⱼ − center) for each line of the `table`, under the linear kernel."""
        is_support = beta != 0
        support, columns = np.unique(table[is_support], return_inverse=True)
        starts = np.concatenate([[0], is_support.sum(axis=1).cumsum()])
        multipliers = sparse.csr_array(
            (beta[is_support], columns, starts), shape=(len(beta), len(support))
        )
        coef = dense(multipliers @ self.evaluator.augment(self.X[support]))
        return LinearModels(coef, intercept_shift=-coef @ self.evaluator.center)

    def variance(self, rows: Indices, weights: Floats) -> float:
        """The mean squared distance of `rows` from their mean, in the kernel's feature space."""
        return float(weights @ (self.diagonal[rows] - self.times(rows, weights)))

    def kernel_rows(
        self, rows: Indices, dtype: Any, threads: ThreadMap, cache_bytes: int = 0
    ) -> KernelRows:
        """K[rows], ready for many products. `rows` may repeat."""
        if self._is_stored_in_float64 or (self.stored is not None and dtype == np.float32):
            return StoredRows(self.stored, rows, dtype, self.positions)
        if isinstance(self.evaluator, Precomputed):
            return StoredRows(self.X, rows, np.float64)
        if isinstance(self.evaluator, Linear):
            return LinearRows(self.evaluator, self.X, rows)
        threads = self.kernel.safe_map(threads)
        n_slots = cache_bytes // (len(rows) * np.dtype(dtype).itemsize)
        # A cache must hold all the columns of one tile.
        if self.is_costly and n_slots >= min(TILE_COLUMNS, len(rows)):
            return CachedRows(self.evaluator, self.X, rows, dtype, threads, n_slots)
        evaluator, X = self._source
        return ComputedRows(evaluator, X, rows, dtype, threads)

    @cached_property
    def augmented_in_float32(self) -> Floats:
        """Every row of X, from which SMO computes its rows of a K that is not stored."""
        evaluator, X = self._source
        return augment_rows(evaluator, X, np.arange(self.X.shape[0]), np.float32)
