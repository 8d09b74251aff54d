"""The objective mean loss + penalty, on design coefficients θ of shape (width, outputs)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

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
# Just under ln 2: a row with a smaller loss has over half the probability on its own class.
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
        if self.offset is None:
            return self.codes, self.weights
        return self.codes, self.weights, self.offset[:, None]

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
        design = self.design.subset(indices)
        codes = self.codes[indices]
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
        hessian = self._block_hessian() if with_hessian else None
        # Dask's rows may be too many to keep a state for at every point.
        keeps_state = not self.design.is_lazy
        visit = partial(_block_sums, self.loss, theta, hessian, keeps_state)
        # Blocks' results are added as plain tuples, so the sum needs its names again.
        sums = _Sums(*self.design.reduce(visit, *self.row_data))
        gradient = sums.gradient
        gradient += self.penalty.ridge_gradient(theta)
        matrix = self._as_matrix(sums.hessian) if with_hessian else None
        return Point(
            theta=theta,
            value=sums.loss + self.penalty.at(theta),
            mean_loss=sums.loss,
            gradient=gradient,
            n_misclassified=sums.n_misclassified,
            n_saturated=sums.n_saturated,
            information=matrix,
            curvature=matrix,
            states=sums.states,
        )

    def state(self, point: Point) -> Floats:
        """The loss's state in every row."""
        return np.concatenate(point.states) if point.states else self.by_row(point.theta, "state")

    def null_model(self) -> NullModel:
        """The model with no columns: the best one, if there is no offset."""
        design = self.design
        contrast = self.loss.contrast
        theta = np.zeros((design.width, self.n_outputs))
        value = np.log(self.n_classes)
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

    def _block_hessian(self) -> Callable[..., Floats]:
        return whitened_hessian(self.loss, self.T) if self._whitens_rows else self.loss.hessian

    def _as_matrix(self, sums: Floats) -> Floats:
        if self.factor is not None and not self._whitens_rows:
            sums = self.T.T @ sums @ self.T
        size = len(sums) * sums.shape[-1]
        return sums.swapaxes(1, 2).reshape(size, size)


def rescaled_theta(theta: Floats, old: Scaling, new: Scaling) -> Floats:
    """The design coefficients on the scaling `new` of the model that `theta` is on `old`."""
    return new.from_caller(*old.to_caller(theta))


class _Sums(NamedTuple):
    """Sums over rows. `hessian` is 0, and `states` is empty, unless it was asked for."""

    loss: float
    gradient: Floats
    n_misclassified: int
    n_saturated: int
    hessian: Any
    states: list[Floats]


def _block_sums(
    loss: Loss,
    theta: Floats,
    hessian: Callable[[Block, Floats, Floats], Floats] | None,
    keeps_state: bool,
    block: Block,
    codes: Indices,
    weights: Floats,
    offset: Floats | None = None,
) -> _Sums:
    scores = block.dot(theta)
    counted = weights > 0
    # Only the columns' own scores can show that they separate the classes.
    without_offset = loss.terms(scores, codes)
    terms = without_offset if offset is None else loss.terms(scores + offset, codes)
    weighted = weights * terms.losses
    return _Sums(
        loss=float(weighted.sum()),
        gradient=block.tdot(weights[:, None] * terms.gradients),
        n_misclassified=int(np.count_nonzero((without_offset.losses > _CORRECT_LOSS) & counted)),
        n_saturated=int(np.count_nonzero((weighted < SATURATED_LOSS) & counted)),
        hessian=hessian(block, terms.state, weights) if hessian else 0.0,
        states=[terms.state] if keeps_state else [],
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
