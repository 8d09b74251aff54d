"""How far each row's score moves in one dual problem, when the row loses some of its weight.

The span gives that at little cost. It is near the truth where the kernel's space has many more
dimensions than there are free vectors, for the rows that change role then hardly matter. Otherwise,
as under the linear kernel, those rows decide the move, and each row's path is followed.
"""

import math
from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats, Indices
from ..dual.training_set import TrainingSet
from .decremental import follow
from .optimum import Optimum
from .spaces import FeatureSpace, space_of
from .spans import FreeSystem, spans_from_features, spans_from_kernel
from .tableau import Tableau

# The spans are trusted while `_doubt` is below this. Their error is then about half of it, if there
# are enough free vectors that no single change of role matters much.
_MOST_DOUBT = 0.4
_FEWEST_FREE = 20
# The doubt is read from this many rows.
_SAMPLE_ROWS = 64
# A move of over this many units of the scores is followed in any case. It crosses the whole margin.
_LARGE_MOVE = 2.0
# A typical move is about the share of the support vectors that are free. Where they are this many
# in all, and this many for each free one, a move below `_SMALL_MOVE` is not worth following.
_CROWD = 500
_CROWD_FOR_EACH_FREE = 50
_SMALL_MOVE = 0.01
# A path meets about 3·√m variables, where m are free. The first tableau has a few times as many
# near ones, and each further tableau a multiple of that, up to a limit.
_FEWEST_NEAR = 30
_NEAR_FOR_EACH_ROOT = 8
_GROWTH = 4
_MOST_NEAR = 1000
# Other rows' scores seldom move half as far as the row's own does.
_OWN_OVER_OTHERS = 2.0
# The primal's Hessian serves where the free vectors are this many, and this many for each feature.
_MANY_FREE = 300
_FREE_FOR_EACH_FEATURE = 2


class LeftOut(NamedTuple):
    """The cases to solve. In each, one of the `variables` keeps only a share of its cost."""

    variables: Indices
    shares_kept: Floats


def suits_features(training: TrainingSet, n_free: int) -> bool:
    """Whether the square matrix is of the features, and not of the free support vectors."""
    n_features = training.n_coefficients
    return n_features > 0 and n_free > max(_MANY_FREE, _FREE_FOR_EACH_FEATURE * n_features)


def score_moves(training: TrainingSet, optimum: Optimum, cases: LeftOut) -> Floats:
    """The change of f at each case's row."""
    space = space_of(training, optimum)
    if isinstance(space, FeatureSpace) and suits_features(training, len(optimum.free)):
        spans = spans_from_features(space, optimum)[cases.variables]
        return spans * _changes(optimum, cases, spans)

    # 1. Take the moves from the spans.
    system = FreeSystem.of(space, optimum)
    spans = spans_from_kernel(system, optimum)[cases.variables]
    changes = _changes(optimum, cases, spans)
    moves = spans * changes
    if not changes.any():
        return moves

    # 2. See how far they can be trusted.
    n_near = _FEWEST_NEAR + math.ceil(_NEAR_FOR_EACH_ROOT * math.sqrt(len(optimum.free)))
    tableau = Tableau.of(system, optimum, n_near)
    sample = _spread_over(moves, np.flatnonzero(changes))
    doubt = _doubt(tableau, cases.variables[sample], changes[sample], moves[sample])
    least_followed = _least_followed(optimum, doubt) * optimum.score_unit

    # 3. Follow the paths of the others.
    followed = np.flatnonzero((np.abs(moves) >= least_followed) & (changes != 0))
    moves[followed] = _followed_moves(tableau, cases.variables[followed], changes[followed])
    return moves


def _changes(optimum: Optimum, cases: LeftOut, spans: Floats) -> Floats:
    """The change of each case's own multiplier."""
    variables, kept = cases
    beta = optimum.beta[variables]
    diagonal = optimum.diagonal[variables]
    if diagonal.any():  # D grows to D / kept, and the residual stays 0.
        return -beta * diagonal * (1 - kept) / (diagonal + kept * spans)
    return beta.clip(kept * optimum.lower[variables], kept * optimum.upper[variables]) - beta


def _spread_over(moves: Floats, among: Indices) -> Indices:
    """A sample from `among`, at even steps in the size of the move, and so in no order of X."""
    by_size = among[np.abs(moves[among]).argsort()]
    step = 1 + len(among) // _SAMPLE_ROWS
    return by_size[step // 2 :: step]


def _doubt(tableau: Tableau, variables: Indices, changes: Floats, moves: Floats) -> float:
    """What each change of role would add to the `moves` if it were the only one, over their sum."""
    optimum = tableau.optimum
    is_free = optimum.is_free[variables]

    # 1. Find the rates of the responses. For a free variable, they are those after its own pivot.
    own = optimum.free.searchsorted(variables[is_free])
    of_free = tableau.lines_of_free(own) / tableau.diagonal[own, None]
    of_free[np.arange(len(own)), own] = 0
    rates = np.vstack([of_free, tableau.rates(variables[~is_free]).responses])

    # 2. A pivot takes back what a response goes past its room.
    responses = rates * np.concatenate([changes[is_free], changes[~is_free]])[:, None]
    excess = responses - responses.clip(-tableau.room_below, tableau.room_above)
    corrections = np.abs(excess * rates / tableau.diagonal).sum()
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(corrections / np.abs(moves).sum())


def _least_followed(optimum: Optimum, doubt: float) -> float:
    """The least move by the span, in units of the scores, for which the path is followed."""
    if doubt < _MOST_DOUBT and len(optimum.free) >= _FEWEST_FREE:
        return _LARGE_MOVE
    is_crowded = len(optimum.support) > max(_CROWD, _CROWD_FOR_EACH_FREE * len(optimum.free))
    return _SMALL_MOVE if is_crowded else 0.0


def _followed_moves(tableau: Tableau, variables: Indices, changes: Floats) -> Floats:
    """The moves along the paths. One that goes far is followed again, among more variables."""
    moves = np.zeros(len(variables))
    pending = np.arange(len(variables))
    while len(pending):
        is_last = tableau.reach == np.inf or len(tableau.near) >= _MOST_NEAR
        furthest = np.inf if is_last else _OWN_OVER_OTHERS * tableau.reach
        ends = follow(tableau, variables[pending], changes[pending], furthest)
        moves[pending] = ends.moves
        if is_last:
            break
        pending = pending[~ends.is_whole]
        n_near = min(_GROWTH * len(tableau.near), _MOST_NEAR)
        tableau = Tableau.of(tableau.system, tableau.optimum, n_near)
    return moves
