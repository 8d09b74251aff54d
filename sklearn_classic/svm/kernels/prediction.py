"""Kernel expansions Σ βᵢ·K(xᵢ, x) at new rows, in tiles."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from ...core.arrays import Floats, Indices, Matrix
from ...core.threads import block_threads
from .choice import evaluator_for
from .functions import Evaluator, Kernel
from .tiles import TILE_COLUMNS, slices


class Expansion:
    """A fitted kernel model whose support vectors stand in groups of the given `sizes`.

    `coef` has a column for each vector. Every kernel value is computed once, whatever the number
    of rows in `coef`. The vectors are prepared at the first prediction, and kept.
    """

    def __init__(
        self, kernel: Kernel, vectors: Matrix, support: Indices, coef: Floats, sizes: Sequence[int]
    ) -> None:
        self._kernel, self._vectors, self._support = kernel, vectors, support
        self._coef, self._sizes = coef, sizes

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Leave out the cached functions. A user's subclass may pickle all its attributes."""
        return type(self), (self._kernel, self._vectors, self._support, self._coef, self._sizes)

    def sums(self, X: Matrix) -> Floats:
        """Each group's part of each expansion, of shape (rows of X, groups, rows of `coef`)."""
        if not len(self._support):
            return np.zeros((X.shape[0], len(self._sizes), len(self._coef)))
        if X.shape[0] <= TILE_COLUMNS:
            return self._block(X)
        blocks = [X[rows] for rows in slices(X.shape[0], TILE_COLUMNS)]
        with block_threads() as threads:
            # The caller's function need not be safe in threads.
            mapper = map if callable(self._kernel.form) else threads
            return np.concatenate([self._block(blocks[0]), *mapper(self._block, blocks[1:])])

    @cached_property
    def _evaluator(self) -> Evaluator | None:
        if self._kernel.form == "precomputed":
            return None
        return evaluator_for(self._kernel, self._vectors, np.arange(len(self._support)))

    @cached_property
    def _tiles(self) -> list[tuple[Callable[[Matrix], Floats], list[tuple[int, slice, Floats]]]]:
        """For each tile its kernel values, and for each group there its columns and multipliers."""
        groups, tiles = np.repeat(np.arange(len(self._sizes)), self._sizes), []
        # The tiles are wide, so that one new row needs few of them.
        for part in slices(len(groups), 4 * TILE_COLUMNS):
            present, starts, counts = np.unique(groups[part], return_index=True, return_counts=True)
            runs = zip(present, map(slice, starts, starts + counts), strict=True)
            coef = self._coef[:, part].T
            tiles.append((self._against(part), [(group, run, coef[run]) for group, run in runs]))
        return tiles

    def _against(self, part: slice) -> Callable[[Matrix], Floats]:
        if self._evaluator is None:
            return lambda X: X[:, self._support[part]]
        return self._evaluator.against(self._evaluator.augment(self._vectors[part]))

    def _block(self, X: Matrix) -> Floats:
        sums = np.zeros((X.shape[0], len(self._sizes), len(self._coef)))
        augmented = X if self._evaluator is None else self._evaluator.augment(X)
        for against, runs in self._tiles:
            values = against(augmented)
            for group, columns, coef in runs:
                sums[:, group] += values[:, columns] @ coef
        return sums
