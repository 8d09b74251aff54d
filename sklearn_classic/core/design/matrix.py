"""The design matrix: X as weighted blocks of rows, on centred and scaled columns.

A solver that touches X only through a `Design` is well conditioned in any units, and runs
unchanged on dense, sparse, memory-mapped and Dask input.
"""

import copy
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy import sparse

from ..arrays import BLOCK_BYTES, Floats, Indices, Mask, Matrix, is_lazy
from ..validation.columns import column_label
from .blocks import Block, Scaling
from .cost import gram_cost, product_cost
from .moments import Moments, column_moments
from .storage import Combine, stored_rows


def add(left: Any, right: Any) -> Any:
    """Sum two results of blocks: tuples item by item, and lists end to end."""
    if isinstance(left, tuple):
        return tuple(map(add, left, right))
    return left + right


class Design:
    """The matrix Z with rows [1, (x - center) / scale], which is never formed as a whole.

    Columns have weighted mean 0 and variance 1; without an intercept, root mean square 1. A
    constant column is all zeros in Z. `standardize=False` leaves the columns raw.

    Each method is one pass over the rows. To do several things in one pass, give `reduce` a
    function of a `Block`. It may run on another thread or machine, so it must be pure.
    """

    def __init__(
        self,
        X: Matrix,
        weights: Floats,
        *,
        intercept: bool = True,
        standardize: bool = True,
        names: Sequence[str] | None = None,
    ) -> None:
        self.rows = stored_rows(X)
        self.n_rows, self.n_columns = X.shape
        self.is_sparse = sparse.issparse(X)
        self.is_lazy = is_lazy(X)
        self.weights = weights
        self.moments = self.rows.fold(column_moments, [weights], operator.add)
        self.total_weight = self.moments.weight

        finite = np.isfinite(self.moments.variance)
        if not finite.all():
            raise ValueError(
                f"The spread of {column_label(names, int(np.argmin(finite)))} is "
                "outside the range 1e-140 to 1e140 that float64 can square. Rescale it."
            )
        # Whether the columns have a root mean square of 1 under `weights`.
        self.is_standardized = standardize
        self._set_scaling(Scaling.of(self.moments, intercept, standardize))

    def _set_scaling(self, scaling: Scaling) -> None:
        self.scaling = scaling
        self.width = scaling.width
        self.n_columns = len(scaling.scale)
        self.constant: Mask = scaling.constant
        # Rows that make a single block are centred once, not on every pass.
        X = self.rows.X
        single = not self.is_lazy and (self.is_sparse or 8 * X.size <= BLOCK_BYTES)
        self._only_block = Block(X, scaling) if single else None

    def subset(self, indices: Indices) -> "Design":
        """Some rows as a design in memory. Its columns keep the moments and scaling of all rows."""
        X = self.rows.take(indices)
        part = copy.copy(self)
        part.rows = stored_rows(X)
        part.n_rows = len(indices)
        part.is_lazy = False
        part.weights = self.weights[indices]
        part.total_weight = float(part.weights.sum())
        part.is_standardized = False
        part._set_scaling(self.scaling)
        return part

    def on_columns(self, indices: Indices) -> "Design":
        """Some columns of X, with any intercept, on the same scaling."""
        moments = self.moments
        part = copy.copy(self)
        part.rows = stored_rows(self.rows.X[:, indices])
        part.moments = Moments(moments.weight, moments.mean[indices], moments.squares[indices])
        part._set_scaling(self.scaling.on_columns(indices))
        return part

    def rescaled(self, scaling: Scaling) -> "Design":
        """The same rows, weights and `moments`, on another scaling of the columns."""
        other = copy.copy(self)
        other.is_standardized = False
        other._set_scaling(scaling)
        return other

    def reweighted(self, weights: Floats) -> "Design":
        """The same rows, standardised under other weights."""
        return Design(self.rows.X, weights, intercept=self.scaling.intercept)

    def product_cost(self, n_outputs: int = 1) -> float:
        """The rough time of `dot` and `tdot` in one pass. See `cost`."""
        return product_cost(self.rows.X, n_outputs)

    @property
    def gram_cost(self) -> float:
        return gram_cost(self.rows.X)

    def reduce(self, function: Callable[..., Any], *vectors: Any, combine: Combine = add) -> Any:
        """Join `function(block, *the block's rows of each vector)` over all blocks, in order."""
        if self._only_block is not None:
            return function(self._only_block, *vectors)
        return self.rows.fold(partial(_on_block, function, self.scaling), vectors, combine)

    def stack(self, function: Callable[..., Any], *vectors: Any) -> Floats:
        """Like `reduce`, for a function that gives one result for each row."""
        return np.concatenate(self.reduce(partial(_listed, function), *vectors))

    def dot(self, theta: Floats) -> Floats:
        """Z @ theta."""
        return self.stack(partial(Block.dot, theta=theta))

    def tdot(self, residual: Floats) -> Floats:
        """Z.T @ residual."""
        return self.reduce(Block.tdot, residual)

    def gram(self, weights: Floats) -> Floats:
        """Z.T @ diag(weights) @ Z, for weights >= 0."""
        return self.reduce(Block.gram, weights)

    def take(self, indices: Indices) -> Block:
        """Some rows of Z, in memory."""
        return Block(self.rows.take(indices), self.scaling)


def in_pieces(function: Callable[..., Any], combine: Combine = add) -> Callable[..., Any]:
    """Adapt a function for `reduce` that makes its block dense, so that sparse rows can take it."""
    return partial(_on_pieces, function, combine)


def _on_pieces(function: Callable[..., Any], combine: Combine, block: Block, *vectors: Any) -> Any:
    results = (function(piece, *(v[rows] for v in vectors)) for rows, piece in block.split())
    return reduce(combine, results)


def _on_block(function: Callable[..., Any], scaling: Scaling, raw: Matrix, *vectors: Any) -> Any:
    return function(Block(raw, scaling), *vectors)


def _listed(function: Callable[..., Any], *arguments: Any) -> list[Any]:
    return [function(*arguments)]
