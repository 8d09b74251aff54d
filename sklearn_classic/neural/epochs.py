"""One pass over the rows: the hot loop, with the buffers that it reuses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from ..core.arrays import Floats, Indices
from .buffers import Order, Packed
from .examples import Examples
from .network import Backpropagation, Network, dropout_mask
from .optimizers import Optimizer

# Targets, shares and losses are worked out for a stretch of batches of about this many rows at
# once, as the cost of a call is most of the cost of a small batch.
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
        is_sparse = sparse.issparse(examples.X)
        # SciPy's products want each input's weights side by side; BLAS's, each unit's.
        order: Order = "C" if is_sparse else "F"
        parameters, gradient = (Packed(network.parameters, order) for _ in range(2))
        zeros = [np.broadcast_to(array.dtype.type(0), array.shape) for array in parameters.arrays]
        self.memory = [
            Packed(kept, order) for kept in memory or [zeros] * rule.optimizer.n_memories
        ]
        self.network = replace(network, parameters=parameters.arrays)
        self.optimizer = rule.optimizer(
            parameters.flat,
            gradient.flat,
            [kept.flat for kept in self.memory],
            steps,
            rule.momentum,
        )
        self.parameters, self.dtype = parameters, parameters.flat.dtype

        penalised = slice(parameters.starts[len(network.weights)])
        self.weights, self.weight_gradient = parameters.flat[penalised], gradient.flat[penalised]
        self.scratch = np.empty_like(self.weights) if rule.k else None
        self.passes = {
            size: (
                examples.reader(size, self.dtype),
                Backpropagation(self.network, gradient.arrays, size, is_sparse),
            )
            for size in {rule.batch_size, len(examples.rows) % rule.batch_size} - {0}
        }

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
        rule, (n_batches, size) = self.rule, batches.shape
        read, backpropagate = self.passes[size]
        rates = rates[:n_batches]
        gains = self.optimizer.gains(rates)
        weights = self.examples.weights[batches]
        shares = (weights / rule.unit_weight * (gains[:, None] / size)).astype(self.dtype)
        targets = self.examples.targets(batches.ravel(), self.dtype)
        scores = np.empty_like(targets)
        draw_mask = partial(dropout_mask, rule.dropout, rng) if rule.dropout else None
        penalty = rule.k * self.network.squared_norm() if rule.k else 0.0

        by_batch = (array.reshape(n_batches, size, -1) for array in (targets, shares, scores))
        for rows, y, share, z, rate, gain in zip(
            batches, *by_batch, rates.tolist(), gains.tolist(), strict=True
        ):
            backpropagate(read(rows), y, share, z, draw_mask)
            if rule.k:
                self.weight_gradient += np.multiply(self.weights, 2 * rule.k * gain, self.scratch)
            self.optimizer.step(rate)

        losses = self.network.loss.values(scores, targets)
        return float(weights.ravel() @ losses + penalty * weights.sum())
