"""Kernel expansions Σ βᵢ·K(xᵢ, x) at new rows, in tiles."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ...core.arrays import Floats, Indices, Matrix
from ...core.threads import block_threads
from .choice import evaluator_for
from .functions import AgainstBlock, Evaluator, Kernel, Precomputed
from .tiles import TILE_COLUMNS, slices

# The support vectors in a tile. They are many, so that one new row needs few tiles.
_TILE_VECTORS = 4 * TILE_COLUMNS


class _Run(NamedTuple):
    """The vectors of one `group` in a tile: their `columns` there, and a row of `coef` for each."""

    group: int
    columns: slice
    coef: Floats


class _Tile(NamedTuple):
    """Some consecutive support vectors: their kernel `values` at augmented rows, and their runs."""

    values: AgainstBlock
    runs: list[_Run]


class Expansion:
    """A fitted kernel model whose support vectors stand in groups of the given `sizes`.

    In one-vs-one a group is a class, and a pair's score adds the parts of its two classes. `coef`
    has a column for each vector. Every kernel value is computed once, whatever the number of rows
    in `coef`. The vectors are prepared at the first prediction, and kept.

    Old pickles of users' subclasses name this class, and the attributes that `__init__` sets.
    """

    def __init__(
        self, kernel: Kernel, vectors: Matrix, support: Indices, coef: Floats, sizes: Sequence[int]
    ) -> None:
        self._kernel = kernel
        self._vectors = vectors
        self._support = support
        self._coef = coef
        self._sizes = sizes

    @classmethod
    def of_one_group(cls, kernel: Kernel, vectors: Matrix, coef: Floats) -> Self:
        """Expansions over all the `vectors` at once."""
        count = vectors.shape[0]
        return cls(kernel, vectors, np.arange(count), coef, [count])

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
            # The first block prepares the tiles, before the threads share them.
            first = self._block(blocks[0])
            others = self._kernel.safe_map(threads)(self._block, blocks[1:])
            return np.concatenate([first, *others])

    def _block(self, X: Matrix) -> Floats:
        sums = np.zeros((X.shape[0], len(self._sizes), len(self._coef)))
        augmented = self._evaluator.augment(X)
        for tile in self._tiles:
            values = tile.values(augmented)
            for run in tile.runs:
                sums[:, run.group] += values[:, run.columns] @ run.coef
        return sums

    @cached_property
    def _evaluator(self) -> Evaluator:
        return evaluator_for(self._kernel, self._vectors, np.arange(len(self._support)))

    @cached_property
    def _tiles(self) -> list[_Tile]:
        groups = np.repeat(np.arange(len(self._sizes)), self._sizes)
        return [
            _Tile(self._against(part), _runs(groups[part], self._coef[:, part].T))
            for part in slices(len(groups), _TILE_VECTORS)
        ]

    def _against(self, part: slice) -> AgainstBlock:
        if isinstance(self._evaluator, Precomputed):
            return lambda X: X[:, self._support[part]]
        return self._evaluator.against(self._evaluator.augment(self._vectors[part]))


def _runs(groups: Indices, coef: Floats) -> list[_Run]:
    """Cut a tile's vectors by their `groups`, which are sorted. `coef` has a row for each."""
    present, starts, counts = np.unique(groups, return_index=True, return_counts=True)
    runs = []
    for group, start, count in zip(present, starts, counts, strict=True):
        columns = slice(start, start + count)
        runs.append(_Run(group, columns, coef[columns]))
    return runs
