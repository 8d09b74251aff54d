"""The optimality conditions of the rows near the margin, as one symmetric matrix.

Each variable has one quantity that is held and one that *responds* when a multiplier is taken away.
A free variable's residual is held at 0, and its response is −β. Any other's β is held at its bound,
and its response is its residual. A variable changes role when its response runs out of room.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ...core.arrays import Floats, Indices
from .optimum import Optimum
from .spaces import Against
from .spans import FreeSystem, Projection

# A larger matrix is computed as its rows are needed, which few of them are.
_LARGEST_STORED = 700


class Rates(NamedTuple):
    """For a unit of each of some multipliers: the change of all `responses`, and of its `own` f."""

    responses: Floats
    own: Floats


@dataclass(frozen=True)
class Tableau:
    """The free variables and then the `near` ones, which are those at a bound with least slack.

    No other variable has a slack below the `reach`, which is infinite if there is none.
    """

    system: FreeSystem
    optimum: Optimum
    near: Indices
    reach: float

    @classmethod
    def of(cls, system: FreeSystem, optimum: Optimum, n_near: int) -> Self:
        bound = np.flatnonzero(~optimum.is_free)
        if n_near >= len(bound):
            return cls(system, optimum, bound, reach=np.inf)
        by_slack = bound[optimum.slack[bound].argpartition(n_near)]
        return cls(system, optimum, by_slack[:n_near], float(optimum.slack[by_slack[n_near]]))

    def __len__(self) -> int:
        return self.n_free + len(self.near)

    @property
    def n_free(self) -> int:
        return len(self.optimum.free)

    @cached_property
    def _near_rows(self) -> Indices:
        return self.optimum.rows[self.near]

    @cached_property
    def _against_near(self) -> Against:
        return self.system.space.against(self._near_rows)

    @cached_property
    def _projection(self) -> Projection:
        return self.system.project(self._near_rows)

    @cached_property
    def room_above(self) -> Floats:
        """How far each response may rise."""
        optimum = self.optimum
        of_free = (optimum.beta - optimum.lower)[optimum.free]
        of_near = np.where(optimum.is_at_upper[self.near], optimum.slack[self.near], np.inf)
        return np.concatenate([of_free, of_near])

    @cached_property
    def room_below(self) -> Floats:
        """How far each response may fall."""
        optimum = self.optimum
        of_free = (optimum.upper - optimum.beta)[optimum.free]
        of_near = np.where(optimum.is_at_upper[self.near], np.inf, optimum.slack[self.near])
        return np.concatenate([of_free, of_near])

    @cached_property
    def widths(self) -> Floats:
        """The width of each variable's box."""
        optimum = self.optimum
        return (optimum.upper - optimum.lower)[np.concatenate([optimum.free, self.near])]

    @cached_property
    def diagonal(self) -> Floats:
        """That of the matrix: below 0 for a free variable, and above 0 for any other."""
        system = self.system
        sizes = system.space.diagonal(self._near_rows) + system.constant
        added = self.optimum.diagonal[self.near] + system.jitter * sizes
        of_near = system.squared_distances(self._near_rows, self._projection) + added
        return np.concatenate([-system.inverse_diagonal, of_near])

    def lines(self, positions: Indices) -> Floats:
        """Rows of the matrix: the change of each response for a unit of these held quantities."""
        if len(self) <= _LARGEST_STORED:
            return self._matrix[positions]
        return self._computed_lines(positions)

    @cached_property
    def _matrix(self) -> Floats:
        return self._computed_lines(np.arange(len(self)))

    def _computed_lines(self, positions: Indices) -> Floats:
        is_free = positions < self.n_free
        lines = np.empty((len(positions), len(self)))
        lines[is_free] = self.lines_of_free(positions[is_free])
        lines[~is_free] = self.rates(self.near[positions[~is_free] - self.n_free]).responses
        lines[np.arange(len(positions)), positions] = self.diagonal[positions]
        return lines

    def lines_of_free(self, positions: Indices) -> Floats:
        """The rows of the matrix of some free variables."""
        on_near = self.system.weights(self._projection, positions).T
        return np.hstack([-self.system.inverse_rows(positions), on_near])

    def rates(self, variables: Indices) -> Rates:
        """Those of a further multiplier on the row of each of the `variables`."""
        system = self.system
        rows = self.optimum.rows[variables]
        projection = system.project(rows)
        on_near = system.remainders(self._against_near(rows), projection, self._projection)
        responses = np.hstack([system.weights(projection), on_near])
        return Rates(responses, own=system.squared_distances(rows, projection))
