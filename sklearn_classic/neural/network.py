"""A multilayer perceptron: its random start, its forward pass, and backpropagation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from ..core.arrays import Floats, Matrix, row_slices
from .activations import Activation
from .buffers import aligned_zeros
from .losses import Loss

# Called as product(left, right, out).
_Product = Callable[[Matrix, Floats, Floats], object]

# `dot` is quicker to call than `matmul`, but clears its output first. It wins on layers this small.
_SMALL_LAYER = 2**15


@dataclass(frozen=True)
class Network:
    """`parameters` lists each layer's weights, inputs by outputs, and then each layer's biases."""

    parameters: Sequence[Floats]
    activation: Activation
    loss: Loss

    @property
    def weights(self) -> Sequence[Floats]:
        return self.parameters[: len(self.parameters) // 2]

    @property
    def biases(self) -> Sequence[Floats]:
        return self.parameters[len(self.parameters) // 2 :]

    def forward(self, X: Matrix) -> list[Floats]:
        """The activations of each hidden layer, and last the scores of the output layer."""
        layers = [X if X.dtype == np.float32 else X.astype(np.float64, copy=False)]
        for W, b in zip(self.weights, self.biases, strict=True):
            z = layers[-1] @ W
            z += b
            layers.append(
                z if W is self.weights[-1] else self.activation.apply(z, np.empty_like(z))
            )
        return layers[1:]

    def blocks(self, X: Matrix, n_rows: int) -> list[slice]:
        """Cut `n_rows` rows like those of X so that no layer of one piece takes much memory."""
        n_inputs = 0 if sparse.issparse(X) else X.shape[1]
        return row_slices(n_rows, max(n_inputs, *map(len, self.biases)))

    def scores(self, X: Matrix) -> Floats:
        return np.concatenate([self.forward(X[rows])[-1] for rows in self.blocks(X, X.shape[0])])

    def squared_norm(self) -> float:
        """The ‖w‖² of the penalty."""
        return sum(float(np.square(np.linalg.norm(W))) for W in self.weights)


def random_parameters(
    sizes: Sequence[int], activation: Activation, dtype: DTypeLike, rng: np.random.Generator
) -> list[Floats]:
    """Glorot and Bengio's uniform start, for layers of `sizes`, the inputs first."""
    shapes = list(pairwise(sizes))
    bounds = np.sqrt(6 / np.sum(shapes, axis=1))
    bounds[:-1] *= activation.gain
    weights = [rng.uniform(-r, r, shape) for r, shape in zip(bounds, shapes, strict=True)]
    biases = [rng.uniform(-r, r, size) for r, size in zip(bounds, sizes[1:], strict=True)]
    return [array.astype(dtype) for array in weights + biases]


class Backpropagation:
    """Writes into `gradient` the derivatives of Σ shareᵢ·lossᵢ over a batch of `n_rows` rows."""

    def __init__(
        self, network: Network, gradient: Sequence[Floats], n_rows: int, sparse_input: bool
    ) -> None:
        weights, biases = network.weights, network.biases
        dtype, depth = weights[0].dtype, len(weights)
        self.activation, self.loss = network.activation, network.loss
        self.product = _choose_product(weights, n_rows, sparse_input)
        self.ones = np.ones(n_rows, dtype)
        self.deltas = [aligned_zeros((n_rows, len(b)), dtype) for b in biases]
        outputs, slopes = (
            [aligned_zeros(delta.shape, dtype) for delta in self.deltas[:-1]] for _ in range(2)
        )
        # Each pass's arrays are lined up here, once: on a small batch every look-up counts.
        # A layer's scores z borrow the array of its error terms, which come later.
        self.hidden = list(zip(weights, biases, self.deltas, outputs, slopes, strict=False))
        self.last = weights[-1], biases[-1], self.deltas[-1]
        self.first = gradient[0], gradient[depth]
        above = weights[1:], gradient[1:depth], gradient[depth + 1 :]
        self.backward = list(zip(*above, outputs, slopes, self.deltas, strict=False))[::-1]

    def __call__(
        self,
        X: Matrix,
        targets: Floats,
        shares: Floats,
        scores: Floats,
        draw_mask: Callable[[Floats], Floats] | None = None,
    ) -> None:
        """`shares` has a row for each row of X. The output layer's scores are left in `scores`."""
        product, inputs = self.product, X
        for W, b, z, a, slope in self.hidden:
            product(inputs, W, z)
            z += b  # z = inputs·W + b
            self.activation.apply(z, a)  # a = f(z)
            self.activation.slope(a, slope)  # f'(z)
            if draw_mask:
                mask = draw_mask(a)
                a *= mask
                slope *= mask
            inputs = a

        W, b, delta = self.last
        product(inputs, W, scores)
        scores += b
        self.loss.error_terms(scores, targets, delta)  # δ = ∂loss/∂z
        delta *= shares

        for W, dW, db, a, slope, delta_below in self.backward:
            product(a.T, delta, dW)  # ∂/∂W = aᵀ·δ
            self.ones.dot(delta, db)  # ∂/∂b = Σ δ
            product(delta, W.T, delta_below)
            delta = np.multiply(delta_below, slope, delta_below)  # δ below = (δ·Wᵀ) ∘ f'(z)

        dW, db = self.first
        product(X.T, delta, dW)
        self.ones.dot(delta, db)


def _choose_product(weights: Sequence[Floats], n_rows: int, sparse_input: bool) -> _Product:
    if sparse_input:
        return _sparse_product
    # `matmul` keeps the product of a column and a row from BLAS.
    if n_rows == 1 or max(W.size for W in weights) <= _SMALL_LAYER:
        return np.ndarray.dot
    return np.matmul


def _sparse_product(left: Matrix, right: Floats, out: Floats) -> None:
    out[...] = left @ right


def dropout_mask(rate: float, rng: np.random.Generator, like: Floats) -> Floats:
    """0 for a dropped unit, else 1 / (1 - rate), so that prediction needs no rescaling."""
    kept = rng.random(like.shape, np.float32) >= rate
    return np.multiply(kept, 1 / (1 - rate), dtype=like.dtype)
