"""The objective mean loss + penalty, on design coefficients θ of shape (width, outputs)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy.special import xlogy

from ...core.arrays import Floats, Indices, Mask
from ...core.design import Design, in_pieces
from ...core.design.blocks import Block, Scaling
from ...core.quantiles import weighted_quantile
from ..factorization.limits import SUM_ROUNDING
from ..factorization.qr import Factor
from ..factorization.whitening import whitening
from ..newton.loop import Point
from ..newton.penalty import Penalty
from .losses import Loss

# Past this ‖T‖ the rows are whitened before they are squared, not their Gram matrix afterwards.
GRAM_CONDITION = 1e3
# A row with a smaller loss has more than half the probability on its own class, beyond rounding.
_CORRECT_LOSS = 0.69
# A row that adds less than this to the mean loss is saturated: it can hide from Newton's decrement.
SATURATED_LOSS = 1e-10


@dataclass(frozen=True)
class NullModel:
    """Design coefficients that use no column, and the objective's value there."""

    theta: Floats
    value: float


@dataclass(frozen=True)
class Objective:
    """The data and the penalty. `offset` has a number for each row, which is added to its score.

    With a `factor`, Hessians are whitened, which keeps their digits however the columns depend. Of
    several optima, the one meant is then that of least norm in the caller's units.
    """

    design: Design
    codes: Indices
    loss: Loss
    penalty: Penalty
    factor: Factor | None = None
    offset: Floats | None = None

    @cached_property
    def weights(self) -> Floats:
        return self.design.weights / self.design.total_weight

    @property
    def n_classes(self) -> int:
        return len(self.loss.contrast)

    @property
    def n_outputs(self) -> int:
        return self.loss.contrast.shape[1]

    @property
    def n_terms(self) -> int:
        return self.design.width * self.n_outputs

    @property
    def free_columns(self) -> Mask:
        """The columns of X that are not penalised."""
        return self.penalty.is_free[int(self.design.scaling.intercept) :]

    @property
    def row_data(self) -> tuple[Any, ...]:
        """The vectors for `Design.reduce`: codes, weights and, only if there is one, the offset."""
        return self.codes, self.weights, *(() if self.offset is None else [self.offset[:, None]])

    @cached_property
    def T(self) -> Floats:
        """The map from whitened coordinates to design coefficients."""
        assert self.factor is not None
        return whitening(self.factor, self.penalty.l2)

    @cached_property
    def penalty_hessian(self) -> Floats:
        """The penalty's Hessian in whitened coordinates."""
        return np.kron(np.eye(self.n_outputs), self.T.T @ self.penalty.ridge_gradient(self.T))

    def on_rows(self, indices: Indices) -> Self:
        offset = None if self.offset is None else self.offset[indices]
        design, codes = self.design.subset(indices), self.codes[indices]
        return replace(self, design=design, codes=codes, offset=offset)

    def rescaled(self, scaling: Scaling) -> Self:
        """The same objective of raw coefficients, on another scaling of the columns."""
        penalty = self.penalty.rescaled(self.design.scaling, scaling)
        return replace(self, design=self.design.rescaled(scaling), penalty=penalty, factor=None)

    def whitened(self, theta: Floats) -> Floats:
        """The whitened coordinates of the point of T's span that has the scores of `theta`."""
        assert self.factor is not None
        rows = self.factor.rows
        return (rows @ self.T).T @ (rows @ theta) + self.T.T @ (self.penalty.l2[:, None] * theta)

    def within_span(self, theta: Floats) -> Floats:
        """Drop the part of `theta` that dependent columns leave free, which no step would."""
        if self.factor is None or len(self.factor.dependent) == 0:
            return theta
        return self.T @ self.whitened(theta)

    def at(self, theta: Floats, with_hessian: bool = False) -> Point:
        """Evaluate in one pass. A Hessian is ordered by output, and whitened by any factor."""
        hessian: Callable[..., Floats] | None = None
        if with_hessian:
            hessian = (
                whitened_hessian(self.loss, self.T) if self._whitens_rows else self.loss.hessian
            )
        # Dask's rows may be too many to keep a state for at every point.
        visit = partial(_block_sums, self.loss, theta, hessian, not self.design.is_lazy)
        loss, gradient, n_wrong, n_saturated, sums, states = self.design.reduce(
            visit, *self.row_data
        )
        gradient += self.penalty.ridge_gradient(theta)
        matrix = self._as_matrix(sums) if with_hessian else None
        value = loss + self.penalty.at(theta)
        return Point(theta, value, loss, gradient, n_wrong, n_saturated, matrix, matrix, states)

    def state(self, point: Point) -> Floats:
        """The loss's state in every row."""
        return np.concatenate(point.states) if point.states else self.by_row(point.theta, "state")

    def null_model(self) -> NullModel:
        """The model with no columns: the best one, if there is no offset."""
        design, contrast = self.design, self.loss.contrast
        theta, value = np.zeros((design.width, self.n_outputs)), np.log(self.n_classes)
        if design.scaling.intercept:
            proportions = np.bincount(self.codes, self.weights).astype(float)
            theta[0] = np.log(proportions) @ contrast / np.square(contrast).sum(axis=0)
            value = -xlogy(proportions, proportions).sum()
        if self.offset is None:
            return NullModel(theta, value)
        if design.scaling.intercept:
            # A few wild offsets would take the mean to where every row is saturated.
            theta[0] -= weighted_quantile(self.offset, self.weights, level=0.5, tie=SUM_ROUNDING)
        return NullModel(theta, self.at(theta).value)

    def by_row(self, theta: Floats, term: str) -> Floats:
        """One of the `RowTerms` of every row, by its name."""
        return self.design.stack(partial(_row_term, self.loss, theta, term), *self.row_data)

    @cached_property
    def _whitens_rows(self) -> bool:
        return self.factor is not None and bool(np.linalg.norm(self.T) > GRAM_CONDITION)

    def _as_matrix(self, sums: Floats) -> Floats:
        if self.factor is not None and not self._whitens_rows:
            sums = self.T.T @ sums @ self.T
        size = len(sums) * sums.shape[-1]
        return sums.swapaxes(1, 2).reshape(size, size)


