"""cvxopt's Newton systems on rows with many columns, where H is AAᵀ + D.

The low-rank solver, with only the diagonal of AAᵀ, is the constraint preconditioner of conjugate
gradients. cvxopt takes its residuals in float64, so each of its steps mends the last one's error.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice

import numpy as np

from ....core.arrays import Floats, Indices, Matrix
from ....core.cholesky import definite_solver
from ....core.conjugate_gradients import conjugate_gradients
from ....core.design.cost import cholesky_cost, kernel_cost, product_cost
from ...kernels.functions import inner_products
from ..qp.program import KKTSolver
from ..tolerances import MOST_INNER_ITERATIONS
from .low_rank import LowRankSystem
from .rows import FEW_NUMBERS, Rows

# Conjugate gradients end when the residual's square is this share of the right-hand side's.
_FORCING = 0.03
# They give way to a factor of the whole system once they cost as much as this many would.
_FACTORS_WORTH = 3
# The factors also need AAᵀ. It is computed once, and then serves about this many systems.
_SYSTEMS_TO_COME = 2


@dataclass(frozen=True)
class Remainder:
    """The rows A: `exact`, and `rough` for conjugate gradients, in float32 where that is safe.

    `squares` has ‖a‖² for each row.
    """

    exact: Rows
    rough: Rows
    squares: Floats

    def take(self, indices: Indices) -> "Remainder":
        exact = self.exact.take(indices)
        rough = exact if self.rough is self.exact else self.rough.take(indices)
        return Remainder(exact, rough, self.squares[indices])


class IterativeSystem:
    """A `System` whose U is the `explicit` rows, and whose H is AAᵀ + D for the `remainder` A.

    A direct solver takes over where conjugate gradients are slow. That happens on few rows, and on
    rows that are badly conditioned, as when the free variables are about as many as the columns.
    """

    def __init__(
        self, explicit: Rows, remainder: Remainder, diagonal: Floats, penalty: Floats
    ) -> None:
        self._explicit = explicit
        self._remainder = remainder
        self._diagonal = diagonal
        self._penalty = penalty
        self._low_rank = LowRankSystem(explicit, diagonal, penalty)
        # A as an array, or None if it is not in memory.
        self._A = remainder.exact.array()
        # The products that the last system took, and how many are worth a direct solver.
        self._n_products = 0
        self._most_products = _products_worth_factoring(self._A)

    def hessian(self, step: Floats) -> Floats:
        if not step.any():
            return np.zeros_like(step)
        A = self._remainder.exact
        return A.dot(A.tdot(step)) + self._diagonal * step

    def dot(self, phi: Floats) -> Floats:
        return self._explicit.dot(phi)

    def tdot(self, step: Floats) -> Floats:
        return self._explicit.tdot(step)

    def penalty(self, phi: Floats) -> Floats:
        return self._penalty.dot(phi)

    def projection(self, barrier: Floats, sums: Floats) -> tuple[Floats, Floats]:
        return self._low_rank.projection(barrier + self._remainder.squares, sums)

    def factor(self, barrier: Floats) -> KKTSolver:
        diagonal = barrier + self._diagonal
        if self._n_products > self._most_products:
            return self._direct_solver(diagonal)
        self._n_products = 0
        preconditioner = self._low_rank.factor(barrier + self._remainder.squares)
        product = partial(self._product, diagonal)
        return _ProjectedSolver(product, preconditioner, diagonal, len(self._penalty))

    def _product(self, diagonal: Floats, step: Floats, phi: Floats) -> Floats:
        """(AAᵀ + `diagonal`)·s + U·φ."""
        self._n_products += 1
        A = self._remainder.rough
        return A.dot(A.tdot(step)) + diagonal * step + self.dot(phi)

    def _direct_solver(self, diagonal: Floats) -> KKTSolver:
        """The exact solver, by a Cholesky factor of H and the Schur complement."""
        U: Matrix = self._explicit.array()
        inverse = definite_solver(self._kernel_matrix + np.diag(diagonal))
        solved = inverse(U)
        schur = definite_solver(self._penalty + U.T @ solved)

        def solve(right: Floats, sums: Floats) -> tuple[Floats, Floats]:
            phi = schur(right @ solved - sums)
            return inverse(right) - solved @ phi, phi

        return solve

    @cached_property
    def _kernel_matrix(self) -> Floats:
        return inner_products(self._A, self._A)


def _products_worth_factoring(A: Matrix | None) -> float:
    if A is None or A.shape[0] ** 2 > 8 * FEW_NUMBERS:
        return np.inf
    cost = _FACTORS_WORTH * cholesky_cost(A.shape[0]) + kernel_cost(A) / _SYSTEMS_TO_COME
    return cost / product_cost(A, 1)


class _ProjectedSolver:
    """A `KKTSolver` by projected conjugate gradients, on the vector x = (ds, dφ).

    The first x meets the equalities, and every later direction keeps them, so their part of each
    residual is 0. cvxopt solves twice with one matrix, for its predictor and its corrector. The two
    differ little, and have the same `sums`, so the second solve starts from the first one's answer.
    """

    def __init__(
        self,
        product: Callable[[Floats, Floats], Floats],
        preconditioner: KKTSolver,
        diagonal: Floats,
        n_equalities: int,
    ) -> None:
        self._step_product = product
        self._preconditioner = preconditioner
        self._diagonal = diagonal
        self._n_steps = len(diagonal)
        self._zeros = np.zeros(n_equalities)
        self._x = np.zeros(self._n_steps + n_equalities)
        # The left-hand side at x.
        self._image: Floats = np.zeros(self._n_steps)

    def __call__(self, right: Floats, sums: Floats) -> tuple[Floats, Floats]:
        x = self._x
        n_steps = self._n_steps
        if not x.any():
            x[:] = np.concatenate(self._preconditioner(np.zeros_like(right), sums))
            self._image = self._product(x)[:n_steps]

        residual = np.concatenate([right - self._image, self._zeros])
        left_over = residual[:n_steps]  # A view, which each step below updates.
        enough = _FORCING * right @ (right / self._diagonal)
        steps = conjugate_gradients(self._product, self._precondition, x, residual)
        for _ in islice(steps, 2 * MOST_INNER_ITERATIONS):
            if left_over @ (left_over / self._diagonal) < enough:
                break
        self._image = right - left_over
        return x[:n_steps].copy(), x[n_steps:].copy()

    def _product(self, x: Floats) -> Floats:
        image = self._step_product(x[: self._n_steps], x[self._n_steps :])
        return np.concatenate([image, self._zeros])

    def _precondition(self, residual: Floats) -> Floats:
        return np.concatenate(self._preconditioner(residual[: self._n_steps], self._zeros))
