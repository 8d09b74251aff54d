"""Rosenblatt's perceptron rule, w ← w + eta·Σ (t − o)·x, over all rows or batch by batch.

The weights are kept in the caller's units, and scored as `predict` scores them, so that a row
which is right in training is right afterwards, even at a score of exactly 0. Gallant's pocket
algorithm keeps the best weights seen.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ..core.arrays import Floats, Indices, Matrix, row_slices
from ..core.classifier import winners
from ..core.design import Design
from ..core.design.blocks import Block, Scaling
from .base import linear_scores
from .factorization.limits import HUGE

# Small batches are scored about this many rows at a time, since most of them change nothing.
_LOOKAHEAD = 64


class Weights(NamedTuple):
    """Raw weights: a row of `coef` for each class, or a single row for two classes."""

    coef: Floats
    intercept: Floats

    def plus(self, step: tuple[Floats, Floats]) -> "Weights":
        coef_step, intercept_step = step
        return Weights(self.coef + coef_step, self.intercept + intercept_step)

    def predict(self, X: Matrix) -> Indices:
        return winners(linear_scores(X, self.coef, self.intercept))


@dataclass(frozen=True)
class Progress:
    """The `last` weights, and the best so far, which are in the `pocket`. It starts empty."""

    last: Weights
    pocket: Weights | None = None


class UpdateRule:
    """The update on the columns of `scaling`. With more classes, o is +1 for the winner alone."""

    def __init__(
        self, eta: float, scaling: Scaling, n_classes: int, batch_size: int | None
    ) -> None:
        self.eta = eta
        self.scaling = scaling
        self.batch_size = batch_size
        # The outputs ±1 that stand for each class.
        self._signs = np.array([[-1.0], [1.0]]) if n_classes == 2 else 2 * np.eye(n_classes) - 1
        centred_away = scaling.constant & (scaling.center != 0)
        self._inverse_variance = np.where(centred_away, 0, scaling.scale**-2.0)

    def step(
        self, X: Matrix, codes: Indices, predicted: Indices, weights: Floats
    ) -> tuple[Floats, Floats]:
        """The change of raw weights that equals eta·Σ s·(t − o)·z on the design rows z."""
        errors = (self._signs[codes] - self._signs[predicted]).T * (self.eta * weights)
        total = errors.sum(axis=1)
        center = self.scaling.center
        coef = (errors @ X - total[:, None] * center) * self._inverse_variance
        return coef, total * self.scaling.intercept - coef @ center

    def initial_weights(self, rng: np.random.RandomState | None) -> Weights:
        """Zeros or, given `rng`, standard normal weights on the design's columns."""
        shape = self.scaling.width, self._signs.shape[1]
        theta = np.zeros(shape) if rng is None else rng.standard_normal(shape)
        theta[int(self.scaling.intercept) :][self._inverse_variance == 0] = 0
        coef, intercept = self.scaling.to_caller(theta)
        return Weights(np.ascontiguousarray(coef.T), intercept)

    def evaluate(
        self, design: Design, codes: Indices, model: Weights
    ) -> tuple[float, tuple[Floats, Floats]]:
        """The weight of all the rows that `model` gets wrong, and the batch rule's step."""
        return design.reduce(partial(self._evaluate_block, model), codes, design.weights)

    def epoch(self, design: Design, codes: Indices, model: Weights, order: Indices) -> Weights:
        """Apply the rule to one batch after another of the rows in `order`."""
        size = self.batch_size or len(order)
        row_size = 1 if design.is_sparse else design.n_columns
        n_batches = math.ceil(len(order) / size)
        # Rows are copied for many batches at a time.
        for batches in row_slices(n_batches, size * row_size):
            rows = order[batches.start * size : batches.stop * size]
            X = design.rows.take(rows).astype(np.float64, copy=False)
            model = self._run_batches(X, codes[rows], design.weights[rows], model, size)
        return model

    def _evaluate_block(
        self, model: Weights, block: Block, codes: Indices, weights: Floats
    ) -> tuple[float, tuple[Floats, Floats]]:
        with np.errstate(over="ignore", invalid="ignore"):
            predicted = model.predict(block.raw)
            step = self.step(block.raw, codes, predicted, weights)
        return float(weights[predicted != codes].sum()), step

    def _run_batches(
        self, X: Matrix, codes: Indices, weights: Floats, model: Weights, batch_size: int
    ) -> Weights:
        start = 0
        window = batch_size * max(1, _LOOKAHEAD // batch_size)
        while start < len(codes):
            # 1. Skip ahead to the next mistake.
            predicted = model.predict(X[start : start + window])
            wrong = predicted != codes[start : start + window]
            first = int(wrong.argmax())
            if not wrong[first]:
                start += window
                continue

            # 2. Update on the batch that holds it.
            first -= first % batch_size
            batch = slice(start + first, min(start + first + batch_size, len(codes)))
            outputs = predicted[first : first + batch_size]
            model = model.plus(self.step(X[batch], codes[batch], outputs, weights[batch]))
            start = batch.stop
        return model


def train(
    rule: UpdateRule,
    design: Design,
    codes: Indices,
    start: Progress,
    n_epochs: int,
    shuffler: np.random.RandomState | None = None,
    on_epoch: Callable[[], object] = lambda: None,
) -> tuple[Progress, Floats]:
    """Run epochs until one ends with no mistake. Give where they end, and each one's mistakes.

    Without a `shuffler`, batches take the rows in order.
    """
    model = start.last
    best = start.pocket
    rows = np.flatnonzero(design.weights)
    curve = []
    in_batches = rule.batch_size is not None and rule.batch_size < len(rows)
    with np.errstate(over="ignore", invalid="ignore"):
        fewest = np.inf
        if best is not None:
            fewest, _ = rule.evaluate(design, codes, best)
        _, step = rule.evaluate(design, codes, model)
        for _ in range(n_epochs):
            # 1. Update the weights.
            if in_batches:
                order = rows if shuffler is None else shuffler.permutation(rows)
                model = rule.epoch(design, codes, model, order)
            else:
                model = model.plus(step)
            if not all(np.abs(part).max() < HUGE for part in model):
                raise ValueError(f"The weights overflowed: eta={rule.eta:g} is too large.")

            # 2. Count their mistakes. The same pass gives the next step on all rows.
            mistakes, step = rule.evaluate(design, codes, model)
            curve.append(mistakes)
            on_epoch()

            # 3. Keep the best, and test for the end.
            if mistakes <= fewest:
                best = model
                fewest = mistakes
            if mistakes == 0:
                break
    return Progress(model, best), np.array(curve)
