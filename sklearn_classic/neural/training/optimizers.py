"""Optimizers: stochastic gradient descent, plain or with heavy-ball momentum, and Adam.

Each works in place on one vector that holds all the parameters, or a row for each network of a
stack. In every step they pass `out` to NumPy by position, as its last argument.
"""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from ...core.arrays import Floats

# A number, or a column with one for each network of a stack.
PerNetwork: TypeAlias = float | Floats

# At a decay of 0.9 a step, what `_flush_to_zero` keeps is not yet denormal after this many steps.
_FLUSH_PERIOD = 128


class GradientDescent:
    """r ← r - eta·g. Its variants keep a `state` from step to step: vectors like `parameters`."""

    default_rate = 0.01
    n_state_vectors = 0

    def __init__(
        self,
        parameters: Floats,
        gradient: Floats,
        state: Sequence[Floats],
        steps: int,
        momentum: float,
    ) -> None:
        self.steps = steps
        self.momentum = momentum
        self.parameters = parameters
        self.gradient = gradient
        self.state = state

    def gradient_scales(self, rates: Floats) -> Floats:
        """For each step, the factor by which `step` expects the gradient to be multiplied.

        Backpropagation applies it to the output's error terms, saving a pass over the weights.
        """
        return rates

    def step(self, rate: PerNetwork) -> None:
        """Update the parameters. This may overwrite the gradient."""
        self.steps += 1
        self._update(rate)
        if self.steps % _FLUSH_PERIOD == 0:
            for vector in (self.parameters, *self.state):
                _flush_to_zero(vector)

    def _update(self, rate: PerNetwork) -> None:
        self.parameters -= self.gradient


class Momentum(GradientDescent):
    """v ← momentum·v + eta·g, then r ← r - v."""

    n_state_vectors = 1

    def _update(self, rate: PerNetwork) -> None:
        (velocity,) = self.state
        velocity *= self.momentum
        velocity += self.gradient
        self.parameters -= velocity


class Adam(GradientDescent):
    """Adam, with its usual constants.

    It keeps decayed sums of g and g² in place of moving averages, which saves two passes: the
    factors that turn sums into bias-corrected moments go into the rate and epsilon.
    """

    default_rate = 0.001
    n_state_vectors = 2
    BETA_1 = 0.9
    BETA_2 = 0.999
    EPSILON = 1e-8

    def gradient_scales(self, rates: Floats) -> Floats:
        return np.ones_like(rates)

    def _update(self, rate: PerNetwork) -> None:
        to_mean = (1 - self.BETA_1) / (1 - self.BETA_1**self.steps)
        to_root_mean = math.sqrt((1 - self.BETA_2) / (1 - self.BETA_2**self.steps))
        gradient = self.gradient
        sums, squares = self.state
        sums *= self.BETA_1
        sums += gradient
        squares *= self.BETA_2
        # From here on the gradient's array is reused: for g², and then for the update.
        squares += np.square(gradient, gradient)
        update = np.sqrt(squares, gradient)
        update += self.EPSILON / to_root_mean
        np.divide(sums, update, update)
        update *= np.asarray(rate * to_mean / to_root_mean, update.dtype)
        self.parameters -= update


def choose_optimizer(name: str, momentum: float) -> type[GradientDescent]:
    if name == "adam":
        return Adam
    return Momentum if momentum else GradientDescent


def _flush_to_zero(vector: Floats) -> None:
    """Zero tiny values before they decay into slow denormal numbers, as a dead unit's do."""
    limits = np.finfo(vector.dtype)
    vector *= np.abs(vector) > limits.tiny / limits.eps**2
