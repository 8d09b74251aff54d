"""The lasso's solutions for many values of k, by the homotopy method (LARS with the lasso's rule).

While the active columns A and their signs s stay the same, the optimality conditions are linear:
G·θ = c − k·s·l1/2 on A, where G is the Gram matrix and c the columns' products with the target.
So θ is linear in k, down to a breakpoint at which one column enters or leaves. Each breakpoint
costs one update of a Cholesky factor, and every k between two of them is read off the line.

Nothing here is certified: the caller checks the optimality conditions.
"""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Floats, Indices
from ..factorization.updating import UpdatedCholesky
from .problems import FactoredSquares

# A ridge on the standardised columns, so that dependent ones can be active together, and equal ones
# share their coefficient. Rounding leaves it six digits, and one refinement takes its bias away.
_DAMPING = 1e-10
# A column seldom enters more than twice. This bound ends a path that rounding has made cycle.
_BREAKPOINTS_PER_COLUMN = 5
# Only ties, as between equal columns, make more columns active than the rank. There is room for
# this many times the rank, so that a wide design needs no square matrix of all its columns.
_ROOM_FOR_TIES = 2


@dataclass(frozen=True)
class _Line:
    """The values `at_zero − k·fall`."""

    at_zero: Floats
    fall: Floats

    def at(self, ks: Floats) -> Floats:
        return self.at_zero[:, None] - self.fall[:, None] * ks


class _ActiveSet:
    """The active columns in the order of their entry, with the factor of their Gram matrix."""

    def __init__(self, problem: FactoredSquares) -> None:
        rank, width = problem.rows.shape
        self.problem = problem
        self.size = 0
        self.capacity = min(width, _ROOM_FOR_TIES * rank)
        self._moments = problem.rows.T @ problem.target[:, 0]
        self._factor = UpdatedCholesky(_DAMPING, self.capacity)
        # These have an entry for each active column, and then room for more.
        self._columns = np.empty(self.capacity, dtype=np.intp)
        self._signs = np.empty(self.capacity)
        self._gram_rows = np.empty((self.capacity, width))
        self._right_sides = np.empty((self.capacity, 2))

    @property
    def columns(self) -> Indices:
        return self._columns[: self.size]

    @property
    def signs(self) -> Floats:
        """The sign that each coefficient must keep, or 0 if it may cross 0."""
        return self._signs[: self.size]

    def add(self, column: int, sign: float) -> None:
        rows = self.problem.rows
        last = self.size
        self._columns[last] = column
        self._signs[last] = sign
        self._gram_rows[last] = rows[:, column] @ rows
        self._right_sides[last, 0] = self._moments[column]
        self._right_sides[last, 1] = sign * self.problem.penalty.l1[column] / 2
        self.size += 1
        self._factor.append(self._gram_rows[last, self.columns])

    def remove(self, position: int) -> None:
        for array in (self._columns, self._signs, self._gram_rows, self._right_sides):
            array[position : self.size - 1] = array[position + 1 : self.size]
        self.size -= 1
        self._factor.delete(position)

    def lines(self) -> tuple[_Line, _Line]:
        """The active coefficients, and minus the gradient of the loss by every column."""
        at_zero, fall = self._factor.solve(self._right_sides[: self.size]).T
        # Two products with a vector take half the time of one with a matrix of two rows.
        gram_rows = self._gram_rows[: self.size]
        descent = _Line(2 * (self._moments - at_zero @ gram_rows), -2 * (fall @ gram_rows))
        return _Line(at_zero, fall), descent

    def solutions(self, coefficients: _Line, ks: Floats) -> Floats:
        """θ for these values of k, with one step of iterative refinement against the rows."""
        rows = self.problem.rows
        thetas = np.zeros((rows.shape[1], len(ks)))
        thetas[self.columns] = coefficients.at(ks)
        products = rows.T @ (self.problem.target - rows @ thetas)
        misses = products[self.columns] - self._right_sides[: self.size, 1:] * ks
        thetas[self.columns] += self._factor.solve(misses)
        return thetas


def follow_path(problem: FactoredSquares, start: Floats, ks: Floats) -> Floats:
    """θ with a column for each of the falling `ks`, or for as many as were reached.

    The penalty of `problem` is that of k = 1, and has no ridge. `start` is the optimum at a k that
    is no less than the first.
    """
    penalty = problem.penalty
    active = _ActiveSet(problem)
    signs = np.where(penalty.is_smooth, 0, np.sign(start))
    support = np.flatnonzero(penalty.is_smooth | (start != 0))
    if len(support) > active.capacity:
        return np.empty((len(start), 0))
    for column in support.tolist():
        active.add(column, signs[column])

    thetas = np.empty((len(start), len(ks)))
    n_reached = 0
    has_entered = False
    for _ in range(_BREAKPOINTS_PER_COLUMN * len(start)):
        # 1. Find the next breakpoint. Only rounding could make a column leave as soon as it enters.
        coefficients, descent = active.lines()
        entries = _entries(active, descent)
        exits = _exits(active, coefficients)
        if has_entered:
            exits[-1] = 0
        entrant = int(entries.argmax())
        next_k = max(entries[entrant], exits.max(initial=0))

        # 2. Read off the values of k down to there.
        if ks[n_reached] >= next_k:
            on_line = slice(n_reached, int(np.count_nonzero(ks >= next_k)))
            thetas[:, on_line] = active.solutions(coefficients, ks[on_line])
            n_reached = on_line.stop
            if n_reached == len(ks):
                break

        # 3. Let one column enter or leave.
        has_entered = entries[entrant] == next_k
        if not has_entered:
            active.remove(int(exits.argmax()))
        elif active.size < active.capacity:
            active.add(entrant, np.sign(descent.at_zero[entrant]))
        else:
            break
    return thetas[:, :n_reached]


def _entries(active: _ActiveSet, descent: _Line) -> Floats:
    """For each column, the k at which its gradient grows to k·l1. It is 0 or less for never."""
    penalty = active.problem.penalty
    signs = np.where(penalty.positive, 1, np.sign(descent.at_zero))
    rates = penalty.l1 + signs * descent.fall
    rates[active.columns] = 0
    return signs * descent.at_zero / np.where(rates > 0, rates, np.inf)


def _exits(active: _ActiveSet, coefficients: _Line) -> Floats:
    """For each active coefficient, the k at which it shrinks to 0. It is 0 or less for never."""
    shrinks = active.signs * coefficients.fall < 0
    return coefficients.at_zero / np.where(shrinks, coefficients.fall, np.inf)
