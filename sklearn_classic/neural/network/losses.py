"""Output layers, each with its loss. Logits z, outputs a and targets y are rows by outputs.

Error terms may have one more axis in front, for a stack of networks.
"""

import math
from functools import cache
from typing import Protocol

import numpy as np
from scipy.special import entr, expit, softmax

from ...core.arrays import Floats
from .activations import sigmoid

# The softmax of logits within ± this neither overflows nor underflows, even in float32.
_SAFE_LOGIT = 30.0


class Loss(Protocol):
    def outputs(self, z: Floats) -> Floats:
        """The output layer's activations."""

    def values(self, z: Floats, y: Floats) -> Floats:
        """The loss of each row."""

    def error_terms(self, z: Floats, y: Floats, delta: Floats) -> None:
        """Write the derivative of each row's loss by its logits into `delta`."""

    def constant_loss(self, mean: Floats, variance: Floats) -> float:
        """The mean loss of always predicting `mean`, for targets of that mean and variance."""


class SquaredError:
    """Linear outputs under ½‖y - a‖²."""

    def outputs(self, z: Floats) -> Floats:
        return z

    def values(self, z: Floats, y: Floats) -> Floats:
        return 0.5 * np.square(y - self.outputs(z)).sum(axis=1)

    def error_terms(self, z: Floats, y: Floats, delta: Floats) -> None:
        np.subtract(z, y, delta)

    def constant_loss(self, mean: Floats, variance: Floats) -> float:
        return 0.5 * float(variance.sum())


class SigmoidSquaredError(SquaredError):
    """Sigmoid outputs under ½‖y - a‖²."""

    def outputs(self, z: Floats) -> Floats:
        return expit(z)

    def error_terms(self, z: Floats, y: Floats, delta: Floats) -> None:
        a = sigmoid(z, delta)
        np.multiply(a - y, a - a * a, delta)


class TanhSquaredError(SquaredError):
    """Tanh outputs under ½‖y - a‖²."""

    def outputs(self, z: Floats) -> Floats:
        return np.tanh(z)

    def error_terms(self, z: Floats, y: Floats, delta: Floats) -> None:
        a = np.tanh(z, delta)
        np.multiply(a - y, 1 - a * a, delta)


class SigmoidCrossEntropy:
    """Sigmoid outputs under the binary cross-entropy, -Σ [y ln a + (1 - y) ln(1 - a)]."""

    def outputs(self, z: Floats) -> Floats:
        return expit(z)

    def values(self, z: Floats, y: Floats) -> Floats:
        return np.logaddexp(0, (1 - 2 * y) * z).sum(axis=1)

    def error_terms(self, z: Floats, y: Floats, delta: Floats) -> None:
        np.subtract(sigmoid(z, delta), y, delta)

    def constant_loss(self, mean: Floats, variance: Floats) -> float:
        return float(entr(np.clip([mean, 1 - mean], 0, 1)).sum())


class SoftmaxCrossEntropy:
    """Softmax outputs under -Σ y ln a."""

    def outputs(self, z: Floats) -> Floats:
        return softmax(z, axis=1)

    def values(self, z: Floats, y: Floats) -> Floats:
        # NumPy reduces a long axis many times faster than a short one.
        shifted = np.array(z.T, order="C")
        shifted -= shifted.max(axis=0)
        return np.log(np.exp(shifted).sum(axis=0)) - np.einsum("ij,ji->j", shifted, y)

    def error_terms(self, z: Floats, y: Floats, delta: Floats) -> None:
        if not _is_safe(z):
            z = _made_safe(z)
        np.exp(z, delta)
        delta /= delta @ _column_of_ones(z.shape[-1], z.dtype)  # Faster than `sum`.
        delta -= y

    def constant_loss(self, mean: Floats, variance: Floats) -> float:
        return float(entr(mean).sum())


def _is_safe(z: Floats) -> bool:
    # On a small batch, `argmax` is several times faster than `max`.
    return z.item(z.argmax()) <= _SAFE_LOGIT and z.item(z.argmin()) >= -_SAFE_LOGIT


def _made_safe(z: Floats) -> Floats:
    """A copy of the logits with the same softmax, whose exponentials stay in range."""
    z = z.copy()
    # Shift only the networks that need it, so each gets the same result as if alone.
    for logits in z.reshape(-1, *z.shape[-2:]):
        if not _is_safe(logits):
            logits -= logits.max(axis=1, keepdims=True)
            # Probabilities below eps² are lost in rounding. Clipping them keeps denormal numbers,
            # which are very slow, out of the backward pass.
            np.maximum(logits, 2 * math.log(np.finfo(z.dtype).eps), out=logits)
    return z


@cache
def _column_of_ones(n_rows: int, dtype: np.dtype) -> Floats:
    return np.ones((n_rows, 1), dtype)
