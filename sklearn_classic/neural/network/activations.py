"""Activation functions f(z), and their derivatives.

Each writes into a separate array, `out`. A derivative is computed from the unit's output.
These run in every step, so they pass `out` to NumPy by position, as its last argument.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Floats

Elementwise = Callable[[Floats, Floats], Floats]


@dataclass(frozen=True)
class Activation:
    """A function with its derivative, if any. `gain` scales the initial weights that feed it."""

    apply: Elementwise
    derivative: Elementwise | None
    gain: float = 1.0


def relu(z: Floats, out: Floats) -> Floats:
    out.fill(0)  # NumPy vectorises the maximum of two arrays, but not of an array and a number.
    return np.maximum(z, out, out=out)


def sigmoid(z: Floats, out: Floats) -> Floats:
    """1 / (1 + exp(-z)) as (1 + tanh(z / 2)) / 2, which is vectorised and never denormal."""
    np.multiply(z, 0.5, out)
    np.tanh(out, out)
    out += 1.0
    out *= 0.5
    return out


def sigmoid_derivative(a: Floats, out: Floats) -> Floats:
    return np.multiply(a, np.subtract(1.0, a, out), out)


def tanh_derivative(a: Floats, out: Floats) -> Floats:
    return np.subtract(1.0, np.square(a, out), out)


def step(z: Floats, out: Floats) -> Floats:
    return np.greater(z, 0.0, out)


ACTIVATIONS = {
    "relu": Activation(relu, derivative=step),
    # At 0 the sigmoid is a quarter as steep as the others.
    "sigmoid": Activation(sigmoid, sigmoid_derivative, gain=4.0),
    "tanh": Activation(np.tanh, tanh_derivative),
    "step": Activation(step, derivative=None),
}
