"""Standardised inputs, and the first layer that goes with them.

A layer (W, b) on (x - mean) / scale is the layer (W / scale, b - mean·W / scale) on x itself. So
the scaling folds into the weights, and only the clipping of wild values remains a step of its own.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from ...core.arrays import Floats, Matrix, shifted
from ..network.forward import Layer, Network
from .scaling import MAX_PRESERVED, Scaling

# A column should move a typical unit's pre-activation by no more than this. Without the bound, the
# weights of a column whose spread keeps growing, such as the time, would grow with it.
_MAX_EFFECT = 2.0
# Standardising the rows anew in each epoch slows it by about a tenth, so a table that fits easily
# in memory is standardised once.
_LARGEST_COPY_BYTES = 2**29


@dataclass(frozen=True)
class InputScaling(Scaling):
    """The network is trained on (clip(x, low, high) - mean) / scale.

    The bounds are infinite, except in a column that has had wild values. `mean` lies between them.
    """

    low: Floats
    high: Floats

    @classmethod
    def identity(cls, n_columns: int, dtype: DTypeLike) -> "InputScaling":
        infinity = np.full(n_columns, np.inf, dtype)
        return cls(np.zeros(n_columns, dtype), np.ones(n_columns, dtype), -infinity, infinity)

    @property
    def clips(self) -> bool:
        return bool(np.isfinite(self.high).any())

    @property
    def is_identity(self) -> bool:
        return not (self.clips or self.mean.any() or (self.scale != 1).any())

    def equals(self, other: "InputScaling") -> bool:
        return all(map(np.array_equal, vars(self).values(), vars(other).values()))

    def centred(self, X: Matrix) -> Matrix:
        """A copy of the rows, clipped and centred. Sparse rows fill only the centred columns."""
        low = self.low - self.mean
        high = self.high - self.mean
        if sparse.issparse(X):
            rows = shifted(X, self.mean).astype(np.result_type(X.dtype, self.mean), copy=False)
            np.clip(rows.data, low[rows.indices], high[rows.indices], out=rows.data)
            return rows
        rows = X - self.mean
        return np.clip(rows, low, high, out=rows) if self.clips else rows

    def standardized(self, X: Matrix) -> Matrix:
        """A copy of the rows, as the network is trained on them."""
        # Only a row of weight 0 can overflow, and training never reads it.
        with np.errstate(over="ignore"):
            rows = self.centred(X)
            if sparse.issparse(rows):
                rows.data /= self.scale[rows.indices]
            else:
                rows /= self.scale
        return rows

    def training_rows(self, X: Matrix) -> Matrix:
        """Standardised rows: a copy, unless X is a memory map or too large to hold twice."""
        if sparse.issparse(X):
            return self.standardized(X)
        if _is_memory_mapped(X) or X.size * self.mean.itemsize > _LARGEST_COPY_BYTES:
            return StandardizedRows(X, self)
        return self.standardized(X)

    def folded(self, layer: Layer) -> Layer:
        """A layer on standardised rows, as a layer on raw rows.

        Its biases are float64, as they must cancel the large sums of a column like a Unix time.
        """
        weights = layer.weights / self.scale[:, None]
        return Layer(weights, layer.biases - _product(self.mean, weights))

    def unfolded(self, layer: Layer) -> Layer:
        """A layer on raw rows, as a layer on standardised rows."""
        return Layer(layer.weights * self.scale[:, None], self.on_centred_rows(layer).biases)

    def on_centred_rows(self, layer: Layer) -> Layer:
        """A layer on raw rows, as a layer on centred rows, whose sums are safe in float32."""
        biases = layer.biases + _product(self.mean, layer.weights)
        return Layer(layer.weights, biases.astype(layer.weights.dtype))

    def raw_gradient(self, gradient: Layer) -> Floats:
        """From the derivatives by a layer on standardised rows, those by its folded weights."""
        return gradient.weights * self.scale[:, None] + np.outer(self.mean, gradient.biases)

    def convert(self, network: Network, new: "InputScaling", preserve_all: bool) -> Network:
        """A network that was trained in this scaling, with its first layer in the `new` one.

        Each column acts on the predictions as before, unless that would leave its weights far too
        large or too small to learn with. Such a column keeps its weights, in the new units.
        """
        weights, biases = network.layer(0)
        typical_weights = np.sqrt(np.square(weights).mean(axis=1))
        effect = new.extent(self) * typical_weights
        is_trainable = (effect <= _MAX_EFFECT) & (self.extent(new) <= MAX_PRESERVED)
        preserved = preserve_all | is_trainable
        factor = np.where(preserved, new.scale / self.scale, 1)
        shift = np.where(preserved, (new.mean.astype(np.float64) - self.mean) / self.scale, 0)
        biases = (biases + _product(shift, weights)).astype(biases.dtype)
        return network.with_layer(0, Layer(weights * factor[:, None], biases))


class StandardizedRows:
    """Dense rows that are standardised as they are read."""

    def __init__(self, X: Matrix, scaling: InputScaling) -> None:
        self.X = X
        self.scaling = scaling
        self.shape = X.shape
        self.dtype = np.result_type(X.dtype, scaling.mean)

    def __getitem__(self, rows: Any) -> Floats:
        return self.scaling.standardized(self.X[rows])


def _is_memory_mapped(array: object) -> bool:
    """Whether this is a memory map, or a view of one, as checking X leaves it."""
    if isinstance(array, np.memmap):
        return True
    return isinstance(array, np.ndarray) and _is_memory_mapped(array.base)


def _product(vector: Floats, weights: Floats) -> Floats:
    """vector·weights in float64. It skips the zeros, which are most of a wide table's means."""
    used = np.flatnonzero(vector)
    return vector[used].astype(np.float64) @ weights[used]
