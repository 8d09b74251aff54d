"""A fit's optimum, as a Newton step from it needs it: the active terms, and each row's derivatives.

A term is the intercept or a column. A coefficient belongs to one term and one output, and is active
unless an L1 penalty or a bound holds it at 0. There is one output, or one for each of three or more
classes. Coefficients are in the caller's units.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from ...core.arrays import Floats, Indices, Mask, Matrix, shifted
from ...core.design import Design
from ..factorization.ridge import on_slopes
from .record import FitRecord


@dataclass(frozen=True)
class Active:
    """The active coefficients, in order of their outputs. Each array has an entry for each.

    `ridge` is the penalty's second derivative. `kinks` is the jump in its slope at 0: twice the
    weight of an L1 penalty, or infinity under a bound.
    """

    terms: Indices
    outputs: Indices
    values: Floats
    ridge: Floats
    kinks: Floats

    @classmethod
    def of(cls, design: Design, record: FitRecord, coef: Floats) -> Self:
        """`coef` has a row for each output. Nothing reads an intercept's value, so it is 0 here."""
        scaling = design.scaling
        options = record.options
        ridge = on_slopes(scaling, 2 * record.k * (1 - record.l1_ratio) * options.l2)
        l1 = 2 * record.k * record.l1_ratio * options.l1
        kinks = on_slopes(scaling, np.inf if options.positive else 2 * l1)
        is_constant = on_slopes(scaling, scaling.constant.astype(float)) > 0
        values = np.array([on_slopes(scaling, slopes) for slopes in coef])
        outputs, terms = np.nonzero(~is_constant & ((kinks == 0) | (values != 0)))
        return cls(terms, outputs, values[outputs, terms], ridge[terms], kinks[terms])

    def __len__(self) -> int:
        return len(self.terms)

    @property
    def has_kink(self) -> Mask:
        return self.kinks > 0

    @cached_property
    def by_output(self) -> dict[int, slice]:
        """The coefficients of each output that has any."""
        outputs, starts, counts = np.unique(self.outputs, return_index=True, return_counts=True)
        return dict(zip(outputs.tolist(), map(slice, starts, starts + counts), strict=True))


@dataclass(frozen=True)
class Optimum:
    """`gradients` are those of each row's loss by its scores, of shape (rows, outputs).

    `state` has that shape too. It is the loss's second derivative if there is one output, and
    otherwise the probabilities, from which the Hessian follows.
    """

    design: Design
    active: Active
    gradients: Floats
    state: Floats

    @property
    def n_outputs(self) -> int:
        return self.gradients.shape[1]

    @cached_property
    def weights(self) -> Floats:
        return self.design.weights / self.design.total_weight

    @cached_property
    def curvatures(self) -> Floats:
        """The diagonal of each row's Hessian. With several classes that is p(1 − p)."""
        if self.n_outputs == 1:
            return self.state
        # For the likeliest class 1 − p would cancel, so the other probabilities are summed.
        likeliest = self.state.argmax(axis=1, keepdims=True)
        is_other = np.arange(self.n_outputs) != likeliest
        others = self.state.sum(axis=1, keepdims=True, where=is_other)
        return self.state * np.where(is_other, 1 - self.state, others)

    def row_hessians(self, rows: slice | Indices) -> Floats:
        """The Hessians of these rows' losses, of shape (rows, outputs, outputs)."""
        state = self.state[rows]
        hessians = -state[:, :, None] * state[:, None, :]
        outputs = np.arange(self.n_outputs)
        hessians[:, outputs, outputs] = self.curvatures[rows]
        return hessians

    def columns(self, rows: slice | Indices) -> Matrix:
        """These rows, with a column for each active coefficient."""
        if self.design.is_sparse and self.n_outputs == 1:
            return self._sparse_columns[rows]
        return term_values(self.design, rows, self.active.terms)

    @cached_property
    def _sparse_columns(self) -> Matrix:
        """Kept, since choosing sparse columns is slow. For one output they are no larger than X."""
        return term_values(self.design, slice(None), self.active.terms)


def term_values(design: Design, rows: slice | Indices, terms: Indices) -> Matrix:
    """Rows of [1, X], in float64. Only columns far from 0 are centred, so sparse rows stay so."""
    scaling = design.scaling
    X = design.rows.X[rows]
    shift = scaling.center * scaling.far
    if design.is_sparse:
        return sparse_terms(X, shift, scaling.intercept)[:, terms]
    columns = terms - int(scaling.intercept)
    values = X.take(columns, axis=1).astype(np.float64, copy=False)
    if shift.any():
        values -= shift[columns]
    values[:, columns < 0] = 1
    return values


def sparse_terms(X: Matrix, shift: Floats, intercept: bool) -> Matrix:
    """X − shift, after a column of ones for any intercept."""
    parts = [shifted(X, shift)]
    if intercept:
        parts.insert(0, sparse.csr_array(np.ones((X.shape[0], 1))))
    return sparse.hstack(parts, format="csr")
