"""Rows with many columns, whose Newton systems are solved by conjugate gradients.

X is split into a few leading directions U and the rest A, so that K = UUᵀ + AAᵀ. U is treated as a
low-rank matrix is, exactly and in any units: a column of incomes beside a bag of words goes there.
Conjugate gradients supply the rest, in time that grows with the non-zeros of A.
"""

from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np

from ....core.arrays import Floats, Indices
from ....core.conjugate_gradients import Operator, conjugate_gradients
from ..tolerances import MOST_INNER_ITERATIONS
from .features import Evaluation, NewtonStep, ToCaller
from .iterative_system import IterativeSystem, Remainder
from .low_rank import schur_solver
from .rows import Rows

# In the screen, conjugate gradients end when a step gains less than this share of the mean.
_FORCING = 0.3
# The Hessian's diagonal is a poor preconditioner for text, and none is poor for unscaled columns.
# This share of the diagonal, added to the identity, serves both.
_DIAGONAL_SHARE = 0.01


@dataclass(frozen=True)
class MatrixFree:
    """`Features` whose `explicit` columns are [1, U]. In θ, the coefficients of A follow theirs.

    `remainder` is A, and `variances` has that of each of its columns.
    """

    explicit: Rows
    penalty: Floats
    to_caller: ToCaller
    term_sizes: Floats
    remainder: Remainder
    variances: Floats

    @property
    def n_explicit(self) -> int:
        return len(self.penalty) - len(self.variances)

    @property
    def curvature(self) -> float:
        return float(self.variances.sum())

    def take(self, indices: Indices) -> Self:
        return replace(
            self, explicit=self.explicit.take(indices), remainder=self.remainder.take(indices)
        )

    def _parts(self, theta: Floats) -> tuple[Floats, Floats]:
        """The explicit coefficients, and those of A."""
        return theta[: self.n_explicit], theta[self.n_explicit :]

    def dot(self, theta: Floats) -> Floats:
        explicit, others = self._parts(theta)
        return self.explicit.dot(explicit) + self.remainder.exact.dot(others)

    def evaluate(self, beta: Floats, theta: Floats) -> Evaluation:
        sums = np.concatenate([self.explicit.tdot(beta), self.remainder.exact.tdot(beta)])
        theta = np.concatenate([theta, sums[len(theta) :]])
        return Evaluation(self.dot(theta), theta, sums)

    def newton_step(self, theta: Floats, beta: Floats, weights: Floats) -> NewtonStep:
        """The explicit coefficients are eliminated, and conjugate gradients find the others."""
        explicit, others = self._parts(theta)
        penalty = self.penalty[: self.n_explicit]
        free = weights.nonzero()[0]
        weights = weights[free]
        A = self.remainder.rough
        A_free = A.take(free)

        # 1. Step in the explicit coefficients alone, which moves the free β.
        solve = schur_solver(self.explicit.take(free), np.diag(penalty), weights)
        explicit_descent = self.explicit.tdot(beta) - penalty * explicit
        beta_change, explicit_step = solve(np.zeros_like(weights), -explicit_descent)
        explicit_gain = float(explicit_step @ explicit_descent) / 2
        beta = beta.copy()
        beta[free] += beta_change

        # 2. Find the descent in the others from there. Scaled to 1, it is safe in float32 at any C.
        unit = float(np.abs(beta).max() + np.abs(others).max(initial=0)) or 1.0
        is_all_free = np.count_nonzero(beta[free]) == np.count_nonzero(beta)
        descent = A_free.tdot(beta[free] / unit) if is_all_free else A.tdot(beta / unit)
        descent -= others / unit

        # 3. Solve for them, under the Schur complement of the explicit ones.
        def hessian(direction: Floats) -> Floats:
            weighted, _ = solve(A_free.dot(direction), np.zeros_like(penalty))
            return direction + A_free.tdot(weighted)

        scales = 1 / (1 + _DIAGONAL_SHARE * weights.sum() * self.variances)
        step, gain = _truncated_solve(hessian, scales.astype(descent.dtype), descent)

        # 4. Find the explicit step again, given theirs.
        moves = unit * A.dot(step).astype(np.float64)
        _, explicit_step = solve(-moves[free], -explicit_descent)
        return NewtonStep(
            step=np.concatenate([explicit_step, unit * step.astype(np.float64)]),
            moves=moves + self.explicit.dot(explicit_step),
            gain=unit**2 * gain + explicit_gain,
        )

    def system(self, diagonal: Floats, penalty_matrix: Floats) -> IterativeSystem:
        return IterativeSystem(self.explicit, self.remainder, diagonal, penalty_matrix)


def _truncated_solve(hessian: Operator, scales: Floats, descent: Floats) -> tuple[Floats, float]:
    """A rough Newton step and its gain, by conjugate gradients under the diagonal `scales`."""
    step = np.zeros_like(descent)
    gain = 0.0
    falls = conjugate_gradients(hessian, lambda residual: scales * residual, step, descent)
    for n_steps, fall in enumerate(islice(falls, MOST_INNER_ITERATIONS), start=1):
        gain += fall
        if n_steps * fall < _FORCING * gain:
            break
    return step, gain
