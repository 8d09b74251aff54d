"""Output layers, each with its loss. Scores z, outputs a and targets y are rows by outputs."""

from typing import Protocol

import numpy as np
from scipy.special import expit, softmax

from ..core.arrays import Floats
from .activations import sigmoid

# A class this far behind the leader has a probability that rounding cannot see. Holding it there
# keeps denormal numbers, which slow the processor manyfold, out of the backward pass.
_FAR_BEHIND = {
    np.dtype(kind): np.array(2 * np.log(np.finfo(kind).eps), kind)
    for kind in (np.float32, np.float64)
}


class Loss(Protocol):
    def outputs(self, z: Floats) -> Floats:
        """The output layer's activations."""

    def values(self, z: Floats, y: Floats) -> Floats:
        """The loss of each row."""

    def error_terms(self, z: Floats, y: Floats, delta: Floats) -> None:
        """Write the derivative of each row's loss by its scores into `delta`."""


class SquaredError:
    """Linear outputs under ½‖y - a‖²."""

    def outputs(self, z: Floats) -> Floats:
        return z

    def values(self, z: Floats, y: Floats) -> Floats:
        return 0.5 * np.square(y - self.outputs(z)).sum(axis=1)

    def error_terms(self, z: Floats, y: Floats, delta: Floats) -> None:
        np.subtract(z, y, delta)


class SigmoidSquaredError(SquaredError):
    """Sigmoid outputs under ½‖y - a‖²."""

    def outputs(self, z: Floats) -> Floats:
        return expit(z)

    def error_terms(self, z: Floats, y: Floats, delta: Floats) -> None:
        a = sigmoid(z, delta)
        np.multiply(a - y, a - a * a, delta)


class SigmoidCrossEntropy:
    """One sigmoid output under -y ln a - (1 - y) ln(1 - a)."""

    def outputs(self, z: Floats) -> Floats:
        return expit(z)

    def values(self, z: Floats, y: Floats) -> Floats:
        return np.logaddexp(0, (1 - 2 * y) * z)[:, 0]

    def error_terms(self, z: Floats, y: Floats, delta: Floats) -> None:
        np.subtract(sigmoid(z, delta), y, delta)


class SoftmaxCrossEntropy:
    """Softmax outputs under -Σ y ln a."""

    def outputs(self, z: Floats) -> Floats:
        return softmax(z, axis=1)

    def values(self, z: Floats, y: Floats) -> Floats:
        behind = z - z.max(axis=1, keepdims=True)
        return np.log(np.exp(behind).sum(axis=1)) - (y * behind).sum(axis=1)

    def error_terms(self, z: Floats, y: Floats, delta: Floats) -> None:
        np.subtract(z, np.maximum.reduce(z, axis=1, keepdims=True), delta)
        np.maximum(delta, _FAR_BEHIND[z.dtype], out=delta)
        np.exp(delta, delta)
        delta /= np.add.reduce(delta, axis=1, keepdims=True)
        delta -= y
