"""Rows with few columns, whose Newton systems are solved by the normal equations, in O(n·d²).

Z is the design matrix, on centred and scaled columns, so the units of X are left in the diagonal Λ
alone. The method is therefore as exact on raw columns as on tidy ones.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ....core.arrays import Floats, Indices
from ....core.cholesky import definite_solver
from ....core.design import Design
from ..qp.program import FIXED, KKTSolver
from .features import Evaluation, NewtonStep, ToCaller
from .rows import InBlocks, Nystroem, Rows

# The screen's Hessian takes this many rows for each column, or else this many multiplications.
_ROWS_PER_COLUMN = 6
_MOST_WORK = 4e9


@dataclass(frozen=True)
class LowRank:
    """`Features` whose coefficients are all explicit."""

    explicit: Rows
    penalty: Floats
    to_caller: ToCaller
    term_sizes: Floats

    @classmethod
    def of(cls, design: Design, out_of_core: bool) -> Self:
        scaling = design.scaling
        penalty = np.concatenate([[0], scaling.scale**-2.0])
        return cls(InBlocks(design, out_of_core), penalty, scaling.to_caller, scaling.center)

    @classmethod
    def on_landmarks(cls, rows: Nystroem) -> Self:
        """The caller's w is the `coef` of the landmarks' model."""
        landmarks = rows.landmarks
        penalty = np.concatenate([[0], np.ones(landmarks.whitening.shape[1])])
        held = rows.take(np.arange(rows.X.shape[0]))
        return cls(held, penalty, landmarks.model, landmarks.term_sizes)

    @property
    def n_explicit(self) -> int:
        return len(self.penalty)

    @property
    def curvature(self) -> float:
        return 0.0

    def take(self, indices: Indices) -> Self:
        return replace(self, explicit=self.explicit.take(indices))

    def dot(self, theta: Floats) -> Floats:
        return self.explicit.dot(theta)

    def evaluate(self, beta: Floats, theta: Floats) -> Evaluation:
        values, sums = self.explicit.both(theta, beta)
        return Evaluation(values, theta, sums)

    def newton_step(self, theta: Floats, beta: Floats, weights: Floats) -> NewtonStep:
        # A sample of the rows gives nearly the same Hessian, where all would take long.
        most_rows = max(_ROWS_PER_COLUMN * len(theta), _MOST_WORK / len(theta) ** 2)
        share = most_rows / np.count_nonzero(weights)
        if share < 1:
            is_drawn = np.random.default_rng(0).random(len(weights)) < share
            weights = weights / share * is_drawn
        gram, sums = self.explicit.normal(weights, beta)
        descent = sums - self.penalty * theta
        step = definite_solver(gram + np.diag(self.penalty))(descent)
        return NewtonStep(step, self.dot(step), gain=float(step @ descent) / 2)

    def system(self, diagonal: Floats, penalty_matrix: Floats) -> "LowRankSystem":
        return LowRankSystem(self.explicit, diagonal, penalty_matrix)


class LowRankSystem:
    """A `System` whose H is the `diagonal` D, whose U is the `rows`, and whose Λ is a matrix."""

    def __init__(self, rows: Rows, diagonal: Floats, penalty: Floats) -> None:
        self._rows = rows
        self._diagonal = diagonal
        self._penalty = penalty

    def hessian(self, step: Floats) -> Floats:
        return self._diagonal * step

    def dot(self, phi: Floats) -> Floats:
        return self._rows.dot(phi)

    def tdot(self, step: Floats) -> Floats:
        return self._rows.tdot(step)

    def penalty(self, phi: Floats) -> Floats:
        return self._penalty.dot(phi)

    def factor(self, barrier: Floats) -> KKTSolver:
        return schur_solver(self._rows, self._penalty, 1 / (barrier + self._diagonal))

    def projection(self, barrier: Floats, sums: Floats) -> tuple[Floats, Floats]:
        return self.factor(barrier)(np.zeros_like(barrier), sums)


def schur_solver(rows: Rows, penalty: Floats, weights: Floats) -> KKTSolver:
    """Solve a Newton system whose H + barrier is 1 / `weights`, by eliminating the step in β."""
    can_move = weights > 1 / FIXED
    gram, _ = rows.normal(weights * can_move, np.zeros_like(weights))
    inverse = definite_solver(penalty + gram)

    def solve(right: Floats, sums: Floats) -> tuple[Floats, Floats]:
        phi = inverse(rows.tdot(weights * right) - sums)
        return weights * (right - rows.dot(phi)), phi

    return solve