def rescaled_theta(theta: Floats, old: Scaling, new: Scaling) -> Floats:
    """The design coefficients on the scaling `new` of the model that `theta` is on `old`."""
    return new.from_caller(*old.to_caller(theta))


def _block_sums(
    loss: Loss,
    theta: Floats,
    hessian: Callable[[Block, Floats, Floats], Floats] | None,
    keep_state: bool,
    block: Block,
    codes: Indices,
    weights: Floats,
    offset: Floats | None = None,
) -> tuple[float, Floats, int, int, Floats | float, list[Floats]]:
    scores, counted = block.dot(theta), weights > 0
    terms = own = loss.terms(scores, codes)
    if offset is not None:
        # Only the columns' own scores can show that they separate the classes.
        terms = loss.terms(scores + offset, codes)
    weighted = weights * terms.losses
    return (
        float(weighted.sum()),
        block.tdot(weights[:, None] * terms.gradients),
        int(np.count_nonzero((own.losses > _CORRECT_LOSS) & counted)),
        int(np.count_nonzero((weighted < SATURATED_LOSS) & counted)),
        hessian(block, terms.state, weights) if hessian else 0.0,
        [terms.state] if keep_state else [],
    )


def _row_term(
    loss: Loss,
    theta: Floats,
    term: str,
    block: Block,
    codes: Indices,
    weights: Floats,
    offset: Floats | float = 0.0,
) -> Floats:
    return getattr(loss.terms(block.dot(theta) + offset, codes), term)


def whitened_hessian(loss: Loss, T: Floats) -> Callable[..., Floats]:
    """`loss.hessian`, for blocks whose rows are first multiplied by T."""

    def visit(block: Block, state: Floats, weights: Floats) -> Floats:
        return loss.hessian(Block(block.dot(T), Scaling.identity(T.shape[1])), state, weights)

    return in_pieces(visit)
