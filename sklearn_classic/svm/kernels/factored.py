"""Kernel matrices that are held as their factor: K = ΦΦᵀ, with a row of Φ for each row of X.

Φ is X itself under the linear kernel, or else Nyström's features. A product with K goes through
w = Φᵀβ, and forms no kernel value. One pass over Φ serves all the problems of a stack.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from ...core.arrays import EPSILON, Floats, Indices, Matrix, dense, shifted
from ...core.threads import ThreadMap
from .choice import center_of
from .functions import Kernel, Linear, Preaugmented, inner_products, squared_norms
from .gram import Gram, LinearModels
from .landmarks import Landmarks
from .stack import KernelStack

# Φ is read in tiles of so many rows: enough for BLAS, and few enough to be mostly of one class.
_TILE_ROWS = 256


@dataclass(frozen=True, eq=False, kw_only=True)
class Factor(Gram):
    """The linear kernel's `Gram` on X = Φ. Its `rows` should keep each class together.

    `to_caller` takes a column of w for each problem. It gives a column of the caller's coefficients
    for each, and what the intercepts gain. `term_sizes` is about what each of those multiplies.
    """

    to_caller: Callable[[Floats], tuple[Floats, Floats]]
    term_sizes: Floats

    @classmethod
    def of_rows(cls, X: Matrix, rows: Indices) -> Self:
        """Φ is a centred copy of X. As Σβ = 0, centring moves only the intercept."""
        center = center_of(X, rows)
        return cls._of(shifted(X, center), rows, lambda w: (w, -center @ w), center)

    @classmethod
    def of_features(cls, features: Floats, rows: Indices, landmarks: Landmarks) -> Self:
        """Φ is the `features` themselves. As Σβ = 0, their column of ones changes nothing."""
        return cls._of(features, rows, landmarks.model, landmarks.term_sizes)

    @classmethod
    def _of(cls, Phi: Matrix, rows: Indices, to_caller: Any, term_sizes: Floats) -> Self:
        kernel = Kernel("linear")
        evaluator = Preaugmented(Linear(kernel, center=np.zeros(Phi.shape[1])))
        return cls(kernel, Phi, rows, evaluator, to_caller=to_caller, term_sizes=term_sizes)

    @cached_property
    def diagonal(self) -> Floats:
        return squared_norms(self.X)

    @cached_property
    def ranks(self) -> Indices:
        """Where each row of Φ is among the `rows`."""
        ranks = np.zeros(self.X.shape[0], dtype=np.intp)
        ranks[self.rows] = np.arange(len(self.rows))
        return ranks


class FactoredStack(KernelStack):
    """A `KernelStack` whose problems all have one `factor`.

    A pair of classes has rows in only some tiles of Φ. Each tile is multiplied by the w of just
    those problems, and gives a line of scores for each.
    """

    def __init__(self, factor: Factor, rows: Indices, threads: ThreadMap, cache_bytes: int) -> None:
        super().__init__([factor] * len(rows), rows, threads, cache_bytes)
        self._factor = factor
        self._table = rows

        tiles, offsets = np.divmod(factor.ranks[rows], _TILE_ROWS)
        problems = np.arange(len(rows))[:, None]
        # These two tables have a row for each tile, and a column for each problem.
        self._has_line = np.zeros((tiles.max() + 1, len(rows)), dtype=bool)
        self._has_line[tiles, problems] = True
        self._lines = self._has_line.cumsum().reshape(self._has_line.shape) - 1
        # Where each variable's score is, in the lines end to end.
        self._entries = self._lines[tiles, problems] * _TILE_ROWS + offsets

    def times(self, weights: Floats, dtype: Any) -> Floats:
        factor = self._factor
        w = self._sums(weights)
        is_wanted = self._has_line & weights.any(axis=1)
        scores = np.zeros((np.count_nonzero(self._has_line), _TILE_ROWS))
        for tile in np.flatnonzero(is_wanted.any(axis=1)).tolist():
            rows = factor.rows[tile * _TILE_ROWS : (tile + 1) * _TILE_ROWS]
            problems = is_wanted[tile].nonzero()[0]
            scores[self._lines[tile, problems], : len(rows)] = w[problems] @ factor.X[rows].T
        return scores.take(self._entries)

    def _sums(self, weights: Floats) -> Floats:
        """Φᵀ·weights, in a row for each problem."""
        Phi = self._factor.X
        is_used = weights != 0
        starts = np.append(0, is_used.sum(axis=1).cumsum())
        selector = sparse.csr_array(
            (weights[is_used], self._table[is_used], starts), shape=(len(weights), Phi.shape[0])
        )
        return dense(selector @ Phi)

    def blocks_in_float32(self, table: Indices) -> Floats:
        """The block of K on each line of rows of `table`."""
        blocks = np.empty((*table.shape, table.shape[1]), np.float32)
        for block, rows in zip(blocks, table, strict=True):
            features = self._factor.X[rows].astype(np.float32)
            block[...] = inner_products(features, features)
        return blocks

    def errors(self, beta: Floats) -> Floats:
        # `predict` sums a term for each of the caller's coefficients, and those can cancel.
        sizes = np.abs(self.coefficients(beta).coef) @ np.abs(self._factor.term_sizes)
        return super().errors(beta) + EPSILON * sizes[:, None]

    def coefficients(self, beta: Floats) -> LinearModels:
        coef, intercept_shift = self._factor.to_caller(self._sums(beta).T)
        return LinearModels(coef.T, intercept_shift)
