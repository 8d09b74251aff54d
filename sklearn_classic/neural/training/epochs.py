"""One epoch of minibatch steps: the hot loop, with the buffers that it reuses."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import accumulate, pairwise

import numpy as np
from scipy import sparse

from ...core.arrays import Floats, Indices, row_slices
from ..network.backward import Backpropagation, dropout_mask
from .dataset import GROUP_BYTES, Dataset
from .optimizers import PerNetwork
from .records import Run, Stream

# Targets, weights and losses are worked out for a chunk of batches of about this many rows at
# once, as the cost of a call is most of the cost of a small batch. A batch of more rows than this
# is summed by gradient accumulation, so that even the full batch never copies X whole.
_CHUNK_ROWS = 2048


def values_in_training(sizes: Sequence[int], batch_size: int, n_state_vectors: int) -> int:
    """How many numbers it takes to train one network, whose inputs and layers have `sizes`."""
    n_weights = sum((n_inputs + 1) * n_units for n_inputs, n_units in pairwise(sizes))
    # The weights at the start, now and at their best, the gradient and the optimizer's state.
    per_weight = 4 + n_state_vectors
    # An activation, a derivative and an error term, for each row of a batch.
    per_unit = 3 * min(int(batch_size), _CHUNK_ROWS)
    return per_weight * n_weights + per_unit * sum(sizes[1:])


class FlatBuffer:
    """A copy of each network's parameters as one row of `flat`, so one call can update them all.

    `arrays` are views of `flat` by layer, with the networks as their first axis. A single network
    has no such axis, there or in `flat`.
    """

    def __init__(self, networks: Sequence[Sequence[Floats]]) -> None:
        stack = (len(networks),) if len(networks) > 1 else ()
        values = [array.ravel() for arrays in networks for array in arrays]
        self.flat = np.concatenate(values, dtype=values[0].dtype).reshape(*stack, -1)
        self.starts = [0, *accumulate(array.size for array in networks[0])]
        self.arrays = [
            self.flat[..., start : start + array.size].reshape(*stack, *array.shape)
            for start, array in zip(self.starts, networks[0], strict=False)
        ]

    def of_network(self, index: int) -> list[Floats]:
        """Views of one network's arrays."""
        return [array[index] for array in self.arrays] if self.flat.ndim == 2 else self.arrays


