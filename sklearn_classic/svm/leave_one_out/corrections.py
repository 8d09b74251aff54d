"""What the changes of role do to a move by the span, if each is taken as the only one.

A free variable that reaches a bound stops making up for the row, which lengthens the move. A
variable that leaves its bound starts to, which shortens it.
"""

from typing import NamedTuple

import numpy as np

from ...core.arrays import TILE_BYTES, Floats, Indices, row_slices
from .spaces import FeatureSpace
from .tableau import Tableau

# The rows that are trusted may have this much doubt beside their moves, in all. Their error is then
# about a quarter of it.
_MOST_DOUBT = 0.5
# With fewer free vectors than this, a single change of role matters, and no row is trusted.
_FEWEST_FREE = 5
# The width of the margin, in units of the scores. Whatever a score moves beyond that is in doubt.
_MARGIN = 2.0


class Estimates(NamedTuple):
    """The corrected `moves`, and the places of the `doubtful` ones, from the most doubtful down."""

    moves: Floats
    doubtful: Indices


def corrected(tableau: Tableau, variables: Indices, changes: Floats, moves: Floats) -> Estimates:
    """Correct the `moves` that the spans gave for these `changes` of the variables' multipliers."""
    parts = row_slices(len(variables), len(tableau), 4 * TILE_BYTES)
    longer, shorter = np.hstack([_sums(tableau, variables[part], changes[part]) for part in parts])
    sizes = np.abs(moves)

    # To first order this adds `longer − shorter`. As a root it keeps the sign, and grows slowly
    # where the changes are so many that they offset each other.
    with np.errstate(divide="ignore", invalid="ignore"):
        factors = np.sqrt((sizes + 2 * longer) / (sizes + 2 * shorter))
        new_moves = np.where(sizes > 0, factors * moves, 0)

    doubts = np.maximum(longer + shorter, sizes - _MARGIN * tableau.optimum.score_unit)
    return Estimates(new_moves, _most_doubtful(doubts, sizes, tableau))


def _sums(tableau: Tableau, variables: Indices, changes: Floats) -> Floats:
    """Two lines: how much the free variables lengthen each move, and the others shorten it."""
    optimum = tableau.optimum
    is_free = optimum.is_free[variables]

    # 1. Find the rates of the responses. For a free variable, they are those after its own pivot.
    own = optimum.free.searchsorted(variables[is_free])
    of_free = -tableau.lines_of_free(own) / tableau.diagonal[own, None]
    of_free[np.arange(len(own)), own] = 0
    rates = np.empty((len(variables), len(tableau)))
    rates[is_free] = of_free
    rates[~is_free] = tableau.rates(variables[~is_free]).responses

    # 2. A pivot takes back what a response goes past its room.
    excess = rates * changes[:, None]
    excess -= excess.clip(-tableau.room_below, tableau.room_above)
    excess *= rates
    excess /= tableau.diagonal
    return np.array([part.sum(axis=1) for part in np.hsplit(np.abs(excess), [tableau.n_free])])


def _most_doubtful(doubts: Floats, sizes: Floats, tableau: Tableau) -> Indices:
    """The fewest rows without which the others can be trusted."""
    order = np.argsort(doubts)
    space = tableau.system.space
    # Free vectors that span all the features fix the model, and only a change of role can move it.
    is_rigid = isinstance(space, FeatureSpace) and tableau.n_free > space.n_features
    if is_rigid or tableau.n_free < _FEWEST_FREE:
        return order[::-1]
    can_be_trusted = doubts[order].cumsum() <= _MOST_DOUBT * sizes[order].cumsum()
    n_trusted = np.flatnonzero(can_be_trusted).max(initial=-1) + 1
    return order[n_trusted:][::-1]
