"""Update rules. Each works in place on one vector that holds all the parameters."""

import math
from collections.abc import Sequence

import numpy as np

from ..core.arrays import Floats

# Adam makes ten passes. Over pieces of this size, all but the first find their data in cache.
_PIECE_BYTES = 2**18
# Nothing decays from `_flush`'s threshold to a denormal number in this many steps at 0.9 a step.
_FLUSH_PERIOD = 128


class Optimizer:
    """A rule, with the `memory` that it carries from step to step: vectors like `parameters`."""

    usual_rate: float
    n_memories = 0

    def __init__(
        self,
        parameters: Floats,
        gradient: Floats,
        memory: Sequence[Floats],
        steps: int,
        momentum: float,
    ) -> None:
        self.steps = steps
        self.momentum = momentum
        size = _PIECE_BYTES // parameters.itemsize
        self.pieces = [
            [vector[start : start + size] for vector in (parameters, gradient, *memory)]
            for start in range(0, len(parameters), size)
        ]

    def gains(self, rates: Floats) -> Floats:
        """The factor that each step wants its gradient multiplied by.

        Backpropagation applies it to the output's error terms, saving a pass over the weights.
        """
        return rates

    def step(self, rate: float) -> None:
        """Move the parameters, using up the gradient."""
        self.steps += 1
        self._update(rate)
        if self.steps % _FLUSH_PERIOD == 0:
            for parameters, _, *memory in self.pieces:
                for vector in (parameters, *memory):
                    _flush(vector)

    def _update(self, rate: float) -> None:
        raise NotImplementedError


class GradientDescent(Optimizer):
    """r ← r - eta·g."""

    usual_rate = 0.01

    def _update(self, rate: float) -> None:
        for parameters, move in self.pieces:
            parameters -= move


class Momentum(GradientDescent):
    """v ← momentum·v + eta·g, then r ← r - v."""

    n_memories = 1

    def _update(self, rate: float) -> None:
        for parameters, move, velocity in self.pieces:
            velocity *= self.momentum
            velocity += move
            parameters -= velocity


class Adam(Optimizer):
    """Kingma and Ba's rule, with their constants.

    It keeps decayed sums of g and g² where they keep averages, which saves two passes: the
    factors that turn sums into unbiased averages go into the rate and epsilon.
    """

    usual_rate = 0.001
    n_memories = 2
    BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8

    def gains(self, rates: Floats) -> Floats:
        return np.ones_like(rates)

    def _update(self, rate: float) -> None:
        to_mean = (1 - self.BETA_1) / (1 - self.BETA_1**self.steps)
        to_root_mean = math.sqrt((1 - self.BETA_2) / (1 - self.BETA_2**self.steps))
        for parameters, gradient, sums, squares in self.pieces:
            sums *= self.BETA_1
            sums += gradient
            squares *= self.BETA_2
            squares += np.square(gradient, gradient)
            move = np.sqrt(squares, gradient)
            move += self.EPSILON / to_root_mean
            np.divide(sums, move, move)
            move *= rate * to_mean / to_root_mean
            parameters -= move


def choose_optimizer(name: str, momentum: float) -> type[Optimizer]:
    if name == "adam":
        return Adam
    return Momentum if momentum else GradientDescent


def _flush(vector: Floats) -> None:
    """Zero what is about to become denormal, as all that belongs to a dead unit does in time."""
    limits = np.finfo(vector.dtype)
    vector *= np.abs(vector) > limits.tiny / limits.eps**2