class NetworkStack:
    """Copies of the runs' networks, stacked along a first axis so that they train in lockstep.

    The runs may differ in their rows, weights, `eta` and `k`. They agree in all else, down to the
    number of rows and the seed, so that each takes the same steps as it would alone.
    """

    def __init__(self, runs: Sequence[Run]) -> None:
        first = runs[0]
        self.runs = runs
        self.checkpoint = first.checkpoint
        self.data = Dataset.stack([run.data for run in runs])
        # A value for each network, with no axis if there is only one.
        self.etas = np.squeeze([run.eta for run in runs])
        self.ks = np.squeeze([run.k for run in runs])
        self.mean_weights = np.squeeze([run.mean_weight for run in runs])

        self.parameters = FlatBuffer([run.network.parameters for run in runs])
        self.gradient = FlatBuffer([run.network.parameters for run in runs])
        states = [run.checkpoint.optimizer_state for run in runs]
        self.state = [FlatBuffer(vectors) for vectors in zip(*states, strict=True)]
        self.networks = [
            replace(first.network, parameters=self.parameters.of_network(index))
            for index in range(len(runs))
        ]
        self.optimizer = first.optimizer(
            self.parameters.flat,
            self.gradient.flat,
            [buffer.flat for buffer in self.state],
            self.checkpoint.steps,
            first.momentum,
        )

        # The penalty is on the weights, which come before the biases.
        n_weights = self.parameters.starts[len(first.network.weights)]
        self.weights = self.parameters.flat[..., :n_weights]
        self.weight_gradient = self.gradient.flat[..., :n_weights]
        self.has_penalty = bool(self.ks.any())
        if self.has_penalty:
            self.penalty_gradient = np.empty_like(self.weights)

        # One `Backpropagation`, with its arrays, for each size of batch.
        stack = replace(first.network, parameters=self.parameters.arrays)
        is_sparse = sparse.issparse(self.data.X)
        self.backpropagation = cache(
            partial(Backpropagation, stack, self.gradient.arrays, sparse_input=is_sparse)
        )

    def current_runs(self) -> list[Run]:
        """The runs with their current weights and optimizer state, from which to resume."""
        runs = []
        for index, run in enumerate(self.runs):
            state = [buffer.of_network(index) for buffer in self.state]
            checkpoint = replace(self.checkpoint, optimizer_state=state)
            runs.append(replace(run, network=self.networks[index], checkpoint=checkpoint))
        return runs

    def epoch(self, number: int) -> list[float]:
        """Train the runs' epoch of this number, counted from 0. Returns their mean objectives."""
        run = self.runs[0]
        epochs = self.checkpoint.epochs
        rng = np.random.default_rng([self.checkpoint.seed, Stream.FIRST_EPOCH + epochs])
        full, last = self.data.minibatches(run.batch_size, rng)
        rates = np.multiply.outer(run.annealing(number), self.etas)
        full_rates = rates[: len(full)]
        last_rates = rates[len(full) :]

        batches_per_chunk = max(1, _CHUNK_ROWS // run.batch_size)
        starts = range(0, len(full), batches_per_chunk)
        chunks = [slice(start, start + batches_per_chunk) for start in starts]
        total = sum(self._chunk(full[chunk], full_rates[chunk], rng) for chunk in chunks)
        if last.size:
            total += self._chunk(last, last_rates, rng)
        self.checkpoint = replace(self.checkpoint, epochs=epochs + 1, steps=self.optimizer.steps)
        return np.ravel(total / self.data.total_weight).tolist()

    def _chunk(self, batches: Indices, rates: Floats, rng: np.random.Generator) -> Floats:
        """Step on each of `batches`. Returns the weighted sum of the objective over them."""
        size = batches.shape[-1]
        scales = self.optimizer.gradient_scales(rates)
        decays = (2 * self.ks * scales).astype(self.weights.dtype)
        steps = zip(_by_step(rates), _by_step(decays), strict=True)
        penalty = 0.0
        if self.has_penalty:
            squared_norms = np.einsum("...i,...i", self.weights, self.weights)
            penalty = self.ks * squared_norms * self.data.weights[batches].sum(axis=(0, -1))

        def step() -> None:
            rate, decay = next(steps)
            if self.has_penalty:
                self.weight_gradient += np.multiply(self.weights, decay, self.penalty_gradient)
            self.optimizer.step(rate)

        if size > _CHUNK_ROWS:
            loss = self._accumulate(batches, scales / size, rng)
            step()
            return penalty + loss
        # With many outputs or many networks, a whole chunk's targets would not fit in cache.
        groups = row_slices(len(batches), batches[0].size * self.data.n_outputs, GROUP_BYTES)
        losses = [self._backpropagate(batches[g], scales[g] / size, rng, step) for g in groups]
        return penalty + np.sum(losses, axis=0)

    def _accumulate(self, batch: Indices, factor: Floats, rng: np.random.Generator) -> Floats:
        """As `_backpropagate` for one large batch, whose gradient is summed over pieces of it."""
        total = np.zeros_like(self.gradient.flat)

        def add_to_total() -> None:
            np.add(total, self.gradient.flat, out=total)

        pieces = np.array_split(batch, math.ceil(batch.shape[-1] / _CHUNK_ROWS), axis=-1)
        losses = [self._backpropagate(piece, factor, rng, add_to_total) for piece in pieces]
        self.gradient.flat[:] = total
        return np.sum(losses, axis=0)

    def _backpropagate(
        self,
        batches: Indices,
        factors: Floats,
        rng: np.random.Generator,
        after_batch: Callable[[], object],
    ) -> Floats:
        """Put each batch's gradient, times its factor, in `gradient`. Returns the total loss."""
        dtype = self.weights.dtype
        dropout = self.runs[0].dropout
        weights = self.data.weights[batches]
        targets = self.data.targets(batches.ravel(), dtype)
        scores = np.empty_like(targets)
        # A weight for each output, as broadcasting a column would cost more than the product.
        scaled = weights / self.mean_weights[..., None] * factors[..., None]
        row_weights = scaled.astype(dtype).repeat(targets.shape[1])
        backpropagate = self.backpropagation(batches.shape[-1])
        draw_mask = partial(dropout_mask, dropout, rng) if dropout else None

        inputs = self.data.read(batches, dtype)
        by_batch = (array.reshape(*batches.shape, -1) for array in (targets, row_weights, scores))
        for X, y, row_weight, z in zip(inputs, *by_batch, strict=True):
            backpropagate(X, y, row_weight, z, draw_mask)
            after_batch()
        losses = backpropagate.loss.values(scores, targets).reshape(batches.shape)
        return (weights * losses).sum(axis=(0, -1))


def _by_step(values: Floats) -> Iterable[PerNetwork]:
    """For each step, a number, or a column with a value for each network."""
    return values.tolist() if values.ndim == 1 else values[..., None]
