"""Rows that are read block by block: in memory, dense or sparse, or on Dask workers."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import chain, pairwise
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches

from ..arrays import Indices, Matrix, is_lazy, row_slices
from ..shuffles import refuse_shuffled
from ..threads import block_threads

# Called with a block of raw rows, and the same rows of each vector.
BlockFunction = Callable[..., Any]
Combine = Callable[[Any, Any], Any]


class MemoryRows:
    """A NumPy array, read in blocks that stay in cache, or a sparse array, read as one block."""

    # Enough blocks at a time to keep threads busy, and too few for their results to pile up.
    _IN_FLIGHT = 16

    def __init__(self, X: Matrix) -> None:
        self.X = X
        self.shape = X.shape

    def fold(self, function: BlockFunction, vectors: Sequence[Any], combine: Combine) -> Any:
        """Apply `function` to each block, and join the results with `combine`, in row order."""
        slices = row_slices(*self.shape)
        if sparse.issparse(self.X) or len(slices) <= 1:
            return function(self.X, *vectors)

        def visit(rows: slice) -> Any:
            return function(self.X[rows], *(vector[rows] for vector in vectors))

        batches = [slices[batch] for batch in gen_batches(len(slices), self._IN_FLIGHT)]
        with block_threads() as map_blocks:
            return reduce(combine, chain.from_iterable(map_blocks(visit, each) for each in batches))

    def take(self, indices: Indices) -> Matrix:
        """Some rows, in memory."""
        return self.X[indices]


class DaskRows:
    """A Dask array whose chunks hold whole rows. Only results of blocks leave the workers."""

    # How many results one task joins: the tree stays shallow, and a worker holds few at once.
    _FAN_IN = 8

    def __init__(self, X: Matrix) -> None:
        refuse_shuffled(X, "X")
        self.X = X
        self.shape = X.shape
        edges = np.cumsum([0, *X.chunks[0]])
        chunks = zip(X.to_delayed()[:, 0], pairwise(edges), strict=True)
        self._chunks = [(chunk, slice(start, end)) for chunk, (start, end) in chunks if end > start]

    def fold(self, function: BlockFunction, vectors: Sequence[Any], combine: Combine) -> Any:
        from dask import delayed

        visit = delayed(partial(_fold_chunk, function, combine), pure=False)
        join = delayed(partial(reduce, combine), pure=False)
        parts = [
            visit(chunk, *(vector[rows] for vector in vectors)) for chunk, rows in self._chunks
        ]
        while len(parts) > 1:
            parts = [join(parts[batch]) for batch in gen_batches(len(parts), self._FAN_IN)]
        return parts[0].compute()

    def take(self, indices: Indices) -> Matrix:
        return self.X[indices].compute()


def _fold_chunk(function: BlockFunction, combine: Combine, chunk: Matrix, *vectors: Any) -> Any:
    return MemoryRows(chunk).fold(function, vectors, combine)


def stored_rows(X: Matrix) -> MemoryRows | DaskRows:
    """The storage that suits checked rows."""
    return DaskRows(X) if is_lazy(X) else MemoryRows(X)
