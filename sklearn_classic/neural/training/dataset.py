"""A training or validation set. Rows are picked out by index, so X is never reordered."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy import sparse

from ...core.arrays import Floats, Indices, Matrix, row_slices
from ...core.design.moments import Moments, column_moments
from ..network.forward import Network
from .input_units import ranges_in_tiles

# Small batches are handled in groups of about this size, which stay in the fastest caches.
GROUP_BYTES = 2**19
# Enough rows to estimate an order of magnitude, of the loss or of a column.
_SAMPLED_ROWS = 128


@dataclass(frozen=True)
class Dataset:
    """The `rows` of X, y and `weights` that are in use.

    y is a matrix of targets, or a vector of class codes, which `targets` expands as needed. For a
    stack of networks, `rows` has a row for each.
    """

    X: Matrix
    y: NDArray[Any]
    n_outputs: int
    weights: Floats
    rows: Indices

    @classmethod
    def stack(cls, sets: Sequence["Dataset"]) -> "Dataset":
        """Join dense datasets of one length, for a stack. One that is repeated is copied once."""
        if len(sets) == 1:
            return sets[0]
        parts = {id(part): part for part in sets}
        starts = {}
        n_rows = 0
        for key, part in parts.items():
            starts[key] = n_rows
            n_rows += len(part.y)
        # Slicing reads the rows that are standardised on demand.
        X = np.concatenate([part.X[:] for part in parts.values()])
        y = np.concatenate([part.y for part in parts.values()])
        weights = np.concatenate([part.weights for part in parts.values()])
        rows = np.stack([part.rows + starts[id(part)] for part in sets])
        return cls(X, y, sets[0].n_outputs, weights, rows)

    @property
    def dtype(self) -> np.dtype:
        """The type that a new network for these rows computes in."""
        return np.dtype(np.float32 if self.X.dtype == np.float32 else np.float64)

    @cached_property
    def total_weight(self) -> Floats:
        return self.weights[self.rows].sum(axis=-1)

    @cached_property
    def effective_columns(self) -> float:
        """The number of columns, where one of less than unit variance counts as its variance."""
        weights = np.zeros_like(self.weights)
        weights[self.rows] = self.weights[self.rows]
        return float(np.fmin(ranges_in_tiles(self.X, weights).variance, 1).sum())

    def targets(self, rows: Indices, dtype: DTypeLike) -> Floats:
        if self.y.ndim == 2:
            return np.ascontiguousarray(self.y[rows], dtype)
        if self.n_outputs == 1:
            return self.y[rows].astype(dtype)[:, None]
        one_hot = np.zeros((len(rows), self.n_outputs), dtype)
        one_hot[np.arange(len(rows)), self.y[rows]] = 1
        return one_hot

    def minibatches(self, size: int, rng: np.random.Generator) -> tuple[Indices, Indices]:
        """Shuffled row indices: the full batches, and the shorter last one, which may be empty.

        Each is an array (batches, rows), or for a stack (batches, networks, rows).
        """
        *stack, n_rows = self.rows.shape
        rows = self.rows.take(rng.permutation(n_rows), axis=-1)
        end = n_rows // size * size
        full = rows[..., :end].reshape(*stack, -1, size).swapaxes(0, -2)
        last = rows[None, ..., end:]
        return np.ascontiguousarray(full), last

    def read(self, batches: Indices, dtype: DTypeLike) -> Iterator[Matrix]:
        """The rows of X for each of `batches`."""
        if sparse.issparse(self.X):
            yield from (self.X[rows].astype(dtype, copy=False) for rows in batches)
            return
        for group in row_slices(len(batches), batches[0].size * self.X.shape[1], GROUP_BYTES):
            yield from np.ascontiguousarray(self.X[batches[group]], dtype)

    def sample(self) -> "Dataset":
        """A few evenly spaced rows."""
        return replace(self, rows=self.rows[:: math.ceil(len(self.rows) / _SAMPLED_ROWS)])

    def split(self, fraction: float, rng: np.random.Generator) -> tuple["Dataset", "Dataset"]:
        """A stratified split into training and validation rows: `fraction` of each class."""
        shuffled = rng.permutation(self.rows)
        codes = self.y[shuffled] if self.y.ndim == 1 else np.zeros(len(shuffled))
        strata = [shuffled[codes == code] for code in np.unique(codes)]
        held = np.concatenate([rows[: _n_held_out(len(rows), fraction)] for rows in strata])
        if len(held) == 0:
            raise ValueError(
                f"early_stopping=True has no row to spare for validation (n_samples = "
                f"{len(self.rows)}). Give it more rows, or set early_stopping=False."
            )
        training = replace(self, rows=np.setdiff1d(self.rows, held))
        validation = replace(self, rows=np.sort(held))
        return training, validation

    def mean_loss(self, network: Network) -> float:
        """The weighted mean loss on these rows, with no dropout and no regularisation."""
        dtype = network.weights[0].dtype
        total = 0.0
        for block in network.blocks(self.X, len(self.rows)):
            rows = self.rows[block]
            scores = network.forward(self.X[rows].astype(dtype, copy=False))[-1]
            losses = network.loss.values(scores, self.targets(rows, dtype))
            total += float(self.weights[rows] @ losses)
        return float(total / self.total_weight)

    def constant_loss(self, network: Network) -> float:
        """The mean loss of the best prediction that ignores X: the weighted mean target."""
        moments = Moments(0.0, np.zeros(self.n_outputs), np.zeros(self.n_outputs))
        for block in row_slices(len(self.rows), self.n_outputs):
            rows = self.rows[block]
            moments += column_moments(self.targets(rows, np.float64), self.weights[rows])
        return network.loss.constant_loss(moments.mean, moments.variance)

    def objective(self, network: Network, k: float) -> float:
        """The mean loss plus k·‖w‖²."""
        loss = self.mean_loss(network)
        if k == 0:
            return loss
        return loss + k * sum(float(np.square(np.linalg.norm(W))) for W in network.weights)


def _n_held_out(n_rows: int, fraction: float) -> int:
    """A class gives at least one row for validation, but never its last."""
    return min(max(1, round(fraction * n_rows)), n_rows - 1)
