"""One pass over the rows: the hot loop, with the buffers that it reuses."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from scipy import sparse

from ..core.arrays import Floats, Indices
from .buffers import Packed
from .examples import Examples
from .network import Backpropagation, Network, dropout_mask
from .optimizers import Optimizer

# Targets, shares and losses are worked out for a stretch of batches of about this many rows at
# once, as the cost of a call is most of the cost of a small batch. A batch of more rows than this
# is summed in pieces, so that even the full batch never copies X whole.
_STRETCH_ROWS = 2048


@dataclass(frozen=True)
class UpdateRule:
    """What one step does. A row of weight `unit_weight` counts as one row of its batch."""

    optimizer: type[Optimizer]
    momentum: float
    batch_size: int
    k: float
    dropout: float
    unit_weight: float


class Learner:
    """Trains a copy of `network`, going on from an optimizer's `memory` after `steps` steps."""

    def __init__(
        self,
        network: Network,
        memory: Sequence[Sequence[Floats]],
        steps: int,
        examples: Examples,
        rule: UpdateRule,
    ) -> None:
        self.examples, self.rule = examples, rule
        parameters, gradient = Packed(network.parameters), Packed(network.parameters)
        zeros = [np.broadcast_to(array.dtype.type(0), array.shape) for array in parameters.arrays]
        self.memory = [Packed(kept) for kept in memory or [zeros] * rule.optimizer.n_memories]
        self.network = replace(network, parameters=parameters.arrays)
        self.optimizer = rule.optimizer(
            parameters.flat,
            gradient.flat,
            [kept.flat for kept in self.memory],
            steps,
            rule.momentum,
        )
        self.parameters, self.gradient, self.dtype = parameters, gradient, parameters.flat.dtype

        penalised = slice(parameters.starts[len(network.weights)])
        self.weights, self.weight_gradient = parameters.flat[penalised], gradient.flat[penalised]
        self.scratch = np.empty_like(self.weights) if rule.k else None
        is_sparse = sparse.issparse(examples.X)
        self.backpropagation = cache(
            partial(Backpropagation, self.network, gradient.arrays, sparse_input=is_sparse)
        )

    def epoch(self, rates: Floats, rng: np.random.Generator) -> float:
        """Take a step at each rate. Returns the mean of the objective that the steps met."""
        size, rows = self.rule.batch_size, rng.permutation(self.examples.rows)
        n_whole, n_batches = len(rows) // size, max(1, _STRETCH_ROWS // size)
        whole, rest = rows[: n_whole * size].reshape(n_whole, size), rows[None, n_whole * size :]
        total = sum(
            self._stretch(whole[first : first + n_batches], rates[first:], rng)
            for first in range(0, n_whole, n_batches)
        )
        if rest.size:
            total += self._stretch(rest, rates[n_whole:], rng)
        return total / float(self.examples.weights[rows].sum())

    def is_finite(self) -> bool:
        """Tell whether the parameters and the optimizer's memory are free of overflow."""
        return all(np.isfinite(packed.flat).all() for packed in (self.parameters, *self.memory))

    def _stretch(self, batches: Indices, rates: Floats, rng: np.random.Generator) -> float:
        """Step on each row of `batches`. Returns the weighted sum of the objective over them."""
        k, (n_batches, size) = self.rule.k, batches.shape
        rates = rates[:n_batches]
        gains = self.optimizer.gains(rates)
        steps = zip(rates.tolist(), gains.tolist(), strict=True)
        penalty = k * self.network.squared_norm() * self.examples.weights[batches].sum() if k else 0

        def step() -> None:
            rate, gain = next(steps)
            if k:
                self.weight_gradient += np.multiply(self.weights, 2 * k * gain, self.scratch)
            self.optimizer.step(rate)

        if size <= _STRETCH_ROWS:
            return float(penalty + self._sweep(batches, gains / size, rng, step))
        total = np.zeros_like(self.gradient.flat)
        add = partial(np.add, total, self.gradient.flat, total)
        pieces = np.array_split(batches, math.ceil(size / _STRETCH_ROWS), axis=1)
        loss = sum(self._sweep(piece, gains / size, rng, add) for piece in pieces)
        self.gradient.flat[:] = total
        step()
        return float(penalty + loss)

    def _sweep(
        self, batches: Indices, factors: Floats, rng: np.random.Generator, use: Callable[[], object]
    ) -> float:
        """Find each batch's summed gradient times its factor, and `use` it. Returns their loss."""
        rule, (n_batches, size) = self.rule, batches.shape
        weights = self.examples.weights[batches]
        targets = self.examples.targets(batches.ravel(), self.dtype)
        # A share for each output, as broadcasting a column would cost more than the product.
        scores, shares = np.empty_like(targets), np.empty_like(targets)
        shares[:] = (weights / rule.unit_weight * factors[:, None]).reshape(-1, 1)
        backpropagate = self.backpropagation(size)
        draw_mask = partial(dropout_mask, rule.dropout, rng) if rule.dropout else None

        inputs = self.examples.read(batches, self.dtype)
        by_batch = (array.reshape(n_batches, size, -1) for array in (targets, shares, scores))
        for X, y, share, z in zip(inputs, *by_batch, strict=True):
            backpropagate(X, y, share, z, draw_mask)
            use()
        return float(weights.ravel() @ self.network.loss.values(scores, targets))
