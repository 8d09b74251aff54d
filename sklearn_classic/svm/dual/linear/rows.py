"""Rows Z as a linear operator: in memory, read in blocks, or computed from landmarks.

Each kind may stand for only the `picked` rows of its source, which are then left in place, so that
each product reads all. None picks every row.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from ....core.arrays import Floats, Indices, Matrix, is_lazy
from ....core.design import Design
from ....core.design.blocks import Block, weighted_gram
from ....core.design.matrix import add
from ....core.design.storage import stored_rows
from ...kernels.landmarks import Landmarks

# A dense copy of this many numbers, 32 MB, is small beside memory.
FEW_NUMBERS = 2**22
# So is one of this many numbers for each row of X, or of this many rows for each column...
_FEW_EACH = 20
# ...where no more than this many columns count.
_MOST_COLUMNS = 2**11
# Most of a sparse table is quicker left sparse, unless it has no more numbers than this.
_FEW_SPARSE = FEW_NUMBERS // 16
# Rows on disk are copied in their own format up to this multiple of the largest dense copy.
_MOST_FROM_DISK = 3
# Past this share of the rows, a copy of them saves less than it costs.
_MOST_COPIED = 0.75
# An array of up to this many numbers is copied in any case.
_TINY = 2**15


class Rows(Protocol):
    """What the solvers ask of Z."""

    def dot(self, theta: Floats) -> Floats:
        """Z @ theta."""

    def tdot(self, beta: Floats) -> Floats:
        """Z.T @ beta."""

    def both(self, theta: Floats, beta: Floats) -> tuple[Floats, Floats]:
        """`dot` and `tdot`, in one pass."""

    def normal(self, weights: Floats, beta: Floats) -> tuple[Floats, Floats]:
        """Z.T @ diag(weights) @ Z and `tdot`, in one pass."""

    def take(self, indices: Indices) -> "Rows":
        """Z[indices], as a copy if that is worth its memory."""

    def array(self) -> Matrix | None:
        """Z itself, if it is in memory."""


class InMemory:
    """`Rows` in an array, whose type sets the precision of the products."""

    def __init__(self, Z: Matrix, picked: Indices | None = None) -> None:
        self._Z = Z
        self._transposed = Z.T  # For a sparse array this costs as much as a small product.
        self._picked = picked

    def dot(self, theta: Floats) -> Floats:
        return _pick(self._Z @ theta.astype(self._Z.dtype, copy=False), self._picked)

    def tdot(self, beta: Floats) -> Floats:
        spread = _spread(beta, self._picked, self._Z.shape[0])
        return self._transposed @ spread.astype(self._Z.dtype, copy=False)

    def both(self, theta: Floats, beta: Floats) -> tuple[Floats, Floats]:
        return self.dot(theta), self.tdot(beta)

    def normal(self, weights: Floats, beta: Floats) -> tuple[Floats, Floats]:
        weights = _spread(weights, self._picked, self._Z.shape[0])
        used = slice(None) if weights.all() else weights.nonzero()[0]
        return weighted_gram(self._Z[used], weights[used]), self.tdot(beta)

    def take(self, indices: Indices) -> Rows:
        indices = _in_source(indices, self._picked)
        if len(indices) > _MOST_COPIED * self._Z.shape[0] and self._Z.size > _TINY:
            return InMemory(self._Z, indices)
        return InMemory(self._Z[indices])

    def array(self) -> Matrix:
        return _pick(self._Z, self._picked)


@dataclass(frozen=True)
class InBlocks:
    """`Rows` of a `design`. Those that are `out_of_core` are never copied in bulk."""

    design: Design
    out_of_core: bool
    picked: Indices | None = None

    def _spread(self, values: Floats) -> np.ndarray:
        return _spread(values, self.picked, self.design.n_rows)

    def dot(self, theta: Floats) -> Floats:
        return _pick(self.design.dot(theta), self.picked)

    def tdot(self, beta: Floats) -> Floats:
        return self.design.tdot(self._spread(beta))

    def both(self, theta: Floats, beta: Floats) -> tuple[Floats, Floats]:
        values, sums = self.design.reduce(partial(_both, theta), self._spread(beta))
        return _pick(np.concatenate(values), self.picked), sums

    def normal(self, weights: Floats, beta: Floats) -> tuple[Floats, Floats]:
        return self.design.reduce(_normal, self._spread(weights), self._spread(beta))

    def take(self, indices: Indices) -> Rows:
        design = self.design
        indices = _in_source(indices, self.picked)
        size = len(indices) * design.width
        is_most = len(indices) > _MOST_COPIED * design.n_rows
        small_size = max(
            FEW_NUMBERS // 2,
            _FEW_EACH * design.n_rows,
            _FEW_EACH * design.width * min(design.width, _MOST_COLUMNS),
        )
        most_dense = _FEW_SPARSE if design.is_sparse and is_most else small_size
        if size <= most_dense:
            return InMemory(design.take(indices).dense())
        if is_most or (self.out_of_core and size > _MOST_FROM_DISK * small_size):
            return replace(self, picked=indices)
        # A copy in the type and format of X takes less memory, and more time.
        return InBlocks(design.subset(indices), out_of_core=False)

    def array(self) -> None:
        return None


@dataclass(frozen=True)
class Nystroem:
    """`Rows` of a 1 and then Nyström's features, computed from the rows of X in each pass.

    Rows that are taken are held as features if those fit in `room` bytes.
    """

    landmarks: Landmarks
    X: Matrix
    room: int
    out_of_core: bool
    picked: Indices | None = None

    def _pass(self, function: Callable[..., Any], values: Floats) -> Any:
        spread = _spread(values, self.picked, self.X.shape[0])
        return stored_rows(self.X).fold(function, [spread], add)

    def both(self, theta: Floats, beta: Floats) -> tuple[Floats, Floats]:
        whitening = self.landmarks.whitening
        values, sums = self._pass(partial(self.landmarks.products, whitening @ theta[1:]), beta)
        scores = _pick(np.concatenate(values), self.picked) + theta[0]
        return scores, np.append(beta.sum(), sums @ whitening)

    def dot(self, theta: Floats) -> Floats:
        n_rows = self.X.shape[0] if self.picked is None else len(self.picked)
        scores, _ = self.both(theta, np.zeros(n_rows))
        return scores

    def tdot(self, beta: Floats) -> Floats:
        zeros = np.zeros(1 + self.landmarks.whitening.shape[1])
        if not beta.any():
            return zeros
        _, sums = self.both(zeros, beta)
        return sums

    def normal(self, weights: Floats, beta: Floats) -> tuple[Floats, Floats]:
        return self._pass(self.landmarks.gram, weights), self.tdot(beta)

    def take(self, indices: Indices) -> Rows:
        indices = _in_source(indices, self.picked)
        n_rows, n_columns = self.X.shape
        features_fit = 8 * len(indices) * self.landmarks.Z.shape[0] <= self.room
        is_bulk = len(indices) * n_columns > max(FEW_NUMBERS, self.room // 8)
        is_most = len(indices) > _MOST_COPIED * n_rows
        if self.out_of_core and is_bulk:
            return replace(self, picked=indices)
        if is_most and (is_lazy(self.X) or not features_fit):
            return replace(self, picked=indices)
        X = stored_rows(self.X).take(indices)
        if features_fit:
            return InMemory(self.landmarks.features(X))
        return Nystroem(self.landmarks, X, self.room, out_of_core=False)

    def array(self) -> None:
        return None


def _in_source(indices: Indices, picked: Indices | None) -> Indices:
    """From indices among the `picked` rows to indices among all."""
    return indices if picked is None else picked[indices]


def _pick(values: Matrix, picked: Indices | None) -> Matrix:
    """From values of all rows to those of the `picked` ones."""
    return values if picked is None else values[picked]


def _spread(values: Floats, picked: Indices | None, n_rows: int) -> np.ndarray:
    """From values of the `picked` rows to their sums in each of all `n_rows`."""
    return values if picked is None else np.bincount(picked, values, n_rows)


def _both(theta: Floats, block: Block, beta: Floats) -> tuple[list[Floats], Floats]:
    return [block.dot(theta)], block.tdot(beta)


def _normal(block: Block, weights: Floats, beta: Floats) -> tuple[Floats, Floats]:
    sums = block.tdot(beta)
    used = weights > 0
    if 2 * np.count_nonzero(used) < len(block):
        return Block(block.raw[used], block.scaling).gram(weights[used]), sums
    return block.gram(weights), sums
