"""The gradient of a minibatch's loss by every weight and bias, by backpropagation.

The error terms δ = ∂loss/∂z start at the output layer, and the chain rule carries them down one
layer at a time. Dropout is inverted: the kept units are scaled up during training.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ...core.arrays import Floats, Matrix
from .forward import Network

# Called as product(left, right, out).
_Product = Callable[[Matrix, Floats, Floats], object]


class Backpropagation:
    """Writes into `gradient` the derivatives of Σ weightᵢ·lossᵢ over a batch of `n_rows` rows.

    Every array may have one more axis in front, for a stack of networks that each have a batch.
    """

    def __init__(
        self, network: Network, gradient: Sequence[Floats], n_rows: int, sparse_input: bool
    ) -> None:
        if network.activation.derivative is None:
            raise ValueError(
                "activation='step' has no gradient to train by: it serves from_weights, for "
                "prediction. Train with 'sigmoid', 'tanh' or 'relu'."
            )
        self.activate = network.activation.apply
        self.differentiate = network.activation.derivative
        self.loss = network.loss
        self.weights = network.weights
        self.biases = [b[..., None, :] for b in network.biases]
        n_layers = len(self.weights)
        self.weight_gradients = gradient[:n_layers]
        self.bias_gradients = gradient[n_layers:]

        # `dot` is quicker to call than `matmul`, but cannot multiply stacks of matrices.
        dtype = self.weights[0].dtype
        is_stack = self.weights[0].ndim == 3
        dense_product = _stacked_product if is_stack else np.ndarray.dot
        self.product: _Product = _sparse_product if sparse_input else dense_product
        ones = np.ones(n_rows, dtype)
        self.sum_rows = partial(np.matmul, ones) if is_stack else ones.dot

        # Each batch reuses these arrays, rows by units: δ, a and f'(z).
        self.deltas = [np.empty((*W.shape[:-2], n_rows, W.shape[-1]), dtype) for W in self.weights]
        self.hidden = [np.empty_like(delta) for delta in self.deltas[:-1]]
        self.derivatives = [np.empty_like(a) for a in self.hidden]

    def __call__(
        self,
        X: Matrix,
        targets: Floats,
        row_weights: Floats,
        scores: Floats,
        draw_mask: Callable[[Floats], Floats] | None = None,
    ) -> None:
        """`row_weights` has a row for each row of X. The output layer's z are left in `scores`."""
        product = self.product
        deltas = self.deltas
        inputs = [X, *self.hidden]

        # 1. The forward pass through the hidden layers.
        for layer, a in enumerate(self.hidden):
            # z borrows the array of the error terms, which are not needed until the backward pass.
            z = deltas[layer]
            derivative = self.derivatives[layer]
            product(inputs[layer], self.weights[layer], z)
            z += self.biases[layer]  # z = inputs·W + b
            self.activate(z, a)  # a = f(z)
            self.differentiate(a, derivative)  # f'(z)
            if draw_mask:
                mask = draw_mask(a)
                a *= mask
                derivative *= mask

        # 2. The output layer, and its error terms.
        product(inputs[-1], self.weights[-1], scores)
        scores += self.biases[-1]
        self.loss.error_terms(scores, targets, deltas[-1])  # δ = ∂loss/∂z
        deltas[-1] *= row_weights

        # 3. The backward pass.
        for layer in reversed(range(len(deltas))):
            product(_transpose(inputs[layer]), deltas[layer], self.weight_gradients[layer])  # aᵀ·δ
            self.sum_rows(deltas[layer], self.bias_gradients[layer])  # Σ δ
            if layer > 0:
                product(deltas[layer], _transpose(self.weights[layer]), deltas[layer - 1])
                deltas[layer - 1] *= self.derivatives[layer - 1]  # δ below = (δ·Wᵀ) ∘ f'(z)


def _transpose(matrices: Matrix) -> Matrix:
    return matrices.T if matrices.ndim == 2 else matrices.swapaxes(1, 2)


def _stacked_product(left: Floats, right: Floats, out: Floats) -> None:
    # `matmul` does not use BLAS for a column times a row, and broadcasting is faster there.
    if left.shape[-1] == 1:
        np.multiply(left, right, out)
    else:
        np.matmul(left, right, out)


def _sparse_product(left: Matrix, right: Floats, out: Floats) -> None:
    out[...] = left @ right


def dropout_mask(rate: float, rng: np.random.Generator, like: Floats) -> Floats:
    """0 for a dropped unit, else 1 / (1 - rate), so that prediction needs no rescaling.

    The networks of a stack share one mask, as they would each draw it from the same seed.
    """
    kept = rng.random(like.shape[-2:], np.float32) >= rate
    return np.multiply(kept, 1 / (1 - rate), dtype=like.dtype)
