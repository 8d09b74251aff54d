"""Rows with few columns, whose Newton systems are solved by the normal equations, in O(n·d²).

With Z the design matrix, θ the intercept and the slopes on its columns, and ‖w‖² = θᵀΛθ, the units
of X are left in the diagonal Λ alone. So the method is as exact on raw columns as on tidy ones.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ....core.arrays import Floats, Indices
from ....core.cholesky import definite_solver
from ....core.design import Design
from ..qp.interior_point import FIXED, KKTSolver
from .rows import InBlocks, Nystroem, Rows

# The screen's Hessian takes this many rows for each column, or else this many multiplications.
_ROWS_PER_COLUMN, _MOST_WORK = 6, 4e9

ToCaller = Callable[[Floats], tuple[Floats, Floats]]


@dataclass(frozen=True)
class LowRank:
    """The `rows` Z, the diagonal `penalty` Λ, and the map from θ to the caller's w and b.

    A score on X as it is sums terms of about the `center` times |w|.
    """

    rows: Rows
    penalty: Floats
    to_caller: ToCaller
    center: Floats

    @classmethod
    def of(cls, design: Design, out_of_core: bool) -> "LowRank":
        penalty = np.concatenate([[0], design.scaling.scale**-2.0])
        scaling = design.scaling
        return LowRank(InBlocks(design, out_of_core), penalty, scaling.to_caller, scaling.center)

    @classmethod
    def on_landmarks(cls, rows: Nystroem) -> "LowRank":
        """The caller's w is the `coef` of the landmarks' model."""
        landmarks = rows.landmarks
        penalty = 1.0 * (np.arange(1 + landmarks.whitening.shape[1]) > 0)
        held = rows.take(np.arange(rows.X.shape[0]))
        return LowRank(held, penalty, landmarks.model, landmarks.term_sizes)

    @property
    def n_explicit(self) -> int:
        """How many entries of θ are variables of the QP."""
        return len(self.penalty)

    # How far a residual moves with its own β, through the columns that are not explicit.
    curvature = 0.0

    def take(self, indices: Indices) -> Self:
        return replace(self, rows=self.rows.take(indices))

    def dot(self, theta: Floats) -> Floats:
        return self.rows.dot(theta)

    def at(self, beta: Floats, theta: Floats) -> tuple[Floats, Floats, Floats]:
        """The scores, all of θ, and Zᵀβ, from which come any entries that `theta` lacks."""
        values, sums = self.rows.both(theta, beta)
        return values, theta, sums

    def newton_step(
        self, theta: Floats, beta: Floats, weights: Floats
    ) -> tuple[Floats, Floats, float]:
        """For the Hessian Λ + Zᵀ·weights·Z: the step, the moves of the scores, and the gain."""
        # A sample of the rows gives nearly the same Hessian, where all would take long.
        most = max(_ROWS_PER_COLUMN * len(theta), _MOST_WORK / len(theta) ** 2)
        if (share := most / np.count_nonzero(weights)) < 1:
            weights = weights / share * (np.random.default_rng(0).random(len(weights)) < share)
        gram, sums = self.rows.normal(weights, beta)
        gradient = sums - self.penalty * theta
        step = definite_solver(gram + np.diag(self.penalty))(gradient)
        return step, self.dot(step), float(step @ gradient) / 2

    def system(self, diagonal: Floats, penalty: Floats) -> "LowRankSystem":
        """The QP's system on these rows, with the diagonal D and a matrix for Λ."""
        return LowRankSystem(self.rows, diagonal, penalty)


class LowRankSystem:
    """A `System` whose H is only the `diagonal` D."""

    def __init__(self, rows: Rows, diagonal: Floats, penalty: Floats) -> None:
        self._rows, self._diagonal, self._penalty = rows, diagonal, penalty
        self.dot, self.tdot, self.penalty = rows.dot, rows.tdot, penalty.dot

    def hessian(self, step: Floats) -> Floats:
        return self._diagonal * step

    def factor(self, barrier: Floats, is_rough: bool = False) -> KKTSolver:
        return schur_solver(self._rows, self._penalty, 1 / (barrier + self._diagonal))


def schur_solver(rows: Rows, penalty: Floats, weights: Floats) -> KKTSolver:
    """Solve a Newton system whose H + barrier is 1 / `weights`, by eliminating the step in β."""
    inverse = definite_solver(
        penalty + rows.normal(weights * (weights > 1 / FIXED), 0 * weights)[0]
    )

    def solve(right: Floats, sums: Floats) -> tuple[Floats, Floats]:
        phi = inverse(rows.tdot(weights * right) - sums)
        return weights * (right - rows.dot(phi)), phi

    return solve
