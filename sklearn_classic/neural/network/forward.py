"""A multilayer perceptron and its forward pass.

Each layer turns its inputs a into pre-activations z = a·W + b. A hidden layer passes on f(z). The
output layer's z are the scores (logits), which its loss turns into outputs.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...core.arrays import Floats, Matrix, row_slices
from .activations import Activation
from .losses import Loss


class Layer(NamedTuple):
    """Weights, inputs by units, and a bias for each unit."""

    weights: Floats
    biases: Floats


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

    def layer(self, index: int) -> Layer:
        return Layer(self.weights[index], self.biases[index])

    def with_layer(self, index: int, layer: Layer) -> "Network":
        """This network with one layer replaced. The two share the other arrays."""
        weights = list(self.weights)
        biases = list(self.biases)
        weights[index], biases[index] = layer
        return replace(self, parameters=weights + biases)

    def copy(self) -> "Network":
        return Network([array.copy() for array in self.parameters], self.activation, self.loss)

    def forward(self, X: Matrix) -> list[Floats]:
        """The activations of each hidden layer, and last the scores of the output layer."""
        a = X if X.dtype == np.float32 else X.astype(np.float64, copy=False)
        n_hidden = len(self.weights) - 1
        outputs = []
        for layer, (W, b) in enumerate(zip(self.weights, self.biases, strict=True)):
            z = a @ W
            z += b
            a = self.activation.apply(z, np.empty_like(z)) if layer < n_hidden else z
            outputs.append(a)
        return outputs

    def blocks(self, X: Matrix, n_rows: int) -> list[slice]:
        """Slices of `n_rows` rows, small enough that X and every layer fit in a block."""
        n_inputs = 0 if sparse.issparse(X) else X.shape[1]
        return row_slices(n_rows, max(n_inputs, *map(len, self.biases)))
